"""Counting true and false positives. Each function returns fields of a `Report`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haarvest._detection import metrics
from haarvest._detection.detections import Detections
from haarvest._detection.detector import Classification
from haarvest._detection.metrics import COCO_OVERLAPS, EXCUSED, Curve
from haarvest._image.reading import image_size
from haarvest.datasets import Example
from haarvest.evaluation._figures import Figures
from haarvest.evaluation._mistakes import Boxes, Mistake, explain, worst_first


def score_boxes(
    examples: list[Example],
    results: list[Detections],
    scored: dict[int, int | None],
    names: Sequence[str],
    threshold: float,
    iou: float,
) -> dict[str, Any]:
    """Score detections. `scored` maps each of the detector's classes that counts to its number in the data."""
    found, confidence, found_class, found_in = _concatenated(results, "xyxy", "confidence", "class_id")
    truth, true_class, ignore, truth_in = _concatenated(examples, "xyxy", "class_id", "ignore")
    crowd = np.zeros(len(truth), bool)
    starts = np.searchsorted(truth_in, np.arange(len(examples)))
    for start, example in zip(starts, examples, strict=True):
        crowd[start + example.crowds] = True

    per_class, pooled = {}, []
    hits: list[Boxes] = []
    misses: list[Boxes] = []
    alarms: list[Boxes] = []
    for number, (detector_class, data_class) in enumerate(scored.items()):
        in_class = np.flatnonzero(found_class == detector_class)
        boxes = np.flatnonzero(np.isin(true_class, (-1, -1 if data_class is None else data_class)))
        scores, objects = confidence[in_class], int((~ignore[boxes]).sum())
        outcome, *by_overlap = metrics.match(
            found[in_class],
            scores,
            truth[boxes],
            (iou, *COCO_OVERLAPS),
            ignore=ignore[boxes],
            crowd=crowd[boxes],
            found_group=found_in[in_class],
            truth_group=truth_in[boxes],
        )
        coco = [metrics.coco_average_precision(scores, row, objects) for row in by_overlap]
        pooled.append((scores[outcome != EXCUSED], outcome[outcome != EXCUSED] >= 0))
        ap, curve = metrics.average_precision(scores, outcome, objects), Curve.of(*pooled[-1], objects)
        is_kept = (scores >= threshold) & (outcome != EXCUSED)
        counts_as_object = ~ignore[boxes]
        in_images = truth_in[boxes][counts_as_object], found_in[in_class][is_kept]
        counts = np.stack([np.bincount(images, minlength=len(examples)) for images in in_images], axis=1)
        per_class[names[detector_class]] = Figures(
            ap=ap, coco_ap50=coco[0], coco_ap=float(np.mean(coco)), threshold=threshold, curve=curve, counts=counts
        )
        best = np.full(len(boxes), -1, np.float32)
        best[outcome[outcome >= 0]] = scores[outcome >= 0]
        is_missed = counts_as_object & (best < threshold)
        missed = boxes[is_missed]
        misses.append(Boxes(truth[missed], best[is_missed].clip(0), truth_in[missed], np.full(len(missed), number)))
        for kind, rows in ((hits, in_class[is_kept & (outcome >= 0)]), (alarms, in_class[is_kept & (outcome < 0)])):
            kind.append(Boxes(found[rows], confidence[rows], found_in[rows], np.full(len(rows), number)))

    with_objects = [figures for figures in per_class.values() if figures.objects]
    means = {
        name: sum(getattr(figures, name) for figures in with_objects) / (len(with_objects) or math.nan)
        for name in ("ap", "coco_ap50", "coco_ap")
    }
    all_scores, all_hits = map(np.concatenate, zip(*pooled, strict=True))
    return {
        **means,
        "curve": Curve.of(all_scores, all_hits, sum(figures.objects for figures in with_objects)),
        "per_class": per_class,
        "iou": iou,
        "counts": sum(figures.counts for figures in per_class.values()),
        **explain(_joined(hits), _joined(misses), _joined(alarms), examples, list(per_class), iou),
    }


def score_crops(examples: list[Example], results: list[Classification], name: str, threshold: float) -> dict[str, Any]:
    """Score the classification of whole crops."""
    confidence = np.concatenate([result.confidence for result in results])
    is_object = np.array([len(example.xyxy) > 0 for example in examples])
    curve, accepted = Curve.of(confidence, is_object, int(is_object.sum())), confidence >= threshold
    mistakes = [
        Mistake(one, (0, 0, *(one.size or image_size(one.image))), name, score, "miss" if real else "false alarm")
        for one, score, real, is_right in zip(
            examples, confidence.tolist(), is_object, accepted == is_object, strict=True
        )
        if not is_right
    ]
    return {
        "ap": curve.ap,
        "curve": curve,
        "per_class": {name: Figures(ap=curve.ap, threshold=threshold, curve=curve)},
        "crops": True,
        "accuracy": float((accepted == is_object).mean()),
        "roc_auc": curve.roc_auc,
        "mistakes": worst_first(mistakes),
        "confusion": np.bincount(2 * ~is_object + ~accepted, minlength=4).reshape(2, 2),
    }


def _concatenated(items: Sequence[Example] | Sequence[Detections], *names: str) -> list[NDArray[Any]]:
    """Join the named arrays of all images, and add an array of the image that each row came from."""
    columns = [np.concatenate([getattr(item, name) for item in items]) for name in names]
    return [*columns, np.repeat(np.arange(len(items)), [len(item.xyxy) for item in items])]


def _joined(parts: Sequence[Boxes]) -> Boxes:
    return Boxes(*map(np.concatenate, zip(*parts, strict=True)))
