"""Measuring what a training setting is worth, by training again with each of its values."""

import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from haarvest._detection.detector import DetectOptions, Detector
from haarvest._detection.loading import load
from haarvest._methods import METHODS
from haarvest._training.train import train as train_detector
from haarvest._util.files import FilePath
from haarvest.datasets import Dataset, read_backgrounds, read_dataset
from haarvest.errors import HaarvestWarning, InterruptedWarning, SettingError, warn
from haarvest.evaluation._evaluate import evaluate
from haarvest.evaluation._report import Report, Trial


def sweep(
    detector: Detector | FilePath,
    data: FilePath | Dataset | Iterable[Any],
    settings: Mapping[str, Iterable[Any]],
    *,
    train: FilePath | Dataset | Iterable[Any] | None = None,
    negatives: Any = None,
    split: str = "val",
    images: FilePath | None = None,
    classes: Sequence[str] | None = None,
    iou: float = 0.5,
    unlabelled_is_background: bool = False,
    progress: bool | None = None,
    **options: Unpack[DetectOptions],
) -> Report:
    """Train a detector again with each value of some settings, and measure every model.

    Each trial changes one setting, and keeps the detector's method, seed, classes and other settings. Ctrl-C keeps
    the trials that are finished.

    Args:
        detector: A detector that haarvest trained, or anything that `haarvest.load` takes.
        data: The labelled images on which every model is measured.
        settings: The values to try, such as `{"cell_size": [3, 6]}`.
        train: The labelled images on which every model is trained. By default it is the train split of `data`.
        negatives: Images without the object, as for `haarvest.train`.
        split: The split to measure on. The default keeps the test split for the final figure.
        images: The folder of the images, for both `data` and `train`.
        classes: As for `haarvest.evaluate`.
        iou: As for `haarvest.evaluate`.
        unlabelled_is_background: As for `haarvest.evaluate`.
        progress: False hides the bars that a terminal shows.
        **options: The options of a detector's call, as for `haarvest.evaluate`.

    Returns:
        The detector's own report, whose `sweeps` holds a `Trial` for each value of each setting.

    Raises:
        DataError: The data cannot be read or trained on.
        SettingError: A setting or value is wrong, or there is nothing to train on. This comes before any training.

    Example:
        >>> report = sweep("signs.hv", "signs", {"rounds": [16, 64]})
        >>> best = max(report.sweeps["rounds"], key=lambda trial: trial.report.ap)
    """
    detector = load(detector)
    grid = _grid(detector, settings)
    if negatives is None and detector.info.get("negatives"):
        raise SettingError("the model was trained with negatives, so a fair sweep needs them too: give --negatives")
    order = options.get("order", "rgb")
    measure = partial(
        evaluate,
        images=images,
        classes=classes,
        split=split,
        iou=iou,
        unlabelled_is_background=unlabelled_is_background,
        progress=progress,
        **options,
    )
    if isinstance(data, Iterator):  # It is needed more than once.
        data = read_dataset(data, images, split="test", order=order)
    if isinstance(negatives, Iterator):
        negatives = [example.image for example in read_backgrounds(negatives)]
    report = measure(detector, data)
    training_data = read_dataset(data if train is None else train, images, detector.classes, order=order)
    if train is None and (training_data.split != "train" or report.split not in ("val", "test")):
        raise SettingError("the data has no split of its own, so a sweep needs pictures to train on: give --train")

    shared = {"method": detector.method, "seed": detector.info.get("seed", 0)}
    shared |= {"threads": options.get("threads"), "progress": progress}
    sweeps: dict[str, list[Trial]] = {}
    try:
        for name, value, own in grid:
            start = time.perf_counter()
            with warnings.catch_warnings(
                action="error", category=InterruptedWarning
            ):  # A partial model must not count.
                model = train_detector(training_data, negatives=negatives, order=order, **shared, **own)
            seconds = time.perf_counter() - start
            training_data = replace(training_data, problems=())  # They have been reported once already.
            with warnings.catch_warnings(action="ignore", category=HaarvestWarning):
                trial = Trial(value, measure(model, data), seconds)
            sweeps.setdefault(name, []).append(trial)
    except KeyboardInterrupt, InterruptedWarning:
        message = f"the sweep was interrupted after {sum(map(len, sweeps.values()))} of {len(grid)} trials"
        warn(message, InterruptedWarning)
    return replace(report, sweeps=sweeps)


def _grid(detector: Detector, settings: Mapping[str, Iterable[Any]]) -> list[tuple[str, Any, dict[str, Any]]]:
    """List each trial's setting, value and whole settings, and check them all."""
    own = detector.info.get("settings", {})
    if detector.method not in METHODS or not isinstance(own, dict):
        raise SettingError(f"haarvest did not train this {detector.method} model, so it has no settings to sweep")
    grid = []
    for name, given in settings.items():
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
        if not values:
            raise SettingError(f"a sweep needs a list of values for {name}, not {given!r}")
        grid += [(name, value, own | {name: value}) for value in values]
    for *_, whole in grid:
        METHODS[detector.method].checked_settings(whole)
    return grid
