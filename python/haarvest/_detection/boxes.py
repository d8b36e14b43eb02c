"""Boxes: how much they overlap, and where they go when their picture is turned."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from haarvest import _core
from haarvest._image.reading import Orientation


def made_upright(xyxy: Sequence[float], orientation: Orientation, width: int, height: int) -> tuple[float, ...]:
    """Map a box from stored pixels to the upright image, which has this size."""
    x1, y1, x2, y2 = (xyxy[1], xyxy[0], xyxy[3], xyxy[2]) if orientation.swap else xyxy
    x1, x2 = (width - x2, width - x1) if orientation.mirror_x else (x1, x2)
    y1, y2 = (height - y2, height - y1) if orientation.mirror_y else (y1, y2)
    return x1, y1, x2, y2


def area(xyxy: ArrayLike) -> NDArray[np.float64]:
    """Return the area of each xyxy box along the last axis."""
    boxes = np.asarray(xyxy, np.float64)
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def iou(a: ArrayLike, b: ArrayLike) -> NDArray[np.float64]:
    """Return the intersection over union of each xyxy box of `a` (rows) with each of `b` (columns)."""
    return paired_iou(np.reshape(a, (-1, 1, 4)), np.reshape(b, (1, -1, 4)))


def nms(xyxy: ArrayLike, scores: NDArray[np.floating], most_iou: float, of_smaller: float = 1) -> NDArray[np.intp]:
    """Return the indexes of the boxes that overlap no better one too much, best first."""
    rows = np.zeros(len(scores), _core.DETECTION)
    rows["xyxy"], rows["confidence"] = xyxy, scores
    return _core.nms(rows, most_iou, of_smaller).astype(np.intp)


def paired_iou(a: ArrayLike, b: ArrayLike, crowd: ArrayLike = False) -> NDArray[np.float64]:
    """Return the IoU of boxes paired by broadcasting. Where `b` is a crowd, it is the share of `a` inside it."""
    first, second = np.asarray(a, np.float64), np.asarray(b, np.float64)
    left, top = (np.maximum(first[..., edge], second[..., edge]) for edge in (0, 1))
    right, bottom = (np.minimum(first[..., edge], second[..., edge]) for edge in (2, 3))
    both = (right - left).clip(0) * (bottom - top).clip(0)
    whole = np.where(crowd, area(first), area(first) + area(second) - both)
    overlap: NDArray[np.float64] = np.divide(both, whole, out=np.zeros_like(both), where=whole > 0)
    return overlap
