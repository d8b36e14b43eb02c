"""Learning while the user labels: a quick detector that proposes boxes, and says where it is least sure."""

import threading
from pathlib import Path

import numpy as np

import haarvest as hv
from haarvest._studio.label import Label
from haarvest._studio.notices import collecting, message_of
from haarvest._studio.store import Store

_MOST_IMAGES = 40
_SURVEYED = 200
_MOST_PROPOSALS = 1000
_LEAST_CONFIDENCE = 0.1  # The page's slider goes down to this.


class Learner:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.detector: hv.Detector | None = None
        self.version = 0
        self.images = 0
        self.is_learning = False
        self.error = ""
        self._learned: dict[str, Label] = {}
        self._doubts: dict[str, float] = {}
        self._surveyed_by: dict[str, int] = {}
        self._wanted = threading.Event()
        self._is_closed = False

    def wake(self) -> None:
        self._wanted.set()

    def close(self) -> None:
        self._is_closed = True
        self.wake()

    def run(self) -> None:
        self.wake()
        while self._wanted.wait() and not self._is_closed:
            self._wanted.clear()
            self._learn()
            self._survey()

    def propose(self, name: str) -> hv.Detections:
        detector = self.detector
        return hv.Detections([]) if detector is None else proposals(detector, self._store.folder.path(name))

    def least_sure(self) -> list[str]:
        doubts = self._doubts.copy()
        return sorted(filter(self._is_unfinished, doubts), key=lambda name: -doubts[name])[:_SURVEYED]

    def _is_unfinished(self, name: str) -> bool:
        label = self._store.labels.get(name)
        return label is None or not label.finished

    def _learn(self) -> None:
        # Learning from its own unchecked boxes would only make the detector surer of its mistakes.
        finished = {name: label for name, label in self._store.finished().items() if not label.is_model_labelled}
        if finished == self._learned:
            return
        self.is_learning, self.error, self._learned = True, "", finished
        try:
            self.detector = self._train(finished) if any(label.has_objects for label in finished.values()) else None
            self.images = min(len(finished), _MOST_IMAGES)
            self.version += 1
        except Exception as error:
            self.error = message_of(error)
        finally:
            self.is_learning = False

    def _train(self, finished: dict[str, Label]) -> hv.Detector:
        """The work is bounded, so that proposals come as quickly for the thousandth picture as for the tenth."""
        by_class: dict[str | None, list[str]] = {}
        for name in self._store.latest_first(finished):
            for class_name in finished[name].classes or [None]:
                by_class.setdefault(class_name, []).append(name)
        in_turns = sorted((turn, name) for names in by_class.values() for turn, name in enumerate(names))
        chosen = list(dict.fromkeys(name for _, name in in_turns))[:_MOST_IMAGES]
        dataset = self._store.dataset({name: finished[name] for name in chosen})
        with collecting([]):  # Notices about a few pictures would only nag. The Train view shows its own.
            return hv.train(dataset, effort="quick", progress=lambda _: self._is_closed)

    def _survey(self) -> None:
        """Each detector looks at the pictures that have waited longest, until there is more to learn."""
        if (detector := self.detector) is None:
            return
        waiting = sorted(filter(self._is_unfinished, self._store.folder.present), key=self._last_survey)
        for name in waiting[:_SURVEYED]:
            if self._wanted.is_set() or self._last_survey(name) == self.version:
                return
            self._surveyed_by[name] = self.version
            try:
                found = detector(self._store.folder.path(name), threshold=0, threads=1)
                self._doubts[name] = doubt(found, detector.threshold)
            except Exception:  # The page says why when the picture is opened.
                self._doubts.pop(name, None)

    def _last_survey(self, name: str) -> int:
        return self._surveyed_by.get(name, 0)


def proposals(detector: hv.Detector, path: Path) -> hv.Detections:
    found = detector(path, threshold=0)
    likely = int(np.count_nonzero(found.confidence >= _LEAST_CONFIDENCE))
    # After few pictures an unusual object scores low, but still best, so the best guess is always offered.
    return found[: min(max(likely, 1), _MOST_PROPOSALS)]


def doubt(found: hv.Detections, threshold: float) -> float:
    """Return 1 for a box right at the threshold and 0 for certainty. No box may be a miss, so it counts half."""
    closeness = np.interp(found.confidence, (0, threshold, 1), (0, 1, 0))
    return float(closeness.max(initial=0.0 if (found.confidence >= threshold).any() else 0.5))
