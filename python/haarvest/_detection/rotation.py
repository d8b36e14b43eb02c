"""Finds tilted objects by scanning rotated copies of the image."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._image.arrays import Pixels

Rows = NDArray[np.void]
"""Each row is a `_core.DETECTION`, with the fields `xyxy`, `confidence`, `box_score` and `class_id`."""

_NMS_OVERLAPS = (0.3, 0.65)  # Boxes are of one object above this IoU, or above this share of the smaller box.
_PIECE_ASPECT, _SHORTEST_PIECE = 6, 256  # Longer pieces waste more on empty corners, and shorter ones on overlaps.


def best_first(rows: Rows) -> Rows:
    return rows[np.argsort(-rows["confidence"], kind="stable")]


def find_at_angles(find: Callable[[Pixels], Rows], pixels: Pixels, angles: Sequence[float], threads: int) -> Rows:
    """Find the objects that are tilted anticlockwise by any of `angles` degrees, each once, best first."""
    parts = []
    # Right angles cost no resampling, so angles that differ by those share one rotated copy.
    for tilt in sorted({round(angle % 90, 9) for angle in angles}):
        for piece, origin, own_part in _pieces(pixels, tilt):
            rotated = _rotated(piece, tilt, threads)
            for angle in (angle for angle in angles if round(angle % 90, 9) == tilt):
                rows = find(np.rot90(rotated, -int(angle // 90)))
                if angle:
                    rotated_size = rotated.shape[:2] if angle // 90 % 2 else rotated.shape[1::-1]
                    xyxy = rows["xyxy"]
                    xyxy[:] = _unrotated(xyxy, angle, rotated_size, np.add(origin, np.divide(piece.shape[1::-1], 2)))
                    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
                    rows = rows[((centres >= own_part[:2]) & (centres <= own_part[2:])).all(axis=1)]
                parts.append(rows)
    rows = np.concatenate(parts)
    by_class = [rows[rows["class_id"] == class_id] for class_id in np.unique(rows["class_id"])]
    return best_first(np.concatenate([rows[:0], *(own[_core.nms(own, *_NMS_OVERLAPS)] for own in by_class)]))


def _pieces(pixels: Pixels, tilt: float) -> Iterator[tuple[Pixels, tuple[int, int], NDArray[np.float64]]]:
    """Cut a long strip into overlapping pieces, since its rotated copy would grow with the square of its length.

    Each piece comes with its origin, and with the xyxy of the part whose objects it reports.
    """
    height, width = pixels.shape[:2]
    overlap = min(width, height)  # No object is larger.
    slack = overlap / 4  # Both pieces report an object on their seam, and NMS keeps one.
    step = max(_PIECE_ASPECT * overlap, _SHORTEST_PIECE) if tilt else max(width, height)
    for y in range(0, height, step):
        for x in range(0, width, step):
            left, top, right, bottom = max(x - overlap, 0), max(y - overlap, 0), x + step, y + step
            piece = pixels[top : bottom + overlap, left : right + overlap]
            first, last = np.array([x, y]) - slack, np.array([right, bottom]) + slack
            yield piece, (left, top), np.hstack([np.maximum(first, 0), np.minimum(last, (width, height))])


def _inverse_rotation(angle: float) -> NDArray[np.float64]:
    """Return the matrix that leads from a rotated copy back to the image, about their centres."""
    cos, sin = round(math.cos(math.radians(angle)), 9), round(math.sin(math.radians(angle)), 9)
    return np.array([[cos, sin], [-sin, cos]])


def _rotated(pixels: Pixels, angle: float, threads: int) -> Pixels:
    if angle == 0:
        return pixels
    inverse, size = _inverse_rotation(angle), np.array(pixels.shape[1::-1])
    rotated_size = np.ceil(abs(inverse) @ size).astype(int)
    to_source = np.c_[inverse, size / 2 - inverse @ rotated_size / 2]
    width, height = rotated_size.tolist()
    return _core.warp(pixels, tuple(to_source.ravel().tolist()), width, height, threads)


def _unrotated(
    xyxy: NDArray[np.float32], angle: float, rotated_size: Sequence[int], centre: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Move boxes from a copy that was rotated about `centre` back to the image."""
    inverse = _inverse_rotation(angle)
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2 @ inverse.T + (centre - inverse @ rotated_size / 2)
    # This is the box of the rotated ellipse within the box. The rotated box's own would swell at 45°.
    halves = np.sqrt(((xyxy[:, 2:] - xyxy[:, :2]) / 2) ** 2 @ (inverse**2).T)
    return np.hstack([centres - halves, centres + halves])
