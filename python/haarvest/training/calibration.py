"""Runs a model on labelled scenes, to estimate how good it is and to turn its strengths into confidences."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest.boxes import iou
from haarvest.training.scenes import Boxes, Scene

UNCALIBRATED = {"midpoint": 64.0, "slope": 1.0}
"""The decision that a scanner must have for `try_out` to read strengths off its confidences."""


class Trial(NamedTuple):
    """Every box that was found, apart from those on ignored objects."""

    strength: NDArray[np.float64]
    is_right: NDArray[np.bool_]
    scene: NDArray[np.intp]
    xyxy: Boxes
    objects: int


def try_out(
    scanner: _core.Scanner, scenes: Sequence[Scene], class_id: int, min_size: float, own_size: float, threads: int
) -> Trial:
    parts, objects = [], 0
    for index, scene in enumerate(scenes):
        smallest = max(min_size / scene.shrink, min(min_size, own_size))
        found = scanner.detect(scene.pyramid, smallest, None, threads)
        truth = scene.objects(class_id)
        objects += len(truth)
        overlaps = iou(found[:, :4], truth)
        is_right = np.zeros(len(found), bool)
        if overlaps.size:
            is_right[(overlaps >= 0.5).argmax(axis=0)[overlaps.max(axis=0) >= 0.5]] = True
        counts = is_right | (iou(found[:, :4], scene.ignored(class_id)).max(axis=1, initial=0) < 0.5)
        confidence = found[counts, 4].astype(np.float64)
        parts.append(
            (
                UNCALIBRATED["midpoint"] * confidence / (1 - confidence + 1e-9),
                is_right[counts],
                np.full(counts.sum(), index),
                found[counts, :4],
            )
        )
    return Trial(*(np.concatenate(column) for column in zip(*parts, strict=True)), objects)
