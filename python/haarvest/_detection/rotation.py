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
    parts = []
    # Right angles cost no resampling, so angles that differ by those share one turned copy.
    for tilt in sorted({round(angle % 90, 9) for angle in angles}):
        tilted = _turned(pixels, tilt, threads)
        own = (angle for angle in angles if round(angle % 90, 9) == tilt)
        parts += [_find_in(find, np.rot90(tilted, -int(angle // 90)), angle, pixels) for angle in own]
    rows = np.concatenate(parts)
    by_class = [rows[rows[:, 5] == number] for number in np.unique(rows[:, 5])]
    kept = np.concatenate([rows[:0], *(own[_core.suppress(own[:, :5].copy(), *_SAME_OBJECT)] for own in by_class)])
    return kept[np.argsort(-kept[:, 4], kind="stable")]


def _way_back(angle: float) -> NDArray[np.float64]:
    """From a turned copy to the picture, about their centres."""
    cos, sin = round(math.cos(math.radians(angle)), 9), round(math.sin(math.radians(angle)), 9)
    return np.array([[cos, sin], [-sin, cos]])


def _turned(pixels: Pixels, angle: float, threads: int) -> Pixels:
    if angle == 0:
        return pixels
    back, size = _way_back(angle), np.array(pixels.shape[1::-1])
    turned_size = np.ceil(abs(back) @ size).astype(int)
    to_source = np.c_[back, size / 2 - back @ turned_size / 2]
    width, height = turned_size.tolist()
    return _core.warp(pixels, tuple(to_source.ravel().tolist()), width, height, threads)


def _find_in(find: Callable[[Pixels], Rows], turned: Pixels, angle: float, pixels: Pixels) -> Rows:
    rows = find(turned)
    if angle == 0:
        return rows
    back, size = _way_back(angle), np.array(pixels.shape[1::-1])
    shift = size / 2 - back @ turned.shape[1::-1] / 2
    centres = (rows[:, :2] + rows[:, 2:4]) / 2 @ back.T + shift
    # The box of the turned ellipse within the box, which unlike the turned box's own does not swell at 45°.
    halves = np.sqrt(((rows[:, 2:4] - rows[:, :2]) / 2) ** 2 @ (back**2).T)
    rows[:, :4] = np.hstack([centres - halves, centres + halves])
    inside: Rows = rows[((centres >= 0) & (centres <= size)).all(axis=1)]
    return inside
