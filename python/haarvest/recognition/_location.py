"""Finding the face that a picture of one person is about."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from haarvest._detection.boxes import area
from haarvest._detection.landmarks import Points, shapes_in
from haarvest._detection.loading import detect
from haarvest._image.arrays import Pixels

TILTS = (-20, 0, 20)  # Each further angle finds more tilted faces, and costs a scan.
_CROP_FILL = 0.75  # A face whose box has this share of the picture's mean side, or more, has no background to speak of.
_SMALL_SIDE = 256  # Up to this size, a picture with no detection passes for a crop without a warning.
_SMALLEST_FACE = 1 / 16  # Looking for a smaller share of a portrait's shorter side costs time.
_SECOND_FACE = 0.7  # A second face is worth a warning from this share of the first one's prominence.
_LOW_CONFIDENCE = 0.2  # This is enough where a face is expected.


class FaceLocation(NamedTuple):
    shape: Points
    """This is roughly where the landmarks are."""
    fills_image: bool
    has_other_face: bool


def is_small(pixels: Pixels) -> bool:
    """Say whether a picture with no detection is more likely a tight crop than a difficult portrait."""
    return bool(max(pixels.shape[:2]) <= _SMALL_SIDE)


def main_face(pixels: Pixels, may_be_crop: bool) -> FaceLocation | None:
    """Find the face that is largest and surest, or else one that is tilted, faint, or cut off by the border."""
    face = _most_prominent(pixels, 0, None, (0,))
    if face or (may_be_crop and is_small(pixels)):
        return face
    return _most_prominent(pixels, min(pixels.shape[:2]) // 4, _LOW_CONFIDENCE, TILTS)


def _most_prominent(
    pixels: Pixels, margin: int, threshold: float | None, angles: Sequence[float]
) -> FaceLocation | None:
    height, width = pixels.shape[:2]
    if margin:
        pixels = np.pad(pixels, [(margin, margin)] * 2 + [(0, 0)] * (pixels.ndim - 2), "edge")
    smallest = max(24, _SMALLEST_FACE * min(pixels.shape[:2]))
    found = detect(pixels, threshold=threshold, min_size=smallest, angles=angles, threads=1)
    if not len(found):
        return None
    sides = np.sqrt(area(found.xyxy))
    prominence = sides * found.confidence
    best = prominence.argmax()
    fills = sides[best] >= _CROP_FILL * np.sqrt(width * height)
    prominent = prominence >= _SECOND_FACE * prominence[best]
    return FaceLocation(shapes_in(found.xyxy[best] - margin), fills, prominent.sum() > 1)
