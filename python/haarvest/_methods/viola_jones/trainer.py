"""The method `viola-jones` (Viola and Jones, "Robust Real-Time Face Detection", 2004).

It departs from the paper in three ways. Every feature is tried in every round, but first on windows drawn by weight,
and only a shortlist on all of them. Objects are varied afresh for each stage. Contrast is measured, and flat windows
are skipped, as OpenCV does.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._methods.haar.features import all_features, cells_of
from haarvest._methods.haar.model import Vote
from haarvest._methods.haar.sampler import GreyWindows, Windows
from haarvest._methods.viola_jones.model import (
    ViolaJonesDetector,
    cascade_arrays,
    cascade_of,
    confidence_of,
    support_of,
)
from haarvest._methods.viola_jones.stage import Search, Stage, grow_stage
from haarvest._training.data.augmentation import Objects
from haarvest._training.data.layout import Framing
from haarvest._training.driver import teach
from haarvest._training.matching import Finder
from haarvest._training.run import Run
from haarvest._training.trainer import DataSettings, Lesson, Pupil, Step
from haarvest._util.settings import real, setting, whole
from haarvest.errors import DataError, warn

_FEWEST_POSITIVES, _MOST_POSITIVES = 3000, 16_000
_VALIDATION = 4000
_LEAST_BUDGET = 5_000_000
_MOST_SCANS = 4
_FEWEST_NEGATIVES = 0.05  # Of those wanted. With fewer, the background is used up.
_FEWEST_CLEAR = 0.25  # Of the objects, the share that must have enough contrast.
_MOST_TO_GROUP = 0.02  # Of all windows.
_USELESS = 0.95  # A finished stage that passes this share of the background is not worth its cost.
_SPARING_STAGES = (6, 9, 12)


@dataclass(frozen=True)
class Settings(DataSettings):
    window: float | None = setting(real(12, 40))
    stages: int = setting(whole(1, 100), 22)
    hit_rate: float = setting(real(0.5, 1), 0.998)
    false_alarm_rate: float = setting(real(0.001, 0.9), 0.5)
    max_stumps: int = setting(whole(1, 5000), 350)
    positive_count: int | None = setting(whole(10, 100_000))
    negative_count: int | None = setting(whole(10, 100_000))
    shortlist: int = setting(whole(1, 10**7), 64)


def train(run: Run, settings: Settings) -> ViolaJonesDetector:
    framing = Framing(24, cell=2, margin=0)
    header, taught = teach(run, settings, framing, lambda lesson: _Cascade(lesson, settings), settings.stages)
    for name, one in zip(header["classes"], taught, strict=True):
        header["training"][name]["stages"] = [
            {"stumps": len(stage.features), "hit_rate": stage.hit_rate, "false_alarm_rate": stage.false_alarm_rate}
            for stage in one.pupil.stages
        ]
        header["training"][name]["ended"] = one.pupil.ending
        if one.pupil.ending == _Cascade.STUCK:
            warn(f"the cascade for {name} ended early: {one.pupil.ending}")
    # A whole number of windows, so that OpenCV's minNeighbors can give the same working point.
    windows = max(2, round(float(np.median([one.calibration.midpoint for one in taught]))))
    header["threshold"] = confidence_of(windows)
    return ViolaJonesDetector.of(header, [one.pupil.vote() for one in taught], [one.mean for one in taught])


class _Cascade(Pupil):
    STUCK = "max_stumps were too few for a stage to reject any background; lower hit_rate or raise max_stumps"

    def __init__(self, lesson: Lesson, settings: Settings) -> None:
        # OpenCV's boxes are the windows themselves.
        self._layout = replace(lesson.layout, object_box=(0, 0, *lesson.layout.size))
        self._lesson, self._settings = lesson, settings
        self._source = GreyWindows(lesson, self._layout, staged=True)
        self.miner = self._source.miner
        self.stages: list[Stage] = []
        self.ending = "it was stopped"
        self._passing = 1.0
        """The share of all the background's windows that pass."""

    def learn(self) -> Iterator[Step]:
        lesson, settings = self._lesson, self._settings
        positives = settings.positive_count or min(
            max(3 * len(lesson.part.objects), _FEWEST_POSITIVES), _MOST_POSITIVES
        )
        negatives = settings.negative_count or positives
        search = Search(all_features(self._layout.size), settings.shortlist, lesson.rng, lesson.threads)
        background = self._source.none
        for number in range(settings.stages):
            if number in _SPARING_STAGES:
                self._source.spare_look_alikes(self.finder())
                background = self._source.none if self._source.miner.look_alikes else background
            objects, validation = self._objects(positives, lesson.part.objects), self._validation()
            if not self.stages and min(len(objects) / positives, len(validation) / _VALIDATION) < _FEWEST_CLEAR:
                raise DataError(
                    "the objects are too faint for viola-jones: OpenCV's cascades skip every window whose grey "
                    "levels have a standard deviation of 10 or less. Use another method"
                )
            background = self._topped_up(background, negatives)
            if len(background) < (_FEWEST_NEGATIVES * negatives if self.stages else 1):
                self.ending = "the pictures had no more false alarms to learn from"
                return
            if not (len(objects) and len(validation)):
                self.ending = "no object passed any more"
                return
            history = []
            for stage in grow_stage(objects, background, validation, search, settings.hit_rate, settings.max_stumps):
                history.append(1 - stage.error)
                if stage.false_alarm_rate <= settings.false_alarm_rate:
                    break
            if stage.false_alarm_rate > _USELESS and self.stages:
                self.ending = self.STUCK
                return
            self.stages.append(stage)
            self._passing *= max(stage.false_alarm_rate, 0.01)
            error = ((1 - stage.hit_rate) + stage.false_alarm_rate) / 2
            yield Step(error, history, cells_of(stage.features[0, 0]))
            background = background[stage.passes(_core.WindowBank(background, True))]
        self.ending = "it has all its stages"

    @property
    def is_too_short_to_try(self) -> bool:
        """Whether so many windows pass that grouping them would take longer than training, and give no objects."""
        return self._passing > _MOST_TO_GROUP

    def finder(self) -> Finder:
        if self.is_too_short_to_try:
            return lambda *_: np.empty((0, 5), np.float32)
        cascade = cascade_of(cascade_arrays(self.vote()))

        def find(pyramid: _core.Pyramid, min_size: float) -> NDArray[np.float32]:
            rows = cascade._find(_core.grey_of(pyramid), min_size, None, 1)[:, :5]
            rows[:, 4] = support_of(rows[:, 4])
            return rows

        return find

    def vote(self) -> Vote:
        features = np.concatenate([np.empty((0, 1, 7), np.int16), *(stage.features for stage in self.stages)])
        numbers = np.concatenate([np.empty((0, 4), np.float32), *(stage.numbers for stage in self.stages)])
        return Vote(self._layout.size, self._layout.object_box, self._layout.min_size, features, numbers)

    def _objects(self, count: int, among: Objects) -> Windows:
        """Those of so many fresh copies that pass the stages so far."""
        windows = self._source.objects(count, among)
        bank = _core.WindowBank(windows, True)
        passing: Windows = windows[np.all([bank.has_contrast(), *(one.passes(bank) for one in self.stages)], axis=0)]
        return passing

    def _validation(self) -> Windows:
        parts = [part.objects for part in (self._lesson.part, self._lesson.check) if part and len(part.objects)]
        return np.concatenate([self._objects(_VALIDATION // len(parts), objects) for objects in parts])

    def _topped_up(self, background: Windows, wanted: int) -> Windows:
        """The false alarms that are left, and freshly mined ones."""
        miner = self._source.miner
        for _ in range(_MOST_SCANS):
            missing = wanted - len(background)
            if missing < wanted / 10:
                break
            budget = max(_LEAST_BUDGET, int(1.3 * missing / self._passing))
            if budget > miner.window_count / 2:
                miner.turn_backgrounds(self._lesson.rng)
            budget = min(budget, max(int(miner.window_count), 20 * _LEAST_BUDGET))
            mined, passing = self._source.background(self.vote(), missing, budget)
            background, self._passing = np.concatenate([background, mined]), max(passing, 1e-12)
        return background
