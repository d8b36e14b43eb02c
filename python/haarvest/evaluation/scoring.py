"""Running a detector over labelled data and counting what it got right."""

import inspect
import math
import os
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest import metrics
from haarvest.datasets import Dataset, Example, read_dataset
from haarvest.datasets.checking import select
from haarvest.datasets.entries import UNNAMED
from haarvest.datasets.names import likeness
from haarvest.datasets.reading import listed
from haarvest.detections import Detections
from haarvest.errors import DataError, HaarvestWarning, PictureError, SettingError
from haarvest.evaluation.report import Figures, Mistake, Report
from haarvest.files import FilePath
from haarvest.images import picture_size, read_picture
from haarvest.metrics import COCO_OVERLAPS, EXCUSED, FALSE_ALARM, Curve
from haarvest.models.detector import Classification, Detector
from haarvest.models.loading import load
from haarvest.models.options import number

GALLERY_SIZE = 16
Result = TypeVar("Result")


def evaluate(
    detector: Detector | FilePath,
    data: FilePath | Dataset | Iterable[Any],
    images: FilePath | None = None,
    *,
    classes: Sequence[str] | None = None,
    split: str = "test",
    iou: float = 0.5,
    unlabelled_is_background: bool = False,
    **detect_options: Any,
) -> Report:
    """Measure a detector on labelled pictures. Folders of crops are measured as classification.

    Args:
        detector: a detector, or what `haarvest.load` takes.
        data: anything that `haarvest.train` takes. Of a set with a split, the test part is used, or else val.
        images: where the pictures are, when they are not beside the labels.
        classes: the labels' classes to score; by default, all that the detector knows.
        split: "test", "val" or "train".
        iou: the overlap at which a detection finds a box.
        unlabelled_is_background: also count false alarms on pictures that the labels leave out.
        detect_options: those of calling the detector. `threshold` moves the working point, and leaves AP as it is.
    """
    detector = detector if isinstance(detector, Detector) else load(detector)
    known = list(inspect.signature(Detector.__call__).parameters)[2:]
    if unknown := [name for name in detect_options if name not in known]:
        raise SettingError(f"a detector has no option {unknown[0]}; its options are: {', '.join(known)}")
    threshold = detect_options.pop("threshold", None)
    threshold = detector.threshold if threshold is None else number("threshold", threshold, 0, 1)
    iou = number("iou", iou, 0.05, 1)
    if isinstance(detect_options.get("angles"), Iterable):
        detect_options["angles"] = tuple(detect_options["angles"])

    dataset = read_dataset(data, images, classes, split, detect_options.pop("order", "rgb"), unlabelled_is_background)
    problems = list(dataset.problems)
    if dataset.part == "train" != split:
        problems.append("the data has only a train part; figures from pictures that were trained on are too high")
    if dataset.crops:
        if unused := [name for name, value in detect_options.items() if value is not None and name != "threads"]:
            raise SettingError(f"crops are classified whole, so {unused[0]} cannot be used")
        crops = _run(dataset, problems, lambda example: detector.classify([example.image], example.order))
        run: _Run[Any] = crops
        results = _classification(crops, ", ".join(detector.classes), threshold)
    else:
        dataset, scored = _pair_classes(dataset, detector, classes is not None, problems)
        run = _run(dataset, problems, lambda example: _detect(detector, example, detect_options))
        results = _detection(run, scored, detector.classes, threshold, iou)
    if problems:
        warnings.warn(f"problems with the data:{listed(problems)}", HaarvestWarning, stacklevel=2)
    name = Path(os.path.abspath(data)).name if isinstance(data, str | os.PathLike) else "pictures in memory"  # noqa: PTH100
    return Report(
        **results,
        threshold=threshold,
        pictures=len(run.examples),
        unread=dataset.unread + len(dataset.examples) - len(run.examples),
        megapixels=sum(math.prod(example.size or picture_size(example.image)) for example in run.examples) / 1e6,
        seconds=run.seconds,
        problems=tuple(problems),
        detector=detector,
        part=dataset.part,
        data_name=f"{name} ({dataset.part} part)" if dataset.part else name,
    )


@dataclass
class _Run(Generic[Result]):
    examples: list[Example] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    seconds: float = 0.0


def _run(dataset: Dataset, problems: list[str], work: Callable[[Example], Result]) -> _Run[Result]:
    run = _Run[Result]()
    for example in dataset.examples:
        start = time.perf_counter()
        try:
            run.results.append(work(example))
        except PictureError as error:
            problems.append(f"{error}; it is skipped" if example.name in str(error) else f"{example.name}: {error}")
            continue
        run.seconds += time.perf_counter() - start
        run.examples.append(example)
    if not run.examples:
        raise DataError(f"none of the pictures could be read{listed(problems)}")
    return run


def _detect(detector: Detector, example: Example, options: dict[str, Any]) -> Detections:
    # A Pillow image's detections are in its own pixels, and an example's boxes are upright.
    if isinstance(example.image, Image.Image):
        return detector(read_picture(example.image, grey=not detector.uses_colour).pixels, threshold=0, **options)
    return detector(example.image, threshold=0, order=example.order, **options)


