"""A run that the user starts, watches and may stop."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any, Literal

import numpy as np
from PIL import Image

import haarvest as hv
from haarvest._methods import method_named
from haarvest._studio.measuring import SecondModel, measure
from haarvest._studio.mending import mistakes_to_mend
from haarvest._studio.models import LATEST, Model, save
from haarvest._studio.notices import collecting, in_plain_words, message_of
from haarvest._studio.previews import data_url
from haarvest._studio.store import Store
from haarvest._training.run import Round
from haarvest.datasets import Dataset
from haarvest.errors import DataError, HaarvestError

# Its textbook form is judged by the accuracy on the training samples, which says little about finding objects.
_REPORT_ACCURACY = ("evolve-classic",)


def settings_of(method: str) -> dict[str, Any]:
    """Return the method's numeric settings and their defaults. `None` leaves the choice to the trainer."""
    numeric = (int, float, int | None, float | None)
    return {one.name: one.default for one in fields(method_named(method).settings) if one.type in numeric}


class _StoppedError(HaarvestError):
    """The user stopped the measuring."""


class Training:
    """The model is delivered as soon as it is trained, and measured after that."""

    def __init__(self, number: int, store: Store, method: str, effort: str, settings: Mapping[str, Any]) -> None:
        self._recipe: dict[str, Any] = {"method": method, **settings, "effort": effort}
        method_named(method).checked_settings({**settings, "effort": effort})
        store.is_open.wait()
        self.number, self._store, self._labels = number, store, store.finished()
        if not any(label.has_objects for label in self._labels.values()):
            raise DataError("there is nothing to learn from yet: draw a box and finish its picture")
        self._revision = store.revision
        self.evolves, self.shows_accuracy = "generations" in settings_of(method), method in _REPORT_ACCURACY
        self.rounds: list[dict[str, Any]] = []
        self._warnings: list[Warning] = []
        self._are_crops = False
        self.result: dict[str, Any] | None = None
        self.mistakes: list[dict[str, Any]] = []
        self.measured = 0.0
        """The share of the second model's rounds that are done."""
        self.error = ""
        self.stage: Literal["training", "measuring", "done"] = "training"
        self.is_stopping = self.was_stopped = False
        self._mean: Any = None

    @property
    def is_outdated(self) -> bool:
        """Whether the finished pictures have changed since the run began."""
        labels = self._store.labels
        now = {name: labels[name] for name in self._store.changed_since(self._revision) if name in labels}
        return any(
            self._labels[name].boxes != label.boxes or not label.trains if name in self._labels else label.trains
            for name, label in now.items()
        )

    @property
    def notices(self) -> list[str]:
        """Training's warnings, in the page's words. Objects that lack a box are shown as thumbnails instead."""
        shown = (one for one in self._warnings.copy() if self._are_crops or not isinstance(one, hv.UnlabelledWarning))
        return list(map(in_plain_words, shown))

    def stop(self) -> None:
        self.is_stopping = self.stage != "done"

    def run(self, deliver: Callable[[Model], None]) -> None:
        try:
            with collecting(self._warnings):
                dataset = self._store.dataset(self._labels)
                self._are_crops = dataset.crops
                detector = hv.train(dataset, progress=self._note, **self._recipe)
            self.was_stopped, self.is_stopping, self.stage = self.is_stopping, False, "measuring"
            self._keep(detector)
            second = SecondModel(self._store, self._labels, self._train_alike)
            deliver(Model(detector, f"Trained with {detector.method}", second))
            with collecting([]):  # The second model would repeat the first's notices.
                self._measure(detector, second)
        except Exception as error:
            self.error = message_of(error)
        finally:
            self.stage, self.is_stopping = "done", False

    def _measure(self, detector: hv.Detector, second: SecondModel) -> None:
        report = None
        try:
            report, note = measure(detector, second, self._store)
            result = {"verdict": report.verdict, "advice": report.advice, "note": note}
        except HaarvestError as error:
            result = {"verdict": "Trained, but not measured.", "advice": [f"{error}."], "note": ""}
        with suppress(HaarvestError):  # The pictures may have gone, which takes nothing from the model.
            self.mistakes = [] if self.is_stopping else mistakes_to_mend(detector, report, self._store, self._labels)
        self.result = result

    def _train_alike(self, dataset: Dataset) -> hv.Detector:
        """Train with the same settings, and stop where the user stopped the first model."""
        last = self.rounds[-1]["done"] if self.was_stopped and self.rounds else math.inf

        def follow(progress: Round) -> bool:
            if self.is_stopping and self.stage == "measuring":
                raise _StoppedError("you stopped the measuring. The evaluation report in Test does it again")
            self.measured = progress.done / min(progress.total, last)
            return progress.done >= last

        return hv.train(dataset, progress=follow, **self._recipe)

    def _keep(self, detector: hv.Detector) -> None:
        try:
            save(detector, self._store.folder, LATEST, True)
        except HaarvestError as error:
            self._warnings.append(Warning(f"the model ends with the studio unless you save it: {error}"))

    def _note(self, progress: Round) -> bool:
        one = {
            "class": progress.class_name,
            "number": progress.number,
            "done": progress.done,
            "total": progress.total,
            "feature": np.asarray(progress.feature, float).tolist(),
            "fitness": np.nan_to_num(np.asarray(progress.fitness, float)).round(5).tolist(),
            "error": float(progress.error) if np.isfinite(progress.error) else None,
        }
        # A round without a mean has the one before it.
        if progress.mean is not None and not np.array_equal(progress.mean, self._mean):
            self._mean = progress.mean
            image = Image.fromarray(np.asarray(progress.mean).astype(np.uint8))
            one["mean"] = {"url": data_url(image, "png"), "size": image.size}
        self.rounds.append(one)
        return self.is_stopping
