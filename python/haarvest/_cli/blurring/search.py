"""A detector run for recall, since a miss is a leak and a false alarm only a smudge. All its settings are here."""

import math
from collections.abc import Iterator, Sequence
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
"""A miss counts as this many false alarms, so the odds at the model's own threshold are divided by it.

Boxes up to this many times weaker still are kept as doubtful.
"""
SMALLEST = 2 / 3
"""After the scan that `haarvest detect` makes, a second one goes down to this share of the model's own `min_size`."""
TILTS, TILT_SHRINK = (-90, -45, 45, 90, 180), 3
"""Tilted objects are rare. They are looked for in a copy that is this much smaller, at the model's own settings."""

HIDDEN, DOUBTFUL = 0, 1
_SAME_OBJECT_IOU = 0.6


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
        small = {"min_size": min_size, "angles": (0, *(angles or ()))}
        checked_options(detector, small | {"threshold": threshold}, 1)
        # Another `min_size` shifts every level of the pyramid, so each scan finds objects that the other misses.
        self._scans: list[dict[str, Any]] = [{}, small] if min_size < detector.min_size else [small]
        self._tilted_size = max(detector.min_size, min_size / TILT_SHRINK) if angles is None else None
        self._detector, self._threshold = detector, threshold
        self.uses_colour, self._digest = detector.uses_colour, detector._digest

    def __call__(self, pixels: Pixels, threads: int = 1, **_: Any) -> Detections:
        found = Detections([], classes=self.classes)
        for more, threshold in self._results(pixels, threads):
            more = more[(iou(more.xyxy, found.xyxy[found.class_id == HIDDEN]) < _SAME_OBJECT_IOU).all(axis=1)]
            found = Detections(
                np.concatenate([found.xyxy, more.xyxy]),
                np.concatenate([found.confidence, more.confidence]),
                np.concatenate([found.class_id, np.where(more.confidence >= threshold, HIDDEN, DOUBTFUL)]),
                self.classes,
            )
        return found

    def _results(self, pixels: Pixels, threads: int) -> Iterator[tuple[Detections, float]]:
        """Yield each scan's boxes, with the confidence at which they are hidden."""
        detector = self._detector
        for options in self._scans:
            yield detector(pixels, threshold=self._threshold / MISS_COST, threads=threads, **options), self._threshold
        if self._tilted_size:
            reduced = np.asarray(Image.fromarray(pixels).reduce(TILT_SHRINK))
            tilted = detector(
                reduced, threshold=self._threshold, min_size=self._tilted_size, angles=TILTS, threads=threads
            )
            yield Detections(tilted.xyxy * TILT_SHRINK, tilted.confidence), detector.threshold
