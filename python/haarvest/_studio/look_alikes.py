"""From a few boxes in one picture to the rest of its objects."""

import dataclasses
import threading
from collections.abc import Sequence

import numpy as np

import haarvest as hv
from haarvest._studio.learner import proposals
from haarvest._studio.notices import collecting
from haarvest._studio.store import Store


class LookAlikes:
    """One search runs at a time. It ends early once a later one is asked for, or its picture is finished."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._latest: object = None

    def cancel(self) -> None:
        self._latest = None

    def find(self, name: str, rejected: Sequence[Sequence[float]]) -> hv.Detections:
        self._latest = own = object()

        def is_outdated(_: object = None) -> bool:
            return self._latest is not own or self._store.labels[name].finished

        with self._lock, collecting([]):
            if not (label := self._store.label(name)).has_objects or is_outdated():
                return hv.Detections([])
            dataset = self._store.dataset({name: label})
            others = np.array(rejected, np.float32).reshape(-1, 4)
            examples = tuple(dataclasses.replace(one, others=others) for one in dataset.examples)
            dataset = dataclasses.replace(dataset, examples=examples)
            detector = hv.train(dataset, partial=True, effort="quick", progress=is_outdated)
            return hv.Detections([]) if is_outdated() else proposals(detector, self._store.folder.path(name))
