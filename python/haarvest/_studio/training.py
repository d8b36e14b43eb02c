"""A run that the user starts, watches and may stop."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from PIL import Image

import haarvest as hv
from haarvest._methods import method_named
from haarvest._studio.models import LATEST, Model, save
from haarvest._studio.notices import collecting, message_of
from haarvest._studio.previews import data_url
from haarvest._studio.store import Store
from haarvest._training.run import Round
from haarvest.errors import DataError, HaarvestError


def settings_of(method: str) -> dict[str, Any]:
    """Return the method's numeric settings and their defaults. `None` leaves the choice to the trainer."""
    numeric = (int, float, int | None, float | None)
    return {one.name: one.default for one in fields(method_named(method).settings) if one.type in numeric}


class Training:
    def __init__(self, number: int, store: Store, method: str, settings: Mapping[str, Any]) -> None:
        method_named(method).checked_settings(settings)
        store.is_open.wait()
        self.number, self._store, self._labels = number, store, store.finished()
        if not any(label.has_objects for label in self._labels.values()):
            raise DataError("there is nothing to learn from yet: draw a box and finish its picture")
        self._recipe = {"method": method, **settings}
        self.evolves = "generations" in settings_of(method)
        self.rounds: list[dict[str, Any]] = []
        self.notices: list[str] = []
        self.facts: dict[str, str] = {}
        self.error = ""
        self.is_running, self.is_stopped = True, False
        self._mean: Any = None

    def run(self, deliver: Callable[[Model], None]) -> None:
        try:
            with collecting(self.notices):
                detector = hv.train(self._store.dataset(self._labels), progress=self._note, **self._recipe)
            self.facts = detector.facts()
            if self.is_stopped and self.rounds and "rounds" in settings_of(self._recipe["method"]):
                self._recipe["rounds"] = max(one["number"] for one in self.rounds)
            self._keep(detector)
            deliver(Model(detector, f"Trained with {detector.method}", self._recipe))
        except Exception as error:
            self.error = message_of(error)
        finally:
            self.is_running = False

    def _keep(self, detector: hv.Detector) -> None:
        try:
            save(detector, self._store.folder, LATEST, True, detector.threshold)
        except HaarvestError as error:
            self.notices.append(f"the model ends with the studio unless you save it: {error}")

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
        return self.is_stopped
