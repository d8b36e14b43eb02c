"""Bootstrapping fits on random negatives first, and again after each round of hard negative mining."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._training.data.augmentation import Augmentation, Positives, systematic_resample
from haarvest._training.data.splits import Split
from haarvest._training.matching import Proposer, proposer_of
from haarvest._training.mining import NegativeMiner
from haarvest._training.trainer import DataSettings, Step, Trainer, TrainingTask
from haarvest._util.settings import flag, setting, whole
from haarvest.errors import SettingError

_TEMPERATURE = 1 / 16  # Mining then takes nearly the highest scores. A higher one gives more varied negatives.
_NEAR_IOU = 0.3  # A higher overlap teaches tighter boxes, but makes negatives of near hits.
_OTHER_CLASS_SHARE = 0.25  # Other classes add this many negatives for each positive.
_BATCH = 512
_SCANNED_PER_RANDOM = 200  # Mining scans whole tiles, so a sample that spans many images takes many windows.
_LABEL_CHECK_PIXELS = 20_000_000  # A longer search finds more unlabelled objects.
_MOST_VALUES = 1 << 30  # The random negatives take at most 2 GB.
_MANY_OBJECTS = 800  # With these learned, the held-out ones are not worth another fit.


@dataclass(frozen=True)
class BootstrapSettings(DataSettings):
    random_negatives: int | None = setting(whole(10, 1_000_000))
    mining: bool | None = setting(flag)


class SampleCounts(NamedTuple):
    """How many samples to train on.

    Attributes:
        positives: The augmented copies of the objects, in all.
        random: The random negatives to start with.
        hard: The hard negatives that each mining adds.
        budget: The windows that each mining scans.
        minings: The rounds of mining.
    """

    positives: int
    random: int
    hard: int
    budget: int
    minings: int

    def as_set_by(self, settings: BootstrapSettings) -> Self:
        minings = 0 if settings.mining is False else self.minings
        return self._replace(random=settings.random_negatives or self.random, minings=minings)


class BootstrapTrainer(Trainer):
    """Holds one row of features for each sample. A subclass extracts features, fits and scans."""

    def __init__(self, task: TrainingTask, counts: SampleCounts, augmentation: Augmentation, features: int) -> None:
        self.task, self._counts, self._augmentation = task, counts, augmentation._replace(mirror=0.5 * task.mirror)
        self._other_class_count = round(counts.positives * _OTHER_CLASS_SHARE) if len(task.train.other_classes) else 0
        if counts.random * features > _MOST_VALUES:
            raise SettingError(
                f"random_negatives ({counts.random}) would take too much memory: "
                f"with {features} features for each, the most is {_MOST_VALUES // features}"
            )
        capacity = counts.positives + self._other_class_count + counts.random + (counts.minings + 1) * counts.hard
        self._rows = np.empty((capacity, features), np.uint16)
        self._filled = counts.positives + self._other_class_count

    @abstractmethod
    def extract(
        self, positives: Positives, chosen: NDArray[np.intp], augmentation: Augmentation, out: NDArray[np.uint16]
    ) -> None:
        """Fill `out` with the features of an augmented window on each chosen object."""

    @abstractmethod
    def fit_rows(self, rows: NDArray[np.uint16], positives: int, is_last: bool) -> float:
        """Fit a new model and return its training error. The first `positives` rows are positive."""

    @abstractmethod
    def scanner(self) -> _core.Scanner:
        """Return a scanner of the model so far. Before the first fit, it gives every window the same score."""

    def proposer(self) -> Proposer:
        return proposer_of(self.scanner())

    def fit(self) -> Iterator[Step]:
        counts, task = self._counts, self.task
        miner = self._use_split(task.train)
        if not self._mine(miner, counts.random, counts.random * _SCANNED_PER_RANDOM):
            return
        for left in range(counts.minings, -1, -1):
            yield Step(self.fit_rows(self._rows[: self._filled], counts.positives, is_last=not left))
            if left:
                self._mine_hard(miner)

    def refit(self, everything: Callable[[], Split]) -> Iterator[Step]:
        if self._counts.minings and len(self.task.train.positives) < _MANY_OBJECTS:
            self._mine_hard(self._use_split(everything()))
            yield Step(self.fit_rows(self._rows[: self._filled], self._counts.positives, is_last=True))

    def _use_split(self, split: Split) -> NegativeMiner:
        count = self._counts.positives
        self._fill(split.positives, self._rows[:count])
        if self._other_class_count:
            self._fill(split.other_classes, self._rows[count : count + self._other_class_count])
        self.miner = NegativeMiner(split.images, self.task.class_id, self.task.layout, _NEAR_IOU)
        return self.miner

    def _fill(self, positives: Positives, out: NDArray[np.uint16]) -> None:
        chosen = systematic_resample(self.task.sample_weight[positives.example], len(out), 0.5)
        for start in range(0, len(out), _BATCH):
            self.extract(positives, chosen[start : start + _BATCH], self._augmentation, out[start : start + _BATCH])

    def _mine_hard(self, miner: NegativeMiner) -> None:
        if miner.has_labelled_images:
            miner.exclude_unlabelled(self.proposer(), -np.inf, _LABEL_CHECK_PIXELS, self.task.threads)
        self._mine(miner, self._counts.hard, self._counts.budget)

    def _mine(self, miner: NegativeMiner, count: int, budget: int) -> int:
        out = self._rows[self._filled : self._filled + count]
        rows = miner.mine(self.scanner(), budget, out, self.task.rng, self.task.threads, temperature=_TEMPERATURE).rows
        # Which row a window lands in depends on the threads, and the order of `rows` does not.
        out[: len(rows)] = out[rows]
        self._filled += len(rows)
        return len(rows)


def balanced_error(is_accepted: NDArray[np.bool_], positives: int) -> float:
    """Return the share of mistakes, with both classes counting equally. The first `positives` samples are positive."""
    return float(1 - is_accepted[:positives].mean() + is_accepted[positives:].mean()) / 2
