"""The choice of the SIMD back end."""

import os

from haarvest import _core
from haarvest.errors import SettingError


def apply_backend_variable() -> None:
    """Force the back end that HAARVEST_SIMD names, if it is set."""
    if name := os.environ.get("HAARVEST_SIMD"):
        try:
            _core.set_backend(name)
        except ValueError as error:
            raise SettingError(f"HAARVEST_SIMD: {error}") from None
