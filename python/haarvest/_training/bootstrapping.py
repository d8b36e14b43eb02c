"""Learning by refitting: first on random negatives, then again after each round of mining hard ones."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._training.data.augmentation import Jitter, Objects, in_proportion
from haarvest._training.data.splits import Part
from haarvest._training.mining import Miner
from haarvest._training.trainer import DataSettings, Lesson, Pupil, Step
from haarvest._util.settings import flag, setting, whole
from haarvest.errors import SettingError

MINING_GAIN = 16.0
"""Mining draws windows in proportion to `exp(score)`. Scores times this make it take nearly the highest."""

_NEAR_IOU = 0.3
_RIVAL_SHARE = 0.25
_BATCH = 512
_SCANNED_PER_RANDOM = 200  # Mining scans whole tiles, so a sample that spans many pictures takes many windows.
_DOUBTED_PIXELS = 20_000_000
_MOST_VALUES = 1 << 30
_PLENTY_OF_OBJECTS = 800  # With these learned, the held-out ones are not worth another fit.


@dataclass(frozen=True)
class BootstrapSettings(DataSettings):
    random_negatives: int | None = setting(whole(10, 1_000_000))
    mining: bool | None = setting(flag)


class Amounts(NamedTuple):
    objects: int
    """Varied copies, in all."""
    random: int
    hard: int
    """For each round of mining,"""
    budget: int
    """from about this many windows."""
    minings: int

    def as_set_by(self, settings: BootstrapSettings) -> "Amounts":
        minings = 0 if settings.mining is False else self.minings
        return self._replace(random=settings.random_negatives or self.random, minings=minings)


class Bootstrapper(Pupil):
    """Holds one row of features for each sample. A subclass describes objects, fits, and scans."""

    def __init__(self, lesson: Lesson, amounts: Amounts, jitter: Jitter, features: int) -> None:
        self.lesson, self._amounts, self._jitter = lesson, amounts, jitter._replace(mirror=0.5 * lesson.mirror)
        self._rivals = round(amounts.objects * _RIVAL_SHARE) if len(lesson.part.rivals) else 0
        if amounts.random * features > _MOST_VALUES:
            raise SettingError(
                f"random_negatives ({amounts.random}) would take too much memory: "
                f"with {features} features for each, the most is {_MOST_VALUES // features}"
            )
        capacity = amounts.objects + self._rivals + amounts.random + (amounts.minings + 1) * amounts.hard
        self._rows = np.empty((capacity, features), np.uint16)
        self._filled = amounts.objects + self._rivals

    @abstractmethod
    def describe(self, objects: Objects, chosen: NDArray[np.intp], jitter: Jitter, out: NDArray[np.uint16]) -> None:
        """Fill `out` with the features of a varied window on each chosen object."""

    @abstractmethod
    def fit(self, rows: NDArray[np.uint16], objects: int, is_last: bool) -> float:
        """Replace the model. The first `objects` rows are positive. Returns the training error."""

    @abstractmethod
    def mining_scanner(self) -> _core.Scanner:
        """For the model so far. Before the first fit, it gives every window the same score."""

    def learn(self) -> Iterator[Step]:
        amounts, lesson = self._amounts, self.lesson
        miner = self._take_up(lesson.part)
        if not self._mine(miner, amounts.random, amounts.random * _SCANNED_PER_RANDOM):
            return
        for left in range(amounts.minings, -1, -1):
            yield Step(self.fit(self._rows[: self._filled], amounts.objects, is_last=not left))
            if left:
                self._mine_hard(miner)

    def learn_more(self, everything: Callable[[], Part]) -> Iterator[Step]:
        if self._amounts.minings and len(self.lesson.part.objects) < _PLENTY_OF_OBJECTS:
            self._mine_hard(self._take_up(everything()))
            yield Step(self.fit(self._rows[: self._filled], self._amounts.objects, is_last=True))

    def _take_up(self, part: Part) -> Miner:
        count = self._amounts.objects
        self._cut(part.objects, self._rows[:count])
        if self._rivals:
            self._cut(part.rivals, self._rows[count : count + self._rivals])
        self.miner = Miner(part.scenes, self.lesson.class_id, self.lesson.layout, _NEAR_IOU)
        return self.miner

    def _cut(self, objects: Objects, out: NDArray[np.uint16]) -> None:
        chosen = in_proportion(self.lesson.odds[objects.example], len(out), 0.5)
        for start in range(0, len(out), _BATCH):
            self.describe(objects, chosen[start : start + _BATCH], self._jitter, out[start : start + _BATCH])

    def _mine_hard(self, miner: Miner) -> None:
        if miner.has_boxed_pictures:
            miner.spare_look_alikes(self.finder(), -np.inf, _DOUBTED_PIXELS, self.lesson.threads)
        self._mine(miner, self._amounts.hard, self._amounts.budget)

    def _mine(self, miner: Miner, count: int, budget: int) -> int:
        out = self._rows[self._filled : self._filled + count]
        rows = miner.mine(self.mining_scanner(), budget, out, self.lesson.rng, self.lesson.threads).rows
        # Which row a window lands in depends on the threads, and the order of `rows` does not.
        out[: len(rows)] = out[rows]
        self._filled += len(rows)
        return len(rows)


def balanced_error(is_taken: NDArray[np.bool_], objects: int) -> float:
    """The share of mistakes, with both classes counting equally. The first `objects` samples are positive."""
    return float(1 - is_taken[:objects].mean() + is_taken[objects:].mean()) / 2
