"""The method `viola-jones` (Viola and Jones, "Robust Real-Time Face Detection", 2004).

It departs from the paper in three ways. Every feature is tried in every round, but first on windows drawn by weight,
and only a shortlist on all of them. Objects are augmented afresh for each stage. Contrast is measured, and flat windows
are skipped, as OpenCV does.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from haarvest import _core
from haarvest._methods.haar.features import all_features, cells_of
from haarvest._methods.haar.model import HaarEnsemble
from haarvest._methods.haar.sampler import GreyWindowSampler, Windows
from haarvest._methods.viola_jones.model import ViolaJonesDetector, cascade_arrays, cascade_of
from haarvest._methods.viola_jones.stage import Stage, StumpSearchSpec, grow_stage
from haarvest._training.data.augmentation import Positives
from haarvest._training.data.layout import WindowSpec
from haarvest._training.matching import Proposer
from haarvest._training.run import Run
from haarvest._training.trainer import DataSettings, Recipe, Step, Trainer, TrainingTask
from haarvest._util.settings import real, setting, whole
from haarvest.errors import DataError, warn

_FEWEST_POSITIVES, _MOST_POSITIVES = 3000, 16_000  # More copies cover more variation, and slow every round.
_VALIDATION = 4000  # So many fresh positives set a stage's threshold. A hit rate of 0.998 may lose eight of them.
_LEAST_BUDGET = 5_000_000  # Scanning fewer windows would take the negatives from too few images.
_MOST_SCANS = 4
_FEWEST_NEGATIVES = 0.05  # With less than this share of the wanted negatives, the background is used up.
_FEWEST_CLEAR = 0.25  # At least this share of the objects must have enough contrast.
_MOST_TO_GROUP = 0.02  # If a larger share of all windows passes, grouping them takes too long.
_USELESS = 0.95  # A finished stage that passes this share of the background is not worth its cost.
_LABEL_CHECK_STAGES = (6, 9, 12)  # Earlier stages cannot yet tell unlabelled objects from clutter.
_STUCK = "max_stumps were too few for a stage to reject any background; lower hit_rate or raise max_stumps"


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


def recipe(run: Run, settings: Settings) -> Recipe:
    spec = WindowSpec(24, cell=2, margin=0)
    return Recipe(spec, settings.stages, lambda task: ViolaJonesTrainer(task, settings), ViolaJonesDetector.of)


class ViolaJonesTrainer(Trainer):
    """Adds stages to one class's cascade, each on the negatives that the earlier ones still pass."""

    def __init__(self, task: TrainingTask, settings: Settings) -> None:
        # OpenCV's boxes are the windows themselves.
        self._layout = replace(task.layout, object_box=(0, 0, *task.layout.size))
        self._task, self._settings = task, settings
        self._sampler = GreyWindowSampler(task, self._layout, staged=True)
        self.miner = self._sampler.miner
        self.stages: list[Stage] = []
        self.ending = "it was stopped"
        self._passing = 1.0
        """This is the share of all the background's windows that pass."""

    def fit(self) -> Iterator[Step]:
        task, settings = self._task, self._settings
        positive_count = settings.positive_count or min(
            max(3 * len(task.train.positives), _FEWEST_POSITIVES), _MOST_POSITIVES
        )
        negative_count = settings.negative_count or positive_count
        search = StumpSearchSpec(all_features(self._layout.size), settings.shortlist, task.rng, task.threads)
        negatives = self._sampler.none
        for number in range(settings.stages):
            if number in _LABEL_CHECK_STAGES:
                self._sampler.exclude_unlabelled(self.proposer())
                negatives = self._sampler.none if self._sampler.miner.suspected_unlabelled else negatives
            positives, validation = self._positives(positive_count, task.train.positives), self._validation()
            if not self.stages and min(len(positives) / positive_count, len(validation) / _VALIDATION) < _FEWEST_CLEAR:
                raise DataError(
                    "the objects are too faint for viola-jones: OpenCV's cascades skip every window whose grey "
                    "levels have a standard deviation of 10 or less. Use another method"
                )
            negatives = self._topped_up(negatives, negative_count)
            if len(negatives) < (_FEWEST_NEGATIVES * negative_count if self.stages else 1):
                self.ending = "the pictures had no more false alarms to learn from"
                return
            if not (len(positives) and len(validation)):
                self.ending = "no object passed any more"
                return
            history = []
            for stage in grow_stage(positives, negatives, validation, search, settings.hit_rate, settings.max_stumps):
                history.append(1 - stage.error)
                if stage.false_alarm_rate <= settings.false_alarm_rate:
                    break
            if stage.false_alarm_rate > _USELESS and self.stages:
                self.ending = _STUCK
                warn(f"the cascade for {task.class_name} ended early: {_STUCK}")
                return
            self.stages.append(stage)
            self._passing *= max(stage.false_alarm_rate, 0.01)
            error = ((1 - stage.hit_rate) + stage.false_alarm_rate) / 2
            yield Step(error, history, cells_of(stage.features[0, 0]))
            negatives = negatives[stage.passes(_core.WindowBank(negatives, True))]
        self.ending = "it has all its stages"

    @property
    def is_too_weak_to_evaluate(self) -> bool:
        """Whether so many windows pass that grouping them would take longer than training, and give no objects."""
        return self._passing > _MOST_TO_GROUP

    def proposer(self) -> Proposer:
        if self.is_too_weak_to_evaluate:
            return lambda *_: np.empty(0, _core.DETECTION)
        cascade = cascade_of(cascade_arrays(self.model()))
        return lambda pyramid, min_size: cascade._find(pyramid.grey(), min_size, None, 1)

    def history(self) -> dict[str, Any]:
        stages = [
            {"stumps": len(stage.features), "hit_rate": stage.hit_rate, "false_alarm_rate": stage.false_alarm_rate}
            for stage in self.stages
        ]
        return {"stages": stages, "ended": self.ending}

    def model(self) -> HaarEnsemble:
        features = np.concatenate([np.empty((0, 1, 7), np.int16), *(stage.features for stage in self.stages)])
        numbers = np.concatenate([np.empty((0, 4), np.float32), *(stage.numbers for stage in self.stages)])
        layout = self._layout
        return HaarEnsemble(layout.size, features, numbers, object_box=layout.object_box, min_size=layout.min_size)

    def _positives(self, count: int, among: Positives) -> Windows:
        """Make `count` augmented positives, and return those that pass the stages so far."""
        windows = self._sampler.positives(count, among)
        bank = _core.WindowBank(windows, True)
        passing: Windows = windows[np.all([bank.has_contrast(), *(one.passes(bank) for one in self.stages)], axis=0)]
        return passing

    def _validation(self) -> Windows:
        parts = [part.positives for part in (self._task.train, self._task.validation) if part and len(part.positives)]
        return np.concatenate([self._positives(_VALIDATION // len(parts), positives) for positives in parts])

    def _topped_up(self, negatives: Windows, wanted: int) -> Windows:
        """Return the negatives that are left, together with freshly mined ones."""
        miner = self._sampler.miner
        for _ in range(_MOST_SCANS):
            missing = wanted - len(negatives)
            if missing < wanted / 10:
                break
            budget = max(_LEAST_BUDGET, int(1.3 * missing / self._passing))
            if budget > miner.window_count / 2:
                miner.rotate_backgrounds(self._task.rng)
            budget = min(budget, max(int(miner.window_count), 20 * _LEAST_BUDGET))
            mined, passing = self._sampler.negatives(self.model(), missing, budget)
            negatives, self._passing = np.concatenate([negatives, mined]), max(passing, 1e-12)
        return negatives
