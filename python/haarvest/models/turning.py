"""Finding tilted objects by scanning turned copies of the picture."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest.arrays import Pixels

Rows = NDArray[np.float32]
"""One row per box: x1, y1, x2, y2, confidence, class."""

_SAME_OBJECT = (0.3, 0.65)  # IoU, and share of the smaller box


def find_at_angles(find: Callable[[Pixels], Rows], pixels: Pixels, angles: Sequence[float], threads: int) -> Rows:
    """Objects that are tilted anticlockwise by any of `angles` degrees, each once, best first."""
    rows = np.concatenate([_find_at(find, pixels, angle, threads) for angle in angles])
    by_class = [rows[rows[:, 5] == number] for number in np.unique(rows[:, 5])]
    kept = np.concatenate([rows[:0], *(own[_core.suppress(own[:, :5].copy(), *_SAME_OBJECT)] for own in by_class)])
    return kept[np.argsort(-kept[:, 4], kind="stable")]


def _find_at(find: Callable[[Pixels], Rows], pixels: Pixels, angle: float, threads: int) -> Rows:
    if angle == 0:
        return find(pixels)
    cos, sin = round(math.cos(math.radians(angle)), 9), round(math.sin(math.radians(angle)), 9)
    back = np.array([[cos, sin], [-sin, cos]])  # from the turned copy to the picture, about their centres
    size = np.array(pixels.shape[1::-1])
    turned_size = np.ceil(abs(back) @ size).astype(int)
    shift = size / 2 - back @ turned_size / 2
    width, height = turned_size.tolist()
    rows = find(_core.warp(pixels, (cos, sin, shift[0], -sin, cos, shift[1]), width, height, threads))
    centres = (rows[:, :2] + rows[:, 2:4]) / 2 @ back.T + shift
    # The box of the turned ellipse within the box, which unlike the turned box's own does not swell at 45°.
    halves = np.sqrt(((rows[:, 2:4] - rows[:, :2]) / 2) ** 2 @ (back**2).T)
    rows[:, :4] = np.hstack([centres - halves, centres + halves])
    inside: Rows = rows[((centres >= 0) & (centres <= size)).all(axis=1)]
    return inside
