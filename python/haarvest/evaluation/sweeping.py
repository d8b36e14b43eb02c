"""What a training setting is worth: the model is trained again with each of its values."""

import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from haarvest._detection.detector import Detector
from haarvest._detection.loading import load
from haarvest._methods import METHODS
from haarvest._training import train as api
from haarvest.datasets import Dataset, read_backgrounds, read_dataset
from haarvest.errors import HaarvestWarning, InterruptedWarning, SettingError
from haarvest.evaluation.report import Report, Trial
from haarvest.evaluation.running import evaluate
from haarvest.files import FilePath


def sweep(
    detector: Detector | FilePath,
    data: FilePath | Dataset | Iterable[Any],
    settings: Mapping[str, Iterable[Any]],
    *,
    train: FilePath | Dataset | Iterable[Any] | None = None,
    negatives: Any = None,
    split: str = "val",
    **options: Any,
) -> Report:
    """The detector's own report, with a `Trial` in `sweeps` for each value of each setting.

    Each trial changes one setting, and keeps the detector's method, seed, classes and other settings. Ctrl-C keeps
    the trials that are finished.

    Args:
        detector: a detector, or what `haarvest.load` takes.
        data: what every model is measured on.
        settings: the values to try, such as `{"cell_size": [3, 6]}`.
        train: what every model is trained on; by default, the train part of `data`.
        negatives: as for `haarvest.train`.
        split: the part to measure on. Val, if the data has it, keeps the test part for the final figure.
        options: those of `haarvest.evaluate`.
    """
    detector = load(detector)
    plans = _plans(detector, settings)
    if negatives is None and detector.info.get("negatives"):
        raise SettingError("the model was trained with negatives, so a fair sweep needs them too: give --negatives")
    order, options["split"] = options.get("order", "rgb"), split
    if isinstance(data, Iterator):  # It is needed more than once.
        data = read_dataset(data, options.get("images"), split="test", order=order)
    if isinstance(negatives, Iterator):
        negatives = [example.image for example in read_backgrounds(negatives)]
    report = evaluate(detector, data, **options)
    lessons = read_dataset(data if train is None else train, options.get("images"), detector.classes, order=order)
    if train is None and (lessons.part != "train" or report.part not in ("val", "test")):
        raise SettingError("the data has no split of its own, so a sweep needs pictures to train on: give --train")

    shared = {"method": detector.method, "seed": detector.info.get("seed", 0)}
    shared |= {name: options.get(name) for name in ("threads", "progress")}
    sweeps: dict[str, list[Trial]] = {}
    try:
        for name, value, own in plans:
            start = time.perf_counter()
            with warnings.catch_warnings(action="error", category=InterruptedWarning):  # Half a model is no trial.
                model = api.train(lessons, negatives=negatives, order=order, **shared, **own)
            seconds = time.perf_counter() - start
            lessons = replace(lessons, problems=())  # They have been told once, as have those of the test data.
            with warnings.catch_warnings(action="ignore", category=HaarvestWarning):
                trial = Trial(value, evaluate(model, data, **options), seconds)
            sweeps.setdefault(name, []).append(trial)
    except (KeyboardInterrupt, InterruptedWarning):
        message = f"the sweep was interrupted after {sum(map(len, sweeps.values()))} of {len(plans)} trials"
        warnings.warn(message, InterruptedWarning, stacklevel=2)
    return replace(report, sweeps=sweeps)


def _plans(detector: Detector, settings: Mapping[str, Iterable[Any]]) -> list[tuple[str, Any, dict[str, Any]]]:
    """Each trial's setting, value and whole settings, all checked before the first is trained."""
    own = detector.info.get("settings", {})
    if detector.method not in METHODS or not isinstance(own, dict):
        raise SettingError(f"haarvest did not train this {detector.method} model, so it has no settings to sweep")
    plans = []
    for name, given in settings.items():
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
        if not values:
            raise SettingError(f"a sweep needs a list of values for {name}, not {given!r}")
        plans += [(name, value, own | {name: value}) for value in values]
    for *_, whole in plans:
        METHODS[detector.method].checked_settings(whole)
    return plans
