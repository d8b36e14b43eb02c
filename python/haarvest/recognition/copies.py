"""Shifted and mirrored copies of gallery faces, which stand in for the poses that the gallery lacks."""

from collections.abc import Callable

import numpy as np

from haarvest.recognition.gallery import HEIGHT, WIDTH, Floats, Gallery, Indexes, batches
from haarvest.recognition.lighting import CORRECTIONS

Move = tuple[int, int, bool]
"""Pixels across, pixels down, and whether mirrored."""

STILL: Move = (0, 0, False)
_MOVES: tuple[Move, ...] = (
    *((across, 0, False) for across in (0, 1, -1, 2, -2)),
    *((across, 0, True) for across in (0, 1, -1)),
    *((0, down, False) for down in (1, -1)),
)


def moved(images: Floats, move: Move) -> Floats:
    across, down, mirror = move
    rows, columns = (np.arange(HEIGHT) + down).clip(0, HEIGHT - 1), (np.arange(WIDTH) + across).clip(0, WIDTH - 1)
    return images.take(rows, axis=1).take(columns[::-1] if mirror else columns, axis=2)


def described_copies(gallery: Gallery, lighting: str, describe: Callable[[Floats], Floats]) -> tuple[Floats, Indexes]:
    """A description of each copy of each view, and the view that it came from."""
    descriptions, views = [], []
    for some in batches(np.arange(len(gallery.patches))):
        images = CORRECTIONS[lighting](gallery.patches[some])
        descriptions.append(describe(np.concatenate([moved(images, move) for move in _MOVES])))
        views.append(np.tile(some, len(_MOVES)))
    return np.concatenate(descriptions), np.concatenate(views)
