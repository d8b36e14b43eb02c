"""Work in chunks, with bounded read-ahead, whose results come back in order."""

from collections import deque
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import Any, Protocol

from PIL import Image

_MAX_ITEMS = 512
_GROWTH = 8  # A chunk has at most this many times the items of the one that was timed.
_SLOT_BYTES = 64 << 20  # A heavier chunk takes several places in the window.


class Workers(Protocol):
    """Workers take chunks of items and return an answer for each item."""

    chunk_seconds: float
    """A chunk should hold this much work, so that sending it costs little in comparison."""
    chunk_bytes: int
    """A chunk is full at this many bytes of pixels or file contents."""

    def window(self) -> int:
        """Return how many chunks may be under way."""

    def weight(self, item: Any) -> int: ...

    def submit(self, chunk: list[Any]) -> Any:
        """Start on a chunk, and return its future."""

    def collect(self, future: Any, chunk: list[Any]) -> tuple[list[Any], float]:
        """Return one answer for each item, and the seconds that they took."""


def in_order[Item](items: Iterable[Item], workers: Workers) -> Iterator[tuple[Item, Any]]:
    """Yield each item with its answer. Chunks start at one item, and grow or shrink to fit `chunk_seconds`."""
    pending: deque[tuple[Any, list[Item], int]] = deque()
    chunk: list[Item] = []
    size, weight, taken = 1, 0, 0
    due = monotonic() + workers.chunk_seconds  # A slow source's items do not wait for a chunk to fill.

    def oldest() -> Iterator[tuple[Item, Any]]:
        nonlocal size, taken
        future, sent, slots = pending.popleft()
        taken -= slots
        answers, seconds = workers.collect(future, sent)
        fitting = int(workers.chunk_seconds * len(sent) / max(seconds, 1e-6))
        size = max(1, min(fitting, _GROWTH * len(sent), _MAX_ITEMS))
        return zip(sent, answers, strict=True)

    try:
        for item in items:
            chunk.append(item)
            weight += workers.weight(item)
            if len(chunk) >= size or weight >= workers.chunk_bytes or monotonic() > due:
                slots = 1 + weight // _SLOT_BYTES
                pending.append((workers.submit(chunk), chunk, slots))
                chunk, weight, taken = [], 0, taken + slots
                while pending and (taken >= workers.window() or pending[0][0].done()):
                    yield from oldest()
                due = monotonic() + workers.chunk_seconds
        if chunk:
            pending.append((workers.submit(chunk), chunk, 0))
        while pending:
            yield from oldest()
    finally:
        for future, *_ in pending:
            future.cancel()


def bytes_held(content: Any) -> int:
    if isinstance(content, str):
        return 0
    if isinstance(content, Image.Image):
        return 4 * content.width * content.height
    return len(content) if isinstance(content, bytes) else int(getattr(content, "nbytes", 0))
