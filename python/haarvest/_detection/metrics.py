"""Matching detections to true boxes, and the curves and figures that follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from haarvest._detection.boxes import paired_iou

COCO_OVERLAPS = tuple(np.linspace(0.5, 0.95, 10).tolist())
FALSE_ALARM, EXCUSED = -1, -2
"""`match` gives these to a detection that is on no box, and to one that is on an ignored box."""

_GRID_BITS = 20


def match(
    found: ArrayLike,
    confidence: ArrayLike,
    truth: ArrayLike,
    overlaps: Sequence[float] = (0.5,),
    *,
    ignore: ArrayLike = False,
    crowd: ArrayLike = False,
    found_group: ArrayLike = 0,
    truth_group: ArrayLike = 0,
) -> NDArray[np.intp]:
    """Match detections to true boxes greedily, as COCO does.

    Detections choose in order of confidence, and each takes the free box that it overlaps most. Any number of them
    may match an ignored box. Only boxes of one group are compared, so one call can cover every image and class.

    Returns:
        For each IoU in `overlaps` (rows) and each detection (columns), the index of its true box, or FALSE_ALARM, or
        EXCUSED if it is on an ignored box.
    """
    found, truth = (np.asarray(boxes, np.float64).reshape(-1, 4) for boxes in (found, truth))
    ignored, crowds = (np.broadcast_to(np.asarray(flags, bool), len(truth)) for flags in (ignore, crowd))
    groups = [np.broadcast_to(np.asarray(g, np.int64), len(b)) for g, b in ((found_group, found), (truth_group, truth))]
    one, other = _candidate_pairs(found, truth, groups[0], groups[1], min(overlaps))
    overlap = paired_iou(found[one], truth[other], crowds[other])
    close = overlap >= min(overlaps)
    one, other, overlap = one[close], other[close], overlap[close]
    order = np.lexsort((other, -overlap, one, -np.asarray(confidence, np.float64)[one]))
    one, other, overlap = one[order], other[order], overlap[order]
    is_ignored = ignored[other] | crowds[other]

    outcome = np.full((len(overlaps), len(found)), FALSE_ALARM, np.intp)
    for row, min_iou in zip(outcome, overlaps, strict=True):
        row[one[(overlap >= min_iou) & is_ignored]] = EXCUSED
        open_pairs = (overlap >= min_iou) & ~is_ignored
        matched_by: dict[int, int] = {}
        last = -1
        for detection, box in zip(one[open_pairs].tolist(), other[open_pairs].tolist(), strict=True):
            if detection != last and box not in matched_by:
                matched_by[box] = last = detection
        row[list(matched_by.values())] = list(matched_by)
    return outcome


@dataclass(frozen=True, eq=False)
class Curve:
    """The counts at each distinct confidence, from the highest down. The first point keeps no detection.

    Attributes:
        threshold: The confidence of each point.
        hits: The true positives with at least that confidence.
        false_alarms: The false positives with at least that confidence.
        objects: The number of labelled objects.
    """

    threshold: NDArray[np.float32]
    hits: NDArray[np.intp]
    false_alarms: NDArray[np.intp]
    objects: int

    @classmethod
    def of(cls, confidence: ArrayLike, is_hit: ArrayLike, objects: int) -> Self:
        """Build the curve from the confidence of each detection, and whether it is a true positive."""
        scores = np.asarray(confidence, np.float32)
        order = np.argsort(-scores, kind="stable")
        scores, hits = np.append(np.float32(np.inf), scores[order]), np.cumsum(np.asarray(is_hit, bool)[order])
        ends = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
        hits = np.append(0, hits)[ends]
        return cls(scores[ends], hits, ends - hits, objects)

    @property
    def precision(self) -> NDArray[np.float64]:
        """The precision at each point. It is 1 where nothing is kept."""
        return np.asarray(1 - self.false_alarms / np.maximum(self.hits + self.false_alarms, 1))

    @property
    def recall(self) -> NDArray[np.float64]:
        """The recall at each point."""
        return np.asarray(self.hits / (self.objects or np.nan))

    @property
    def f1(self) -> NDArray[np.float64]:
        """The F1 at each point."""
        return 2 * self.hits / np.maximum(self.hits + self.false_alarms + self.objects, 1)

    @property
    def ap(self) -> float:
        """All-points average precision, as in Pascal VOC since 2010. It is NaN if there are no objects."""
        return float(np.diff(self.hits) @ envelope(self.precision)[1:] / (self.objects or np.nan))

    @property
    def roc_auc(self) -> float:
        """The area under the ROC curve, which is the chance that an object scores above a non-object."""
        return float(
            np.diff(self.false_alarms) @ (self.recall[1:] + self.recall[:-1]) / 2 / (self.false_alarms[-1] or np.nan)
        )

    def at(self, threshold: float) -> int:
        """Return the index of the point that a threshold gives."""
        return int(np.count_nonzero(self.threshold >= np.float32(threshold))) - 1

    def recall_at(self, false_alarms: float) -> float:
        """Return the best recall with at most this many false alarms."""
        return float(self.recall[np.searchsorted(self.false_alarms, false_alarms, "right") - 1])


def average_precision(confidence: ArrayLike, outcome: ArrayLike, objects: int) -> float:
    """Compute all-points AP from one row of `match`."""
    counted = np.asarray(outcome) != EXCUSED
    return Curve.of(np.asarray(confidence)[counted], np.asarray(outcome)[counted] >= 0, objects).ap


def coco_average_precision(confidence: ArrayLike, outcome: ArrayLike, objects: int) -> float:
    """Compute AP as pycocotools does: the mean precision at 101 recalls, with ties kept in their order."""
    if not objects:
        return float("nan")
    ranked = np.asarray(outcome)[np.argsort(-np.asarray(confidence), kind="stable")]
    hits = np.cumsum(ranked[ranked != EXCUSED] >= 0)
    precision = np.append(envelope(hits / np.arange(1, len(hits) + 1)), 0)
    return float(precision[np.searchsorted(hits / objects, np.linspace(0, 1, 101))].mean())


def envelope(precision: NDArray[np.float64]) -> NDArray[np.float64]:
    """Interpolate precision: each point gets the best precision at its recall or beyond."""
    return np.maximum.accumulate(precision[::-1])[::-1]


def _candidate_pairs(
    found: NDArray[Any], truth: NDArray[Any], found_group: NDArray[Any], truth_group: NDArray[Any], min_iou: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Find index pairs that include all with an IoU of `min_iou`, without trying every pair.

    True boxes are indexed by their top left corner, in one grid for each power of two of their size.
    """
    groups = np.unique(np.concatenate([found_group, truth_group]), return_inverse=True)[1].astype(np.int64)
    found_group, truth_group = groups[: len(found)], groups[len(found) :]
    found_side, truth_side = ((boxes[:, 2:] - boxes[:, :2]).max(axis=1) for boxes in (found, truth))
    cell_of = 2 ** np.ceil(np.log2(np.maximum(truth_side, 1)))
    ones, others = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
    for cell in np.unique(cell_of).tolist():
        indexed = np.flatnonzero(cell_of == cell)
        column, row = _grid(truth[indexed, :2], cell)
        keys = _key(truth_group[indexed], row, column)
        indexed, keys = indexed[np.argsort(keys)], np.sort(keys)
        queries = np.flatnonzero(found_side * min_iou <= cell * 1.001)
        (left, top), (right, bottom) = _grid(found[queries, :2] - cell, cell), _grid(found[queries, 2:], cell)
        which, rows = _ranges(top, bottom + 1)
        group = found_group[queries[which]]
        first = np.searchsorted(keys, _key(group, rows, left[which]))
        strips, places = _ranges(first, np.searchsorted(keys, _key(group, rows, right[which]), "right"))
        ones.append(queries[which[strips]])
        others.append(indexed[places])
    return np.concatenate(ones), np.concatenate(others)


def _grid(points: NDArray[Any], cell: float) -> NDArray[np.int64]:
    return np.asarray(np.floor(points.T / cell).clip(0, (1 << _GRID_BITS) - 1), np.int64)


def _key(group: NDArray[Any], row: NDArray[Any], column: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray((group << 2 * _GRID_BITS) | (row << _GRID_BITS) | column)


def _ranges(starts: NDArray[Any], stops: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Expand ranges into two arrays: the index of the range that each number is in, and the number."""
    lengths = np.maximum(stops - starts, 0)
    which = np.repeat(np.arange(len(starts)), lengths)
    return which, np.arange(len(which)) + (starts - np.cumsum(lengths) + lengths)[which]
