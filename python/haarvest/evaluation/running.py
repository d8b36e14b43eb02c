"""Running a detector over labelled data."""

import inspect
import math
import os
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from PIL import Image

from haarvest._detection.detector import Detector
from haarvest._detection.loading import load
from haarvest._util.validation import number
from haarvest.datasets import UNNAMED, Dataset, Example, read_dataset
from haarvest.datasets import name_key as likeness
from haarvest.datasets import select_classes as select
from haarvest.datasets import summarise_problems as listed
from haarvest.detections import Detections
from haarvest.errors import DataError, HaarvestWarning, PictureError, SettingError
from haarvest.evaluation.report import Report
from haarvest.evaluation.scoring import score_boxes, score_crops
from haarvest.files import FilePath
from haarvest.images import picture_size, read_picture
from haarvest.progress import ProgressBar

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
    progress: bool | None = None,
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
        progress: a bar on a terminal by default, or `False` for none.
        detect_options: those of calling the detector. `threshold` moves the working point, and leaves AP as it is.
    """
    detector = load(detector)
    known = list(inspect.signature(Detector.__call__).parameters)[2:]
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
        if dataset.part == "train" != split:
            problems.append("the data has only a train part; figures from pictures that were trained on are too high")
        if dataset.crops:
            if unused := [name for name, value in detect_options.items() if value is not None and name != "threads"]:
                raise SettingError(f"crops are classified whole, so {unused[0]} cannot be used")
            run: _Run[Any] = _run(dataset, problems, bar, lambda one: detector.classify([one.image], order=one.order))
            results = score_crops(run.examples, run.results, ", ".join(detector.classes), threshold)
        else:
            dataset, scored = _pair_classes(dataset, detector, classes is not None, problems)
            run = _run(dataset, problems, bar, lambda one: _detect(detector, one, detect_options))
            results = score_boxes(run.examples, run.results, scored, detector.classes, threshold, iou)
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


def _run(dataset: Dataset, problems: list[str], bar: ProgressBar, work: Callable[[Example], Result]) -> _Run[Result]:
    run = _Run[Result]()
    for example in dataset.examples:
        bar.advance()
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
