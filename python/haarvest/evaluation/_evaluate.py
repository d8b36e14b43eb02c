"""Running a detector over labelled data."""

import math
import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

from PIL import Image

from haarvest._detection.detections import Detections
from haarvest._detection.detector import DetectOptions, Detector
from haarvest._detection.loading import load
from haarvest._image.reading import image_size, read_image
from haarvest._util.files import FilePath
from haarvest._util.progress import ProgressBar
from haarvest._util.validation import number
from haarvest.datasets import Dataset, Example, read_dataset
from haarvest.datasets._checking import select_classes
from haarvest.datasets._entries import UNNAMED
from haarvest.datasets._names import name_key
from haarvest.datasets._reading import summarise_problems
from haarvest.errors import DataError, PictureError, SettingError, warn
from haarvest.evaluation._report import Report
from haarvest.evaluation._scoring import score_boxes, score_crops


def evaluate(
    detector: Detector | FilePath,
    data: FilePath | Dataset | Iterable[Any],
    images: FilePath | None = None,
    *,
    classes: Sequence[str] | None = None,
    split: str = "test",
    iou: float = 0.5,
    unlabelled_is_background: bool = False,
    progress: bool | None = None,
    **options: Unpack[DetectOptions],
) -> Report:
    """Measure a detector on labelled images. Folders of crops are measured as classification.

    Args:
        detector: A detector, or anything that `haarvest.load` takes.
        data: Anything that `haarvest.train` takes.
        images: The folder of the images, when they are not beside the labels.
        classes: The labels' classes to score. By default these are all that the detector knows.
        split: "test", "val" or "train". A set that lacks this split gives the nearest, which the report names.
        iou: The overlap at which a detection matches a box.
        unlabelled_is_background: Whether to count false alarms on images that the labels leave out.
        progress: False hides the bar that a terminal shows.
        **options: The options of a detector's call: `threshold`, `min_size`, `max_size`, `angles`, `region`, `order`
            and `threads`. The threshold sets where precision and recall are counted, and does not change AP.

    Returns:
        A report with AP, precision and recall, over all classes and for each.

    Raises:
        DataError: The data cannot be read, or shares no class with the detector.
        ModelError: The detector cannot be loaded.
        SettingError: An option is unknown or out of range.

    Warns:
        HaarvestWarning: Some labels or images were left out. `report.problems` lists them.

    Example:
        >>> report = hv.evaluate("signs.hv", "signs", min_size=24)
        >>> print(report.ap)
    """
    detector = load(detector)
    known = DetectOptions.__annotations__
    detect_options: dict[str, Any] = dict(options)
    if unknown := [name for name in detect_options if name not in known]:
        raise SettingError(f"a detector has no option {unknown[0]}; its options are: {', '.join(known)}")
    threshold = detect_options.pop("threshold", None)
    threshold = detector.threshold if threshold is None else number("threshold", threshold, 0, 1)
    iou = number("iou", iou, 0.05, 1)
    if isinstance(detect_options.get("angles"), Iterable):
        detect_options["angles"] = tuple(detect_options["angles"])
    order = detect_options.pop("order", "rgb")

    with ProgressBar("pictures", wanted=progress is not False) as bar:
        dataset = read_dataset(data, images, classes, split, order, unlabelled_is_background)
        problems, bar.total = list(dataset.problems), len(dataset.examples)
        if dataset.split == "train" != split:
            problems.append("the data has only a train part; figures from pictures that were trained on are too high")
        if dataset.crops:
            if unused := [name for name, value in detect_options.items() if value is not None and name != "threads"]:
                raise SettingError(f"crops are classified whole, so {unused[0]} cannot be used")
            predictions: _Predictions[Any] = _predict(
                dataset, problems, bar, lambda one: detector.classify([one.image], order=one.order)
            )
            results = score_crops(predictions.examples, predictions.results, ", ".join(detector.classes), threshold)
        else:
            dataset, scored = _pair_classes(dataset, detector, classes is not None, problems)
            predictions = _predict(dataset, problems, bar, lambda one: _detect(detector, one, detect_options))
            results = score_boxes(predictions.examples, predictions.results, scored, detector.classes, threshold, iou)
    if problems:
        warn(f"problems with the data:{summarise_problems(problems)}")
    name = Path(os.path.abspath(data)).name if isinstance(data, str | os.PathLike) else "pictures in memory"  # noqa: PTH100
    return Report(
        **results,
        threshold=threshold,
        min_size=detect_options.get("min_size") or detector.min_size,
        pictures=len(predictions.examples),
        unread=dataset.unread + len(dataset.examples) - len(predictions.examples),
        megapixels=sum(math.prod(example.size or image_size(example.image)) for example in predictions.examples) / 1e6,
        seconds=predictions.seconds,
        problems=tuple(problems),
        detector=detector,
        split=dataset.split,
        data_name=f"{name} ({dataset.split} part)" if dataset.split else name,
    )


@dataclass
class _Predictions[Result]:
    examples: list[Example] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    seconds: float = 0.0


def _predict[Result](
    dataset: Dataset, problems: list[str], bar: ProgressBar, predict: Callable[[Example], Result]
) -> _Predictions[Result]:
    predictions = _Predictions[Result]()
    for example in dataset.examples:
        bar.advance()
        start = time.perf_counter()
        try:
            predictions.results.append(predict(example))
        except PictureError as error:
            problems.append(f"{error}; it is skipped" if example.name in str(error) else f"{example.name}: {error}")
            continue
        predictions.seconds += time.perf_counter() - start
        predictions.examples.append(example)
    if not predictions.examples:
        raise DataError(f"none of the pictures could be read{summarise_problems(problems)}")
    return predictions


def _detect(detector: Detector, example: Example, options: dict[str, Any]) -> Detections:
    # A Pillow image's detections are in its own pixels, but an example's boxes are upright.
    if isinstance(example.image, Image.Image):
        return detector(read_image(example.image, grey=not detector.uses_colour).pixels, threshold=0, **options)
    return detector(example.image, threshold=0, order=example.order, **options)


def _pair_classes(
    dataset: Dataset, detector: Detector, were_chosen: bool, problems: list[str]
) -> tuple[Dataset, dict[int, int | None]]:
    """Map each of the detector's classes that is scored to its number in the dataset, or to None if it has none."""
    labelled, detected = dataset.classes, detector.classes
    by_key = {name_key(name): name for name in labelled if name not in detected}  # a and A may be two classes.
    pairs = {n: name if name in labelled else by_key.get(name_key(name)) for n, name in enumerate(detected)}
    if len(detected) == len(labelled) == 1 and not pairs[0]:
        if UNNAMED not in (*detected, *labelled) and not were_chosen:
            problems.append(f"the labels' class {labelled[0]!r} is taken to be the detector's {detected[0]!r}")
        pairs[0] = labelled[0]
    shared = list(dict.fromkeys(name for name in pairs.values() if name))
    if labelled and not shared:
        hint = "; choose one of theirs with classes=[...] or --class" if len(detected) == 1 else ""
        raise DataError(f"the detector finds {', '.join(detected)}, but the labels have {', '.join(labelled)}{hint}")
    if unscored := [name for name in labelled if name not in shared]:
        problems.append(f"the detector does not know these classes, which are not scored: {', '.join(unscored)}")
        dataset = select_classes(dataset, shared)
    return dataset, {
        n: dataset.classes.index(name) if name else None for n, name in pairs.items() if name or not were_chosen
    }
