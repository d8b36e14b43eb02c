"""How the kernels run: on how many threads, and on which SIMD back end."""

import os
from numbers import Integral

from haarvest import _core
from haarvest.errors import SettingError


def thread_count(threads: int | None) -> int:
    """The threads to use: those asked for, or else HAARVEST_THREADS, or else all cores that the process may use."""
    if threads is None:
        text = os.environ.get("HAARVEST_THREADS", "").strip()
        if not text:
            return _core.cores()
        if not text.isdecimal() or int(text) < 1:
            raise SettingError(f"HAARVEST_THREADS must be a whole number of at least 1, not {text!r}")
        threads = int(text)
    if not isinstance(threads, int | Integral) or threads < 1:
        raise SettingError(f"threads must be a whole number of at least 1, not {threads!r}")
    return 1 if threads == 1 else min(int(threads), _core.cores())


def apply_backend_variable() -> None:
    """Force the back end that HAARVEST_SIMD names, if it is set."""
    if name := os.environ.get("HAARVEST_SIMD"):
        try:
            _core.set_backend(name)
        except ValueError as error:
            raise SettingError(f"HAARVEST_SIMD: {error}") from None
