"""What a detector got wrong at its threshold: each mistake, and the confusion between classes."""

import heapq
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest._detection import metrics
from haarvest.datasets import Example

type Kind = Literal["miss", "false alarm", "wrong class", "misplaced"]

_SAMPLES = 3
_LEAST_OVERLAP = 0.1  # A detection with less IoU than this is on the background, and not a poor box of the object.


class Mistake(NamedTuple):
    """A missed object or a false alarm.

    Attributes:
        example: The labelled image that it is in.
        xyxy: Its box, in the pixels of the upright image.
        class_name: The class that was missed or wrongly detected.
        confidence: The detection's confidence. For a miss it is that of a detection below the threshold, or else 0.
        kind: "false alarm" for a detection. For a labelled object it is "wrong class" if a detection of another class
            matches it, "misplaced" if one of its own class overlaps it too little, and otherwise "miss".
        instead: For a wrong class or a misplaced box, the false alarm that lies on the object.
    """

    example: Example
    xyxy: tuple[float, ...]
    class_name: str
    confidence: float
    kind: Kind = "miss"
    instead: Mistake | None = None


class Sample(NamedTuple):
    """An image that the page shows whole, with the box and class of each true positive in it."""

    example: Example
    hits: list[tuple[tuple[float, ...], str]]


class Boxes(NamedTuple):
    """Boxes from many images. `image` indexes the examples, and `class_id` the classes that are scored."""

    xyxy: NDArray[Any]
    confidence: NDArray[Any]
    image: NDArray[np.intp]
    class_id: NDArray[np.intp]


def explain(
    hits: Boxes, misses: Boxes, alarms: Boxes, examples: Sequence[Example], names: Sequence[str], iou: float
) -> dict[str, Any]:
    """Pair each miss with a false alarm that lies on it. Return a report's `mistakes`, `confusion` and `samples`."""
    confused = _pair(misses, alarms, np.arange(len(misses.xyxy)), np.arange(len(alarms.xyxy)), iou, 0)
    unpaired = np.setdiff1d(np.arange(len(misses.xyxy)), confused[0])
    spare = np.setdiff1d(np.arange(len(alarms.xyxy)), confused[1])
    misplaced = _pair(misses, alarms, unpaired, spare, min(_LEAST_OVERLAP, iou), len(names))

    confusion = np.diag(np.bincount(hits.class_id, minlength=len(names) + 1))
    np.add.at(confusion, (misses.class_id[confused[0]], alarms.class_id[confused[1]]), 1)
    np.add.at(confusion, (misses.class_id[unpaired], -1), 1)
    np.add.at(confusion, (-1, alarms.class_id[spare]), 1)

    def listed(boxes: Boxes, kind: Kind) -> dict[int, Mistake]:
        rows = enumerate(zip(*(column.tolist() for column in boxes), strict=True))
        return {n: Mistake(examples[i], tuple(xyxy), names[c], score, kind) for n, (xyxy, score, i, c) in rows}

    objects, detections = listed(misses, "miss"), listed(alarms, "false alarm")
    pairs: dict[Kind, NDArray[np.intp]] = {"wrong class": confused, "misplaced": misplaced}
    for kind, indexes in pairs.items():
        for miss, alarm in indexes.T.tolist():
            objects[miss] = objects[miss]._replace(kind=kind, instead=detections.pop(alarm))
    mistakes = worst_first([*objects.values(), *detections.values()])
    return {"mistakes": mistakes, "confusion": confusion, "samples": _samples(hits, mistakes, examples, names)}


def file_name(example: Example) -> str:
    """Name an image without its folders, since a report is shared."""
    return example.name.replace("\\", "/").rpartition("/")[2]


def worst_first(mistakes: Sequence[Mistake]) -> tuple[Mistake, ...]:
    """Sort mistakes by how sure the detector was of its wrong answer."""
    return tuple(
        sorted(mistakes, key=lambda one: one.confidence - 1 if one.kind == "miss" else -(one.instead or one).confidence)
    )


def _samples(
    hits: Boxes, mistakes: Sequence[Mistake], examples: Sequence[Example], names: Sequence[str]
) -> tuple[Sample, ...]:
    """Choose the images with the most mistakes or, if there are none, those with the most true positives."""
    wrong, right = Counter(one.example for one in mistakes), np.bincount(hits.image, minlength=len(examples))
    ranks = np.array([wrong[example] for example in examples]) if mistakes else right
    samples = []
    for image in heapq.nlargest(_SAMPLES, np.flatnonzero(ranks).tolist(), key=ranks.item):
        own = zip(hits.xyxy[hits.image == image].tolist(), hits.class_id[hits.image == image], strict=True)
        samples.append(Sample(examples[image], [(tuple(xyxy), names[class_id]) for xyxy, class_id in own]))
    return tuple(samples)


def _pair(
    misses: Boxes, alarms: Boxes, free: NDArray[np.intp], spare: NDArray[np.intp], iou: float, classes: int
) -> NDArray[np.intp]:
    """Match the `free` misses with the `spare` alarms, and return a row of indexes for each.

    Boxes must be of one class if `classes` is their number, and may be of any if it is 0.
    """
    truth_group, found_group = (b.image * classes + b.class_id if classes else b.image for b in (misses, alarms))
    [outcome] = metrics.match(
        alarms.xyxy[spare],
        alarms.confidence[spare],
        misses.xyxy[free],
        (iou,),
        found_group=found_group[spare],
        truth_group=truth_group[free],
    )
    return np.stack([free[outcome[outcome >= 0]], spare[outcome >= 0]])
