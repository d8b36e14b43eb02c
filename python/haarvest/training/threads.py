"""Threads for work that is spent outside the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_threads(work: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """Ctrl-C waits only for the items that have begun."""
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
