"""Read images and boxes that are already in Python."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from haarvest._detection.boxes import made_upright
from haarvest._detection.detections import Detections
from haarvest._image.reading import UPRIGHT, name_of, orientation_of
from haarvest.datasets._entries import Box, Entry
from haarvest.errors import DataError, SettingError


def read_pairs(pairs: Iterable[Any], images: str | None = None) -> list[Entry]:
    entries = []
    for place, pair in enumerate(pairs, 1):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise DataError(f"item {place} of the data is not a pair of (image, boxes), but {type(pair).__name__}")
        image, boxes = pair
        if images and isinstance(image, str | os.PathLike):
            image = os.path.join(images, image)  # noqa: PTH118
        entry = image_entry(image, place, lasting=isinstance(pairs, Sequence))
        entries.append(entry)
        if boxes is None:
            entry.image = None
            entry.problems = [f"{entry.image_name}: its boxes are None, so it is left out; [] is background"]
            continue
        try:
            found = boxes if isinstance(boxes, Detections) else _detections(boxes)
            names = found.class_name.tolist()
        except (SettingError, IndexError) as error:
            raise DataError(f"{entry.image_name}: {error}") from None
        corners = found.xyxy.tolist()
        if isinstance(image, Image.Image) and (orientation := orientation_of(image)) != UPRIGHT:
            width, height = image.size[::-1] if orientation.swap else image.size
            corners = [made_upright(xyxy, orientation, width, height) for xyxy in corners]
        entry.boxes = [Box(corners[n], name, f"{entry.image_name}, box {n + 1}") for n, name in enumerate(names)]
    return entries


def image_entry(image: Any, place: int, lasting: bool) -> Entry:
    """Return an entry that keeps its image whatever the caller does next: generators reuse buffers and close files."""
    entry = Entry(name_of(image, f"picture {place}"))
    if image is None:
        entry.problems.append(f"{entry.image_name}: it is None, as cv2.imread gives for a file that it cannot read")
    elif hasattr(image, "read"):
        if getattr(image, "seekable", bool)():
            image.seek(0)
        image = image.read()
    elif isinstance(image, bytearray | memoryview):
        image = bytes(image)
    elif not lasting and isinstance(image, np.ndarray | Image.Image):
        try:
            image = image.copy()
        except (OSError, ValueError) as error:
            image, entry.problems = None, [f"cannot read {entry.image_name}: {error}; it is skipped"]
    entry.image = image
    return entry


def _detections(boxes: Any) -> Detections:
    """Convert an array of corners, or supervision's detections."""
    return Detections.from_supervision(boxes) if hasattr(boxes, "xyxy") else Detections(boxes)