def _pair_classes(
    dataset: Dataset, detector: Detector, chosen: bool, problems: list[str]
) -> tuple[Dataset, dict[int, int | None]]:
    """For each of the detector's classes that is scored, its number in the dataset, if it has objects there."""
    theirs, ours = dataset.classes, detector.classes
    loose = {likeness(name): name for name in theirs if name not in ours}  # a and A may be two classes.
    pairs = {n: name if name in theirs else loose.get(likeness(name)) for n, name in enumerate(ours)}
    if len(ours) == len(theirs) == 1 and not pairs[0]:
        if UNNAMED not in (*ours, *theirs) and not chosen:
            problems.append(f"the labels' class {theirs[0]!r} is taken to be the detector's {ours[0]!r}")
        pairs[0] = theirs[0]
    shared = list(dict.fromkeys(name for name in pairs.values() if name))
    if theirs and not shared:
        hint = "; choose one of theirs with classes=[...] or --class" if len(ours) == 1 else ""
        raise DataError(f"the detector finds {', '.join(ours)}, but the labels have {', '.join(theirs)}{hint}")
    if unscored := [name for name in theirs if name not in shared]:
        problems.append(f"the detector does not know these classes, which are not scored: {', '.join(unscored)}")
        dataset = select(dataset, shared)
    return dataset, {
        n: dataset.classes.index(name) if name else None for n, name in pairs.items() if name or not chosen
    }


def _detection(
    run: _Run[Detections], scored: dict[int, int | None], names: Sequence[str], threshold: float, iou: float
) -> dict[str, Any]:
    examples = run.examples
    found, confidence, found_class, found_in = _joined(run.results, "xyxy", "confidence", "class_id")
    truth, true_class, ignore, truth_in = _joined(examples, "xyxy", "class_id", "ignore")
    crowd = np.zeros(len(truth), bool)
    starts = np.searchsorted(truth_in, np.arange(len(examples)))
    crowd[np.concatenate([start + example.crowds for start, example in zip(starts, examples, strict=True)])] = True

    per_class, misses, alarms, pooled = {}, [], [], []
    for ours, theirs in scored.items():
        mine = np.flatnonzero(found_class == ours)
        boxes = np.flatnonzero((true_class == -1) | (true_class == (-1 if theirs is None else theirs)))
        scores, objects = confidence[mine], int((~ignore[boxes]).sum())
        outcome, *by_overlap = metrics.match(
            found[mine],
            scores,
            truth[boxes],
            (iou, *COCO_OVERLAPS),
            ignore=ignore[boxes],
            crowd=crowd[boxes],
            found_group=found_in[mine],
            truth_group=truth_in[boxes],
        )
        coco = [metrics.coco_average_precision(scores, row, objects) for row in by_overlap]
        pooled.append((scores[outcome != EXCUSED], outcome[outcome != EXCUSED] >= 0))
        curve = Curve.of(*pooled[-1], objects)
        per_class[names[ours]] = Figures(
            ap=curve.ap, coco_ap50=coco[0], coco_ap=float(np.mean(coco)), threshold=threshold, curve=curve
        )
        best = np.full(len(boxes), -1, np.float32)
        best[outcome[outcome >= 0]] = scores[outcome >= 0]
        for box in _lowest(best, ~ignore[boxes] & (best < threshold)):
            place = boxes[box]
            misses.append(_mistake(examples[truth_in[place]], truth[place], names[ours], max(best[box], 0)))
        for place in mine[_lowest(-scores, (outcome == FALSE_ALARM) & (scores >= threshold))]:
            alarms.append(_mistake(examples[found_in[place]], found[place], names[ours], confidence[place]))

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
        "worst_misses": tuple(sorted(misses, key=lambda miss: miss.confidence)[:GALLERY_SIZE]),
        "worst_false_alarms": tuple(sorted(alarms, key=lambda alarm: -alarm.confidence)[:GALLERY_SIZE]),
    }


def _classification(run: _Run[Classification], name: str, threshold: float) -> dict[str, Any]:
    confidence = np.concatenate([result.confidence for result in run.results])
    is_object = np.array([len(example.xyxy) > 0 for example in run.examples])
    curve, accepted = Curve.of(confidence, is_object, int(is_object.sum())), confidence >= threshold

    def mistakes(places: NDArray[np.intp]) -> tuple[Mistake, ...]:
        chosen = ((run.examples[place], confidence[place]) for place in places)
        return tuple(_mistake(e, (0, 0, *(e.size or picture_size(e.image))), name, score) for e, score in chosen)

    return {
        "ap": curve.ap,
        "curve": curve,
        "per_class": {name: Figures(ap=curve.ap, threshold=threshold, curve=curve)},
        "crops": True,
        "accuracy": float((accepted == is_object).mean()),
        "roc_auc": curve.roc_auc,
        "worst_misses": mistakes(_lowest(confidence, is_object & ~accepted)),
        "worst_false_alarms": mistakes(_lowest(-confidence, ~is_object & accepted)),
    }


def _joined(items: Sequence[Example] | Sequence[Detections], *names: str) -> list[NDArray[Any]]:
    """The named arrays of all pictures end to end, and then each row's picture."""
    columns = [np.concatenate([getattr(item, name) for item in items]) for name in names]
    return [*columns, np.repeat(np.arange(len(items)), [len(item.xyxy) for item in items])]


def _lowest(values: NDArray[Any], among: NDArray[np.bool_]) -> NDArray[np.intp]:
    places = np.flatnonzero(among)
    return places[np.argsort(values[places], kind="stable")[:GALLERY_SIZE]]


def _mistake(example: Example, xyxy: Iterable[float], name: str, confidence: float) -> Mistake:
    return Mistake(example, tuple(map(float, xyxy)), name, float(confidence))
