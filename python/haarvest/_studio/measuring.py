"""Measuring a model on pictures that it has not learned."""

import dataclasses
import threading
from collections import Counter
from collections.abc import Callable, Mapping

import haarvest as hv
from haarvest._studio.label import Label
from haarvest._studio.store import Store
from haarvest._util.words import counted
from haarvest.datasets import Dataset
from haarvest.errors import DataError

_HELD_OUT_SHARE = 0.25


class SecondModel:
    """Stands in for a model that learned every finished picture. It is trained alike, but without some of them."""

    def __init__(self, store: Store, labels: Mapping[str, Label], train: Callable[[Dataset], hv.Detector]) -> None:
        self.held_out = held_out(labels)
        self.learned = {name: label for name, label in labels.items() if name not in self.held_out}
        self._store, self._train, self._lock = store, train, threading.Lock()
        self._detector: hv.Detector | None = None

    def detector(self) -> hv.Detector:
        with self._lock:
            self._detector = self._detector or self._train(self._store.dataset(self.learned))
            return self._detector


def held_out(labels: Mapping[str, Label]) -> set[str]:
    """Choose a quarter of each class's pictures, and of those with no objects.

    They are the last by name, since neighbours are often frames of one video, and would make the test too easy.
    """
    totals = Counter(one for label in labels.values() for one in label.classes)
    by_rarest: dict[str | None, list[str]] = {}
    for name, label in sorted(labels.items()):
        if not label.is_model_labelled:
            rarest = min(sorted(label.classes), key=totals.__getitem__, default=None)
            by_rarest.setdefault(rarest, []).append(name)
    groups = [names for names in by_rarest.values() if len(names) > 1]
    return {name for names in groups for name in names[-max(round(_HELD_OUT_SHARE * len(names)), 1) :]}


def measure(detector: hv.Detector, second: SecondModel | None, store: Store) -> tuple[hv.Report, str]:
    """Return a report at the detector's threshold, and a sentence on which pictures it is from."""
    store.is_open.wait()
    threshold = detector.threshold
    checked = {name: label for name, label in store.finished().items() if not label.is_model_labelled}
    if tested := store.finished(held_out=True):
        note = f"Measured on the {counted(len(tested), 'picture')} of the folder's val and test parts."
    elif not any(label.has_objects for label in checked.values()):
        raise DataError("measuring needs labels: box the objects in some pictures and finish them")
    elif second is None:
        tested = checked
        note = (
            f"Measured on {counted(len(tested), 'finished picture')}. If it learned from them, expect less on others."
        )
    else:
        tested = {name: label for name, label in checked.items() if name in second.held_out}
        if not any(label.has_objects for label in tested.values()):
            raise DataError("finish two pictures of a class and train again: one is learned, and one is tested on")
        detector = second.detector()
        note = (
            f"For a fair test, a second model learned from {len(second.learned)} of the finished pictures and was "
            f"measured on the other {len(tested)}. Your model learned from them all."
        )
    # Only a model from a file, measured on the folder's training pictures, may have learned them.
    dataset = dataclasses.replace(store.dataset(tested), split="test" if tested is not checked else None)
    report = hv.evaluate(detector, dataset, progress=False, threshold=threshold)
    return dataclasses.replace(report, data_name=store.folder.root.name), note
