"""Grows one class's cascade: boosting rounds, fresh samples between them, and a reject threshold after each."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import cycle

import numpy as np

from haarvest import _core
from haarvest.models.soft_cascade import NEVER_REJECTS, Learners, Regression, SoftCascade, Window, scanner_of
from haarvest.training import boosting
from haarvest.training.augment import Jitter, Objects
from haarvest.training.boosting import Floats
from haarvest.training.calibration import Calibration
from haarvest.training.evolve.plan import Plan
from haarvest.training.evolve.regression import fit_regression
from haarvest.training.evolve.samples import Tail, WindowSamples
from haarvest.training.evolve.search import LearnerSearch
from haarvest.training.fairness import Balance
from haarvest.training.lesson import Lesson, Pupil, Step
from haarvest.training.material import Part
from haarvest.training.mining import Miner
from haarvest.training.patches import Cutter, is_alike
from haarvest.training.trial import Finder, finder_of

_RIVAL_SHARE = 0.25
_CHOICE = 10  # Passing windows for each that mining keeps.
_LOOK_ALIKE_SHARE = 1e-3
_LOOK_ALIKE_RANK = 0.9  # A look-alike has a window as good as this share of the objects' windows reach.


class Growth(Pupil):
    miner: Miner

    def __init__(self, lesson: Lesson, plan: Plan) -> None:
        plan = replace(plan, jitter=plan.jitter._replace(mirror=0.5 * lesson.mirror))
        plan = replace(plan, decision=plan.decision.for_crowding(lesson.part.objects.crowding()))
        self._lesson, self._layout, self._plan = lesson, lesson.layout, plan
        self._rng, self._threads = rng, threads = lesson.rng, lesson.threads
        self._window = Window(*lesson.layout.cells, plan.signed, lesson.is_colour)
        self._cutter = Cutter(self._window, lesson.layout.object_box, rng, threads)
        frame = _core.Frame(*self._window)
        self._has_rivals = len(lesson.part.rivals) > 0
        self._is_oriented = plan.overturned > 0 and not is_alike(
            lesson.part.objects, Jitter(overturned=True), lesson.is_colour, rng, threads
        )
        rivals = [round(plan.background * _RIVAL_SHARE)] * (self._has_rivals + self._is_oriented)
        self.objects = WindowSamples(frame, [plan.objects // plan.parts] * plan.parts, threads)
        self.background = WindowSamples(frame, [plan.background // plan.parts] * plan.parts + rivals, threads)
        self._search = LearnerSearch(self._window, plan, self.objects, self.background, rng, threads)
        self._learners = Learners.blank(plan.rounds, plan.features)
        # A crop's edge would give its box away, so there is nothing to learn from crops.
        self._regression = Regression()
        if not lesson.part.objects.is_tight:
            self._regression = fit_regression(
                self._cutter, lesson.part.objects, plan.jitter, plan.regression_samples, plan.ridge
            )
        self._balance = Balance(lesson.odds, lesson.groups)
        self._minings = self.rounds = 0
        self._doubts = list(plan.doubting_rounds)
        self._base = 0.0
        # What a reject threshold loses is best judged on objects that are not learned.
        self._unseen: WindowSamples | None = None
        if lesson.check and plan.first_share == 1:
            self._unseen = WindowSamples(frame, [plan.objects // 8], threads)
            self._cut(lesson.check.objects, self._unseen, self._unseen.parts[0], 1)

    def learn(self) -> Iterator[Step]:
        share = self._plan.first_share if self._lesson.check else 1
        return self._boost(self._lesson.part, math.ceil(share * self._plan.rounds))

    def learn_more(self, everything: Callable[[], Part]) -> Iterator[Step]:
        return self._boost(everything(), self._plan.rounds) if self.rounds < self._plan.rounds else iter(())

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
            self._plan.decision._replace(base=self._base),
            self._regression,
        )

    def _boost(self, part: Part, last_round: int) -> Iterator[Step]:
        plan = self._plan
        self._part, self._stale_parts = part, plan.parts
        self.miner = Miner(part.scenes, self._lesson.class_id, self._layout, plan.near_iou)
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
        plan, learners = self._plan, self._learners.part(0, self.rounds)
        progress = min(1, math.log(1 + self.rounds) / math.log(100))
        budget = round(plan.first_budget * (plan.last_budget / plan.first_budget) ** progress)
        # Where many windows pass, a small scan already offers enough to choose from.
        passing = self.background.tail().shares[-1] if self.rounds else 1
        budget = min(budget, max(plan.first_budget, round(_CHOICE * plan.background / max(passing, 1e-9))))
        if self._doubts and self._doubts[0] <= self.rounds:
            self._doubts = [number for number in self._doubts if number > self.rounds]
            self._doubt_labels()
        if self.rounds:
            self._balance.update(self.objects.example, self.objects.scores)
        bare = replace(self.cascade(), min_size=self._layout.own_size, regression=Regression())
        scanner = scanner_of([bare], plan.levels_per_octave)
        for _ in range(plan.parts if self.rounds == 0 else 1):
            index = self._minings % plan.parts
            self._minings += 1
            if self._stale_parts or plan.parts > 1:
                self._stale_parts = max(0, self._stale_parts - 1)
                self._cut(self._part.objects, self.objects, self.objects.parts[index], 1 / plan.parts)
                if self._has_rivals:
                    self._cut(self._part.rivals, self.background, self.background.parts[plan.parts], 1e-3)
                if self._is_oriented:
                    self._cut(self._part.objects, self.background, self.background.parts[-1], plan.overturned, True)
            if self._window.colour and plan.jitter.greyed:
                self.miner.grey_some(plan.jitter.greyed, self._rng)
            elif plan.parts > 1 and progress > 0.7:
                self.miner.turn_backgrounds(self._rng)
            part = self.background.parts[index]
            windows = slice(self.background.parts[plan.parts - 1].stop)
            known = self.background.votes[windows], self.background.priors[windows]
            known = (
                (known[0][known[1] > 0], known[1][known[1] > 0])
                if self.rounds
                else (np.zeros(1, np.float32), np.ones(1, np.float32))
            )
            mined = self.miner.mine(scanner, budget, self.background.rows[part], self._rng, self._threads, known)
            self.background.adopt(part, mined.rows, mined.stands_for / plan.parts, learners)
        self._search.samples_changed()

    def _doubt_labels(self) -> None:
        least = self.objects.tail().score_reached_by(_LOOK_ALIKE_RANK)
        # Objects among the negatives drag all real objects below their varied copies, so the search goes lower.
        learners = self._learners.part(0, self.rounds)
        floor = max(min(least, self.background.tail().score_reached_by(_LOOK_ALIKE_SHARE)), int(learners.floors[-1]))
        learners = learners._replace(floors=np.append(learners.floors[:-1], np.int16(floor)))
        decision = self._plan.decision._replace(base=floor * _core.SCORE_UNIT)
        cascade = replace(self.cascade(), learners=learners, decision=decision, regression=Regression())
        find = finder_of(scanner_of([cascade], self._plan.levels_per_octave))
        self.miner.spare_look_alikes(find, least * _core.SCORE_UNIT, self._plan.doubted_pixels, self._threads)

    def _cut(
        self, objects: Objects, samples: WindowSamples, part: slice, share: float, overturned: bool = False
    ) -> None:
        """Fill a part of the samples with varied objects, each about as often as its odds say."""
        count, order = part.stop - part.start, self._rng.permutation(len(objects))
        totals = self._balance.odds[objects.example[order]].cumsum()
        chosen = order[np.searchsorted(totals, (np.arange(count) + self._rng.random()) * totals[-1] / count)]
        self._cutter.describe(objects, chosen, self._plan.jitter._replace(overturned=overturned), samples.rows[part])
        samples.example[part] = objects.example[chosen]
        samples.adopt(part, np.arange(count), share / count, self._learners.part(0, self.rounds))


def _error(objects: Tail, background: Tail) -> float:
    """At the best threshold, with both classes counting equally."""
    thresholds = objects.top - np.arange(0, len(objects.shares), 8)
    missed = 1 - objects.reaching(thresholds) / max(objects.shares[-1], 1e-9)
    return float((missed + background.reaching(thresholds)).min()) / 2
