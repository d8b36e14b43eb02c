"""How detections are drawn, from a few labelled boxes to a crowd of dots."""

from collections import Counter
from typing import Any

import numpy as np

from haarvest._image.drawing import Pen
from haarvest._util.validation import choice

_MOST_LABELS, _MOST_BOXES = 25, 400
_SMALLEST_BOX = 6  # A box of fewer line widths than this would hide its object.
_MOST_CLASSES_NAMED = 4


def draw_detections(pen: Pen, found: Any, style: str = "auto", count: bool | None = None) -> None:
    """Draw `Detections`, best on top. A crowd gets its count in place of labels."""
    if choice("style", style, ("auto", "labels", "boxes", "dots")) == "auto":
        style = "labels" if len(found) <= _MOST_LABELS else "boxes"
        if style == "boxes":
            side = np.median((found.xyxy[:, 2:] - found.xyxy[:, :2]).min(axis=1))
            style = "dots" if len(found) > _MOST_BOXES or side < _SMALLEST_BOX * pen.thin else "boxes"
    for one in found[::-1]:
        xyxy, colour = one.xyxy.tolist(), one.class_id if one.tracker_id is None else one.tracker_id
        width = pen.thick if style == "labels" else pen.thin
        if style == "dots":
            pen.dot((xyxy[0] + xyxy[2]) / 2, (xyxy[1] + xyxy[3]) / 2, colour)
        elif one.angle:
            pen.polygon(one.corners.tolist(), colour, width)
        else:
            pen.box(xyxy, colour, width)
        if style == "labels":
            detail = f"{one.confidence:.2f}" if one.tracker_id is None else f"#{one.tracker_id}"
            corner = one.corners[one.corners[:, 1].argmin()].tolist() if one.angle else xyxy[:2]
            pen.label(corner[0], corner[1], f"{one.class_name} {detail}", colour)
    if style != "labels" if count is None else count:
        pen.caption(0, 0, count_text(Counter(found.class_name.tolist())))


def count_text(counts: Counter[str]) -> str:
    """Return such as "12 nut, 3 bolt", or the total alone for many classes."""
    if len(counts) > _MOST_CLASSES_NAMED:
        return str(counts.total())
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or "0"
