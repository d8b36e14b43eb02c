"""Grows one class's cascade: boosting rounds, fresh samples between them, and a reject threshold after each."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest.models.soft_cascade import NEVER_REJECTS, Learners, SoftCascade, Window, scanner_of
from haarvest.training import boosting
from haarvest.training.augment import Objects
from haarvest.training.boosting import Floats
from haarvest.training.evolve.patches import Cutter
from haarvest.training.evolve.plan import Layout, Plan
from haarvest.training.evolve.samples import WindowSamples
from haarvest.training.evolve.search import Found, LearnerSearch
from haarvest.training.material import Part
from haarvest.training.mining import Miner

_RIVAL_SHARE = 0.25
_LOSS_ROUNDS = 192  # By this round, all the objects' windows that may be lost are.


class Growth:
    def __init__(
        self, class_id: int, window: Window, layout: Layout, plan: Plan, has_rivals: bool, rng: Generator, threads: int
    ) -> None:
        self._class_id, self._window, self._layout, self._plan = class_id, window, layout, plan
        self._rng, self._threads = rng, threads
        self._cutter = Cutter(window, layout.object_box, rng, threads)
        frame = _core.Frame(*window)
        rivals = [round(plan.background * _RIVAL_SHARE)] if has_rivals else []
        self.objects = WindowSamples(frame, [plan.objects // plan.parts] * plan.parts, threads)
        self.background = WindowSamples(frame, [plan.background // plan.parts] * plan.parts + rivals, threads)
        self._unseen: WindowSamples | None = None
        self._search = LearnerSearch(window, plan, self.objects, self.background, rng, threads)
        self._learners = Learners.blank(plan.rounds, plan.features)
        self._minings = 0
        self._base = 0.0
        self.rounds = 0

    def learn_from(self, part: Part, odds: NDArray[np.float64]) -> None:
        """Use these pictures from the next mining on. `odds` has each example's weight."""
        self._part, self._odds = part, odds
        self.miner = Miner(
            part.scenes, self._class_id, self._plan.near_iou, self._layout.min_size, self._layout.own_size
        )
        self._stale_parts = self._plan.parts

    def set_floors_by(self, unseen: Objects) -> None:
        """Judge what a reject threshold loses on objects that are not learned from."""
        self._unseen = WindowSamples(_core.Frame(*self._window), [self._plan.objects // 8], self._threads)
        self._cut(unseen, self._unseen, self._unseen.parts[0], 1)

    def cascade(self) -> SoftCascade:
        """The rounds so far."""
        return SoftCascade(
            self._window,
            self._layout.object_box,
            self._layout.min_size,
            self._learners.part(0, self.rounds),
            self._plan.dense_rounds,
            self._plan.decision._replace(base=self._base),
        )

    def until(self, last_round: int) -> Iterator[Found]:
        mining_rounds = {0} | {number - self.rounds for number in self._plan.mining_rounds()}
        return boosting.adaboost(
            self.objects,
            self.background,
            self._add_learner,
            last_round - self.rounds,
            self._mine,
            mining_rounds,
            self._plan.losses,
        )

    def error(self) -> float:
        """The share of samples on the wrong side of zero, with both classes counting equally."""
        missed = np.mean(self.objects.scores[self.objects.stands_for > 0] < 0)
        return float(missed + np.mean(self.background.scores[self.background.stands_for > 0] >= 0)) / 2

    def _add_learner(self, object_weights: Floats, background_weights: Floats) -> Found:
        found = self._search.find((object_weights, background_weights), self.rounds < self._plan.thrifty_rounds)
        everyone = [self.objects, self.background, *([self._unseen] if self._unseen else [])]
        for samples in everyone:
            samples.add(found.learner)
        floor = found.learner.floors[0] = self._floor()
        for samples in everyone:
            samples.reject_below(floor)
        for kept, new in zip(self._learners, found.learner, strict=True):
            kept[self.rounds] = new[0]
        if self.background.share_left:
            self._base = self.background.score_passing(self._plan.base_passing) * _core.SCORE_UNIT
        self.rounds += 1
        return found

    def _floor(self) -> int:
        plan, number = self._plan, self.rounds + 1
        wanted = self.background.score_passing(max(plan.passing[0] / number ** plan.passing[1], plan.fewest_passing))
        lost = plan.objects_lost * min(math.log(1 + number) / math.log(1 + _LOSS_ROUNDS), 1)
        safe = (self._unseen or self.objects).score_passing(1 - lost) - round(plan.margin / _core.SCORE_UNIT)
        return max(min(wanted, safe), NEVER_REJECTS)

    def _mine(self) -> None:
        plan, learners = self._plan, self._learners.part(0, self.rounds)
        progress = min(1, math.log(1 + self.rounds) / math.log(100))
        budget = round(plan.first_budget * (plan.last_budget / plan.first_budget) ** progress)
        scanner = scanner_of([replace(self.cascade(), min_size=self._layout.own_size)], plan.levels_per_octave)
        for _ in range(plan.parts if self.rounds == 0 else 1):
            index = self._minings % plan.parts
            self._minings += 1
            if self._stale_parts or plan.parts > 1:
                self._stale_parts = max(0, self._stale_parts - 1)
                self._cut(self._part.objects, self.objects, self.objects.parts[index], 1 / plan.parts)
                if len(self.background.parts) > plan.parts and len(self._part.rivals):
                    self._cut(self._part.rivals, self.background, self.background.parts[-1], 1e-3)
            if plan.parts > 1 and progress > 0.7:
                self.miner.turn_backgrounds(self._rng)
            part = self.background.parts[index]
            mined = self.miner.mine(scanner, budget, self.background.rows[part], self._rng, self._threads)
            self.background.adopt(part, mined.rows, mined.stands_for / plan.parts, learners)
        self._search.samples_changed()

    def _cut(self, objects: Objects, samples: WindowSamples, part: slice, share: float) -> None:
        """Fill a part of the samples with varied objects, each about as often as its odds say."""
        count, order = part.stop - part.start, self._rng.permutation(len(objects))
        totals = self._odds[objects.example[order]].cumsum()
        chosen = order[np.searchsorted(totals, (np.arange(count) + self._rng.random()) * totals[-1] / count)]
        self._cutter.describe(objects, chosen, self._plan.jitter, samples.rows[part])
        samples.adopt(part, np.arange(count), share / count, self._learners.part(0, self.rounds))
