"""Finds tilted objects by scanning rotated copies of the image."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.tilted_boxes import TiltedBoxes, signed_degrees
from haarvest._image.arrays import Pixels

Rows = NDArray[np.void]
"""Each row is a `_core.DETECTION`, with the fields `xyxy`, `confidence`, `box_score` and `class_id`."""

_PIECE_ASPECT, _SHORTEST_PIECE = 6, 256  # Longer pieces waste more on empty corners, and shorter ones on overlaps.


def best_first(rows: Rows) -> Rows:
    return rows[np.argsort(-rows["confidence"], kind="stable")]


def find_at_angles(
    find: Callable[[Pixels], Rows], pixels: Pixels, angles: Sequence[float], threshold: float, threads: int
) -> tuple[Rows, TiltedBoxes]:
    """Find the objects that are tilted anticlockwise by any of `angles` degrees, each once, best first."""
    parts, sizes, tilts = [np.empty(0, _core.DETECTION)], [np.empty((0, 2))], []
    # Right angles cost no resampling, so angles that differ by those share one rotated copy.
    for tilt in sorted({round(angle % 90, 9) for angle in angles if pixels.size}):
        for piece, origin, own_part in _pieces(pixels, tilt):
            rotated = _rotated(piece, tilt, threads)
            for angle in (angle for angle in angles if round(angle % 90, 9) == tilt):
                rows = find(np.rot90(rotated, -int(angle // 90)))
                xyxy, is_own = rows["xyxy"], np.ones(len(rows), np.bool_)
                size = xyxy[:, 2:] - xyxy[:, :2]
                if angle:
                    rotated_size = rotated.shape[:2] if angle // 90 % 2 else rotated.shape[1::-1]
                    xyxy[:] = _unrotated(xyxy, angle, rotated_size, np.add(origin, np.divide(piece.shape[1::-1], 2)))
                    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
                    is_own = ((centres >= own_part[:2]) & (centres <= own_part[2:])).all(axis=1)
                parts.append(rows[is_own])
                sizes.append(size[is_own])
                tilts += [angle] * len(parts[-1])
    rows = np.concatenate(parts)
    order = np.argsort(-rows["confidence"], kind="stable")
    centre, halves = rows["xyxy"] @ [0.5, 0.5j, 0.5, 0.5j], np.vstack(sizes) @ [0.5, 0.5j]
    rows, boxes = rows[order], TiltedBoxes(centre, halves, np.array(tilts, np.float64)).at(order)
    kept = boxes.distinct(rows["box_score"], rows["class_id"], int((rows["confidence"] >= threshold).sum()))
    return rows[[*kept]], boxes.at([*kept])._replace(angle=signed_degrees(np.array([*kept.values()], np.float64)))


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
            yield piece, (left, top), np.hstack([first.clip(0), last.clip(max=(width, height))])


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
