"""A detector run for recall, since a miss is a leak and a false alarm only a smudge. All its settings are here."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from haarvest._batch.running import checked_options
from haarvest._detection.boxes import iou
from haarvest._detection.detections import Detections
from haarvest._detection.detector import Detector
from haarvest._detection.options import MAX_ENLARGEMENT
from haarvest._image.arrays import Pixels

MISS_COST = 20
"""A miss counts as this many false alarms, so the odds at the model's own threshold are divided by it."""
SMALLEST = 2 / 3
"""Objects are looked for down to this share of the model's own `min_size`."""
TILTS, TILT_SHRINK = (-90, -45, 45, 90, 180), 2
"""Tilted objects are rare. They are looked for in a copy that is this much smaller, at the model's own settings."""

HIDDEN, DOUBTFUL = 0, 1
_SAME_OBJECT_IOU = 0.5


class Search:
    """Stands in for a detector in a batch. Its classes say whether a box is to be hidden, or is too weak for that.

    Given `angles` replace the default tilts, and are searched as thoroughly as upright objects are.
    """

    classes: tuple[str, ...] = ("hidden", "doubtful")

    def __init__(
        self,
        detector: Detector,
        threshold: float | None = None,
        min_size: float | None = None,
        angles: Sequence[float] | None = None,
    ) -> None:
        if threshold is None:
            threshold = detector.threshold / (detector.threshold + MISS_COST * (1 - detector.threshold))
        if min_size is None:
            least = math.ceil(max(map(min, detector.object_sizes)) / MAX_ENLARGEMENT)
            min_size = max(SMALLEST * detector.min_size, least)
        self._options: dict[str, Any] = {"min_size": min_size, "angles": (0, *(angles or ()))}
        checked_options(detector, self._options | {"threshold": threshold}, 1)
        self._detector, self._threshold, self._has_default_tilts = detector, threshold, angles is None
        self.uses_colour, self._digest = detector.uses_colour, detector._digest

    def __call__(self, pixels: Pixels, threads: int = 1, **_: Any) -> Detections:
        detector = self._detector
        upright = detector(pixels, threshold=0, threads=threads, **self._options)
        is_weak = upright.confidence < self._threshold
        if not self._has_default_tilts:
            return Detections(upright.xyxy, upright.confidence, is_weak, self.classes)
        reduced = Image.fromarray(pixels).reduce(TILT_SHRINK)
        tilted = detector(
            np.asarray(reduced if self.uses_colour else reduced.convert("L")),
            threshold=self._threshold,
            min_size=max(detector.min_size, self._options["min_size"] / TILT_SHRINK),
            angles=TILTS,
            threads=threads,
        )
        tilted.xyxy *= TILT_SHRINK
        tilted = tilted[(iou(tilted.xyxy, upright.xyxy[~is_weak]) < _SAME_OBJECT_IOU).all(axis=1)]
        return Detections(
            np.concatenate([upright.xyxy, tilted.xyxy]),
            np.concatenate([upright.confidence, tilted.confidence]),
            np.concatenate([is_weak, tilted.confidence < detector.threshold]),
            self.classes,
        )
