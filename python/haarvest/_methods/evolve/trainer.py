"""Grows one class's cascade: boosting rounds, fresh samples between them, and a reject threshold after each."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np

from haarvest import _core
from haarvest._detection.scanning import Decision
from haarvest._methods.evolve.hyperparameters import Plan
from haarvest._methods.evolve.regression import fit_regression
from haarvest._methods.evolve.sampler import Supply
from haarvest._methods.evolve.samples import Tail
from haarvest._methods.evolve.search import LearnerSearch
from haarvest._methods.evolve.soft_cascade import NEVER_REJECTS, Learners, Regression, SoftCascade, Window, scanner_of
from haarvest._training.algorithms import boosting
from haarvest._training.algorithms.boosting import Floats
from haarvest._training.calibration import Calibration
from haarvest._training.data.features import Cutter
from haarvest._training.data.splits import Part
from haarvest._training.matching import Finder, finder_of
from haarvest._training.mining import Miner
from haarvest._training.trainer import Lesson, Pupil, Step

_FAIR_TRY = 32  # Rounds.
_LOOK_ALIKE_SHARE = 1e-3
_LOOK_ALIKE_RANK = 0.9  # A look-alike has a window as good as this share of the objects' windows reach.


class Growth(Pupil):
    miner: Miner

    def __init__(self, lesson: Lesson, plan: Plan) -> None:
        plan = replace(plan, jitter=plan.jitter._replace(mirror=0.5 * lesson.mirror))
        self._decision = Decision().for_crowding(lesson.part.objects.crowding())
        self._lesson, self._layout, self._plan = lesson, lesson.layout, plan
        self._window = Window(*lesson.layout.cells, plan.signed, lesson.is_colour)
        cutter = Cutter(self._window, lesson.layout.object_box, lesson.rng, lesson.threads)
        self._supply = Supply(lesson, plan, cutter)
        self.objects, self.background = self._supply.objects, self._supply.background
        self._search = LearnerSearch(self._window, plan, self.objects, self.background, lesson.rng, lesson.threads)
        self._learners = Learners.blank(plan.rounds, plan.features)
        # A crop's edge would give its box away, so there is nothing to learn from crops.
        self._regression = Regression()
        if not lesson.part.objects.is_tight:
            self._regression = fit_regression(cutter, lesson.part.objects, plan.jitter, plan.regression_samples)
        self.rounds = 0
        self._doubts = list(plan.doubting_rounds)
        self._base = 0.0
        # What a reject threshold loses is best judged on objects that are not learned.
        self._unseen = self._supply.unseen(lesson.check.objects) if lesson.check and plan.first_share == 1 else None

    def learn(self) -> Iterator[Step]:
        share = self._plan.first_share if self._lesson.check else 1
        return self._boost(self._lesson.part, math.ceil(share * self._plan.rounds))

    def learn_more(self, everything: Callable[[], Part]) -> Iterator[Step]:
        return self._boost(everything(), self._plan.rounds) if self.rounds < self._plan.rounds else iter(())

    @property
    def is_best_effort(self) -> bool:
        return self._plan.rounds >= _FAIR_TRY

    def finder(self) -> Finder:
        return finder_of(scanner_of([self.cascade()], self._plan.levels_per_octave))

    def finished(self, calibration: Calibration) -> SoftCascade:
        cascade = self.cascade()
        return replace(cascade, decision=calibration.applied_to(cascade.decision))

    def cascade(self) -> SoftCascade:
        """The rounds so far."""
        return SoftCascade(
            self._window,
            self._layout.object_box,
            self._layout.min_size,
            self._learners.part(0, self.rounds),
            self._plan.dense_rounds,
            self._decision._replace(base=self._base),
            self._regression,
            self._plan.skips_odd_rows,
        )

    def _boost(self, part: Part, last_round: int) -> Iterator[Step]:
        plan = self._plan
        self.miner = self._supply.take_up(part)
        if self.rounds:
            self._doubts = [0]
        mining_rounds = {0} | {number - self.rounds for number in plan.mining_rounds()}
        samples = self.objects, self.background
        return boosting.adaboost(
            *samples, self._add_learner, last_round - self.rounds, self._mine, mining_rounds, plan.losses
        )

    def _add_learner(self, object_weights: Floats, background_weights: Floats) -> Step:
        found = self._search.find((object_weights, background_weights), self.rounds)
        everyone = [self.objects, self.background, *([self._unseen] if self._unseen else [])]
        for samples in everyone:
            samples.add(found.learner)
        objects, background, *unseen = (samples.tail() for samples in everyone)
        floor = found.learner.floors[0] = self._floor(background, *unseen or [objects])
        for samples in everyone:
            samples.reject_below(floor)
        self._learners.put(self.rounds, found.learner)
        if background.shares[-1]:
            self._base = max(floor, background.score_reached_by(self._plan.base_passing)) * _core.SCORE_UNIT
        self.rounds += 1
        rects = zip(cycle((1, -1)), (_core.CELL * found.learner.rects[..., 1:]).reshape(-1, 4).tolist())
        return Step(
            _error(objects, background), found.fitness, [(sign, x, y, w, h) for sign, (x, y, w, h) in rects if w]
        )

    def _floor(self, background: Tail, objects: Tail) -> int:
        plan, number = self._plan, self.rounds + 1
        wanted = background.score_reached_by(max(plan.passing[0] / number ** plan.passing[1], plan.fewest_passing))
        lost = plan.objects_lost * min(math.log(1 + number) / math.log(1 + plan.loss_rounds), 1)
        safe = objects.score_reached_by(1 - lost) - round(plan.margin / _core.SCORE_UNIT)
        return max(min(wanted, safe), NEVER_REJECTS)

    def _mine(self) -> None:
        if self._doubts and self._doubts[0] <= self.rounds:
            self._doubts = [number for number in self._doubts if number > self.rounds]
            self._doubt_labels()
        bare = replace(self.cascade(), min_size=self._layout.own_size, regression=Regression())
        self._supply.refill(scanner_of([bare], self._plan.levels_per_octave), bare.learners)
        self._search.samples_changed()

    def _doubt_labels(self) -> None:
        least = self.objects.tail().score_reached_by(_LOOK_ALIKE_RANK)
        # Objects among the negatives drag all real objects below their varied copies, so the search goes lower.
        learners = self._learners.part(0, self.rounds)
        floor = max(min(least, self.background.tail().score_reached_by(_LOOK_ALIKE_SHARE)), int(learners.floors[-1]))
        learners = learners._replace(floors=np.append(learners.floors[:-1], np.int16(floor)))
        decision = self._decision._replace(base=floor * _core.SCORE_UNIT)
        cascade = replace(self.cascade(), learners=learners, decision=decision, regression=Regression())
        find = finder_of(scanner_of([cascade], self._plan.levels_per_octave))
        self.miner.spare_look_alikes(find, least * _core.SCORE_UNIT, self._plan.doubted_pixels, self._lesson.threads)


def _error(objects: Tail, background: Tail) -> float:
    """At the best threshold, with both classes counting equally."""
    thresholds = objects.top - np.arange(0, len(objects.shares), 8)
    missed = 1 - objects.reaching(thresholds) / max(objects.shares[-1], 1e-9)
    return float((missed + background.reaching(thresholds)).min()) / 2
