"""Keeps boosting supplied with windows: varied objects, rivals, and mined background."""

import math

import numpy as np

from haarvest import _core
from haarvest._methods.evolve.hyperparameters import Plan
from haarvest._methods.evolve.samples import WindowSamples
from haarvest._methods.evolve.soft_cascade import Learners
from haarvest._training.data.augmentation import Jitter, Objects, in_proportion
from haarvest._training.data.balancing import Balance
from haarvest._training.data.features import Cutter, is_alike
from haarvest._training.data.splits import Part
from haarvest._training.mining import Known, Miner
from haarvest._training.trainer import Lesson

_RIVAL_SAMPLES = 0.25  # Of the background's.
_RIVAL_SHARE = 1e-3  # Of all windows.
_CHOICE = 10  # Passing windows for each that mining keeps.
_FULL_BUDGET_ROUND = 100


class Supply:
    def __init__(self, lesson: Lesson, plan: Plan, cutter: Cutter) -> None:
        self._lesson, self._plan, self._cutter, self._rng = lesson, plan, cutter, lesson.rng
        self._has_rivals = len(lesson.part.rivals) > 0
        self._is_oriented = plan.overturned > 0 and not is_alike(
            lesson.part.objects, Jitter(overturned=True), lesson.is_colour, lesson.rng, lesson.threads
        )
        self._frame = _core.Frame(*cutter.window)
        rivals = [round(plan.background * _RIVAL_SAMPLES)] * (self._has_rivals + self._is_oriented)
        self.objects = WindowSamples(self._frame, [plan.objects // plan.parts] * plan.parts, lesson.threads)
        self.background = WindowSamples(
            self._frame, [plan.background // plan.parts] * plan.parts + rivals, lesson.threads
        )
        self._balance = Balance(lesson.odds, lesson.groups)
        self._minings = 0

    def unseen(self, objects: Objects) -> WindowSamples:
        """Windows to follow, but not to learn from."""
        samples = WindowSamples(self._frame, [self._plan.objects // 8], self._lesson.threads)
        self._cut(objects, samples, 0, 1, Learners.blank(0, self._plan.features))
        return samples

    def take_up(self, part: Part) -> Miner:
        """Use these pictures from the next refill on."""
        self._part, self._is_new = part, True
        self._miner = Miner(part.scenes, self._lesson.class_id, self._lesson.layout, self._plan.near_iou)
        return self._miner

    def refill(self, scanner: _core.Scanner, learners: Learners) -> None:
        """Replace one part of the samples, or at first all of them. The scanner runs these learners."""
        plan, rounds = self._plan, len(learners.floors)
        progress = min(1, math.log(1 + rounds) / math.log(_FULL_BUDGET_ROUND))
        budget = round(plan.first_budget * (plan.last_budget / plan.first_budget) ** progress)
        if rounds:
            # Where many windows pass, a small scan already offers enough to choose from.
            enough = round(_CHOICE * plan.background / max(self.background.tail().shares[-1], 1e-9))
            budget = min(budget, max(plan.first_budget, enough))
            self._balance.update(self.objects.example, self.objects.scores)
        for _ in range(1 if rounds else plan.parts):
            index = self._minings % plan.parts
            self._minings += 1
            if self._is_new or plan.parts > 1:
                self._is_new = False
                self._cut_all(index, learners)
            if self._cutter.window.colour:
                self._miner.grey_some(plan.jitter.greyed, self._rng)
            elif plan.parts > 1 and progress > 0.7:
                self._miner.turn_backgrounds(self._rng)
            part = self.background.parts[index]
            out, known = self.background.rows[part], self._known(rounds)
            mined = self._miner.mine(scanner, budget, out, self._rng, self._lesson.threads, known)
            self.background.adopt(part, mined.rows, mined.stands_for / plan.parts, learners)

    def _known(self, rounds: int) -> Known:
        if not rounds:
            return np.zeros(1, np.float32), np.ones(1, np.float32)
        mined = np.flatnonzero(self.background.priors[: self.background.parts[self._plan.parts - 1].stop])
        return self.background.votes[mined], self.background.priors[mined]

    def _cut_all(self, index: int, learners: Learners) -> None:
        self._cut(self._part.objects, self.objects, index, 1 / self._plan.parts, learners)
        if self._has_rivals:
            self._cut(self._part.rivals, self.background, self._plan.parts, _RIVAL_SHARE, learners)
        if self._is_oriented:
            self._cut(self._part.objects, self.background, -1, self._plan.overturned, learners, overturned=True)

    def _cut(
        self,
        objects: Objects,
        samples: WindowSamples,
        index: int,
        share: float,
        learners: Learners,
        overturned: bool = False,
    ) -> None:
        """Fill a part of the samples with varied objects, each about as often as its odds say."""
        part = samples.parts[index]
        count, order = part.stop - part.start, self._rng.permutation(len(objects))
        chosen = order[in_proportion(self._balance.odds[objects.example[order]], count, self._rng.random())]
        self._cutter.describe(objects, chosen, self._plan.jitter._replace(overturned=overturned), samples.rows[part])
        samples.example[part] = objects.example[chosen]
        samples.adopt(part, np.arange(count), share / count, learners)
