"""Finding the face that a picture of one person is about."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from haarvest._detection.landmarks import Points, shapes_in
from haarvest._detection.loading import detect
from haarvest.arrays import Pixels
from haarvest.boxes import area

TILTS = (-20, 0, 20)
_CROP_FILL = 0.75  # A face whose box has this share of the picture's mean side, or more, has no background to speak of.
_SMALL_SIDE = 256
_SMALLEST_FACE = 1 / 16  # Of a portrait's shorter side.
_RIVAL = 0.7  # A second face is worth a warning from this share of the first one's prominence.
_DOUBTFUL = 0.2  # The confidence that is enough where a face is expected.


class Sighting(NamedTuple):
    shape: Points
    """Roughly where the landmarks are."""
    fills_picture: bool
    has_rival: bool


def is_small(pixels: Pixels) -> bool:
    """Whether a picture in which the detector sees nothing is more likely a tight crop than a difficult portrait."""
    return bool(max(pixels.shape[:2]) <= _SMALL_SIDE)


def main_face(pixels: Pixels, may_be_crop: bool) -> Sighting | None:
    """The face that is largest and surest; or else one that is tilted, faint, or cut off by the border."""
    face = _most_prominent(pixels, 0, None, (0,))
    if face or (may_be_crop and is_small(pixels)):
        return face
    return _most_prominent(pixels, min(pixels.shape[:2]) // 4, _DOUBTFUL, TILTS)


def _most_prominent(pixels: Pixels, margin: int, threshold: float | None, angles: Sequence[float]) -> Sighting | None:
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
    fills, rivals = sides[best] >= _CROP_FILL * np.sqrt(width * height), prominence >= _RIVAL * prominence[best]
    return Sighting(shapes_in(found.xyxy[best] - margin), fills, rivals.sum() > 1)
