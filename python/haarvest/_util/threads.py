"""How many threads to use, and a parallel map for work that is spent outside the GIL."""

import os
from collections.abc import Callable, Sequence

from haarvest import _core
from haarvest._util.validation import whole_number


def thread_count(threads: int | None) -> int:
    """Return the threads that were asked for, or else HAARVEST_THREADS, or else all cores that the process may use."""
    if threads is not None:
        threads = whole_number("threads", threads, 1)
    elif text := os.environ.get("HAARVEST_THREADS", "").strip():
        threads = whole_number("HAARVEST_THREADS", int(text) if text.isdecimal() else text, 1)
    else:
        return _core.cores()
    return 1 if threads == 1 else min(threads, _core.cores())


def map_on_threads[Item, Result](work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Return the results in order. Ctrl-C waits only for the items that have begun."""
    from concurrent.futures import ThreadPoolExecutor  # Detection alone should not pay for this import.

    step = min(32, len(items) // (8 * threads) + 1)
    is_wanted = True

    def work_from(start: int) -> list[Result]:
        return [work(item) for item in items[start : start + step] if is_wanted]

    with ThreadPoolExecutor(threads) as pool:
        try:
            return [
                one
                for part in (pool.map if threads > 1 else map)(work_from, range(0, len(items), step))
                for one in part
            ]
        finally:
            is_wanted = False
