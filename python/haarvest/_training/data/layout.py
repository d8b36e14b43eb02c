"""Chooses the window that suits a class's boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from haarvest._detection.options import MAX_ENLARGEMENT

_FEW_IMAGES, _MANY_IMAGES = 1000, 20_000
_MOST_ASPECT = 8
_MOST_ENLARGEMENT = 3  # Finding objects smaller than the window costs the square of this in scan time.
_SIZE_SLACK = 0.85  # The scan starts this far below an object's size, so that several levels see it.


def data_scale_of(images: int) -> float:
    """Return 0 for a few images, and up to 1 for tens of thousands.

    More data supports richer learners and longer training.
    """
    return min(max(math.log(max(images, 1) / _FEW_IMAGES) / math.log(_MANY_IMAGES / _FEW_IMAGES), 0.0), 1.0)


class WindowSpec(NamedTuple):
    """The windows that a method asks for."""

    side: float
    """This is the root of the object's area, in pixels."""
    cell: int
    margin: int
    """A boxed object gets this many cells of context on each side."""
    cover: float = 1.0
    """The window covers this share of a crop's side."""
    least_side: float = 12
    """For tiny objects, `side` may shrink to this."""

    def fitted_to(self, sizes: NDArray[np.floating]) -> Self:
        """Shrink the window if the usual object would otherwise need more than the usual enlargement."""
        reachable = _MOST_ENLARGEMENT * _SIZE_SLACK * float(np.median(np.sqrt(sizes.prod(axis=1))))
        return self._replace(side=min(self.side, max(reachable, self.least_side)))


@dataclass(frozen=True)
class WindowLayout:
    """How one class's objects sit in its window. Sizes are in pixels of the window, except `cells`."""

    cells: tuple[int, int]
    cell: int
    object_box: tuple[float, float, float, float]
    crop_size: tuple[float, float]
    min_size: float

    @property
    def size(self) -> tuple[int, int]:
        return self.cells[0] * self.cell, self.cells[1] * self.cell

    @property
    def mean_side(self) -> float:
        x1, y1, x2, y2 = self.object_box
        return math.sqrt((x2 - x1) * (y2 - y1))

    @property
    def own_size(self) -> float:
        x1, y1, x2, y2 = self.object_box
        return min(x2 - x1, y2 - y1)


def window_layout(
    sizes: NDArray[np.floating], spec: WindowSpec, crop_box: Sequence[float] | None, min_size: float | None
) -> WindowLayout:
    """Choose a window from the boxes' widths and heights.

    `crop_box` is given for crops, which show nothing around the object.
    """
    aspect = float(np.clip(np.median(sizes[:, 0] / sizes[:, 1]), 1 / _MOST_ASPECT, _MOST_ASPECT))
    size = spec.side * np.array([aspect, 1 / aspect]) ** 0.5
    if crop_box:
        cells = np.rint(spec.cover * size / spec.cell).clip(2)
        size = cells * spec.cell / spec.cover
    else:
        cells = np.rint(size / spec.cell).clip(2) + 2 * spec.margin
    corner = (cells * spec.cell - size) / 2
    x1, y1, x2, y2 = (np.tile(corner, 2) + np.tile(size, 2) * (crop_box or (0, 0, 1, 1))).tolist()
    own_size = min(x2 - x1, y2 - y1)
    small = float(np.percentile(sizes.min(axis=1), 5))
    # Sizes that vary widely, or are known from a few boxes only, will also come smaller than any that was seen.
    logs = np.log(sizes.min(axis=1))
    likely = math.exp(logs.mean() - 2.3 * (1 + 2 / len(logs)) * logs.std())
    likely = max(likely, min(24, max(0.65 - 1.25 / len(logs), 0.4) * small))
    wanted = own_size if crop_box else min(0.7 * small, max(min(likely, 48), small / 8))
    # Speed is no reason to miss a quarter of the objects.
    affordable = min(own_size / _MOST_ENLARGEMENT, _SIZE_SLACK * float(np.percentile(sizes.min(axis=1), 25)))
    smallest = max(min_size or max(wanted, affordable), own_size / MAX_ENLARGEMENT)
    width, height = cells.astype(int).tolist()
    return WindowLayout((width, height), spec.cell, (x1, y1, x2, y2), (float(size[0]), float(size[1])), smallest)
