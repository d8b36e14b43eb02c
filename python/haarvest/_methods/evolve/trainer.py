"""Trains the default method: boosting rounds, fresh samples between them, and a reject threshold after each."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from statistics import median_high
from typing import Any

import numpy as np

from haarvest import _core
from haarvest._detection.channels import Window
from haarvest._detection.postprocessing import Postprocessing
from haarvest._methods.evolve.hyperparameters import Hyperparameters, hyperparameters_for
from haarvest._methods.evolve.model import EvolvedDetector
from haarvest._methods.evolve.proposing import FEW_SHOT_EFFORTS, LARGEST_SIDE, ROUNDS, for_proposing
from haarvest._methods.evolve.regression import fit_regression
from haarvest._methods.evolve.sampler import WindowSampler
from haarvest._methods.evolve.samples import ScoreTail
from haarvest._methods.evolve.search import LearnerSearch
from haarvest._methods.evolve.soft_cascade import NEVER_REJECTS, BoxRegression, SoftCascade, WeakLearners, scanner_of
from haarvest._training.algorithms import boosting
from haarvest._training.algorithms.boosting import Floats
from haarvest._training.algorithms.genetic import check_tournament
from haarvest._training.data.features import FeatureExtractor
from haarvest._training.data.layout import WindowSpec, data_scale_of
from haarvest._training.data.splits import Split
from haarvest._training.matching import Proposer, proposer_of, scanned_pixels
from haarvest._training.run import Run
from haarvest._training.trainer import DataSettings, Recipe, Step, Trainer, TrainingTask
from haarvest._util.settings import flag, real, setting, whole

_FULL_EFFORT_ROUNDS = 32  # With fewer rounds, a poor result is not blamed on the data.
# The search for unlabelled objects looks at windows that score as well as this share of the negatives, and in images
# with a window that scores as well as this share of the positives. Larger shares find more, and take longer.
_UNLABELLED_SHARE, _UNLABELLED_RANK = 1e-3, 0.9
_ROUNDS_FACTOR = {"quick": 0.25, "normal": 1, "high": 3}
_HYPERPARAMETER_SETTINGS = ("population", "generations", "tournament")


@dataclass(frozen=True)
class Settings(DataSettings):
    window: float | None = setting(real(12, 72))
    rounds: int | None = setting(whole(1, 10_000))
    population: int | None = setting(whole(2, 100_000))
    generations: int | None = setting(whole(0, 10_000))
    tournament: int | None = setting(whole(1, 1000))
    colour: bool | None = setting(flag)
    coarse: bool | None = setting(flag)

    def __post_init__(self) -> None:
        check_tournament(self.tournament or 1, self.population or hyperparameters_for(0).population)


def recipe(run: Run, settings: Settings) -> Recipe:
    """Derive the hyperparameters from the amount of data, and let the settings override them."""
    images = Counter(class_id for one in run.dataset.examples for class_id in set(one.class_id[~one.ignore].tolist()))
    data_scale = data_scale_of(median_high(images.values()))
    given = {name: getattr(settings, name) for name in _HYPERPARAMETER_SETTINGS if getattr(settings, name) is not None}
    usual = hyperparameters_for(data_scale).coarser() if settings.coarse else hyperparameters_for(data_scale)
    effort = settings.effort or "normal"
    rounds = settings.rounds or round(usual.rounds * _ROUNDS_FACTOR[effort])
    # Longer training needs more samples, or it overfits them. It also needs lower reject thresholds.
    growth = min(max(rounds / usual.rounds, 1), 4 - 3 * data_scale)

    def make_trainer(task: TrainingTask) -> SoftCascadeTrainer:
        params = usual.for_objects(len(task.train.positives))
        params = replace(
            params,
            rounds=rounds,
            augmentation=params.augmentation._replace(mirror=0.5 * task.mirror),
            positives=round(growth * params.positives),
            negatives=round(growth * params.negatives),
            positives_lost=params.positives_lost / growth,
            cost_aware_effort=1 if settings.population else params.cost_aware_effort,
            **given,
        )
        return SoftCascadeTrainer(task, params)

    def make_proposer(task: TrainingTask) -> SoftCascadeTrainer:
        images = task.train.images
        pixels = np.mean([scanned_pixels(image, task.layout) for image in images])
        objects = np.mean([len(image.objects(task.class_id)) for image in images])
        params = for_proposing(usual, proposer_effort, proposer_rounds, float(pixels), float(objects))
        augmentation = params.augmentation._replace(mirror=0.5 * task.mirror)
        return SoftCascadeTrainer(task, replace(params, augmentation=augmentation, **given))

    spec = WindowSpec(usual.side, _core.CELL, margin=2, cover=0.94)
    alone = Recipe(spec, rounds, make_trainer, EvolvedDetector.of, settings.colour)
    proposer_effort = FEW_SHOT_EFFORTS[effort] if run.is_few_shot else effort
    proposer_rounds = settings.rounds or round(ROUNDS[proposer_effort] * (1 + 2 * data_scale))
    return alone._replace(
        proposing=alone._replace(
            spec=spec._replace(side=LARGEST_SIDE), steps=proposer_rounds, make_trainer=make_proposer
        )
    )


class SoftCascadeTrainer(Trainer):
    """Grows one class's soft cascade by Real AdaBoost, with an evolved weak learner in each round."""

    def __init__(self, task: TrainingTask, params: Hyperparameters) -> None:
        self._postprocessing = Postprocessing().for_crowding(task.train.positives.crowding())
        self._task, self._layout, self._params = task, task.layout, params
        self._window = Window(*task.layout.cells, params.signed, task.is_colour)
        extractor = FeatureExtractor(self._window, task.layout.object_box, task.rng, task.threads)
        self._sampler = WindowSampler(task, params, extractor)
        self.positives, self.negatives = self._sampler.positives, self._sampler.negatives
        self._search = LearnerSearch(self._window, params, self.positives, self.negatives, task.rng, task.threads)
        self._learners = WeakLearners.blank(params.rounds, params.features)
        # A crop's edge would give its box away, so box regression learns nothing from crops.
        self._regression = BoxRegression()
        if not task.train.positives.is_tight:
            self._regression = fit_regression(
                extractor, task.train.positives, params.augmentation, params.regression_samples
            )
        self.rounds = 0
        self._label_checks = list(params.label_check_rounds)
        self._margin_base = 0.0
        # What a reject threshold loses is best judged on objects that are not learned.
        self._held_out = (
            self._sampler.validation_samples(task.validation.positives)
            if task.validation and params.first_share == 1
            else None
        )

    def fit(self) -> Iterator[Step]:
        share = self._params.first_share if self._task.validation else 1
        return self._boost(self._task.train, math.ceil(share * self._params.rounds))

    def refit(self, everything: Callable[[], Split]) -> Iterator[Step]:
        return self._boost(everything(), self._params.rounds) if self.rounds < self._params.rounds else iter(())

    @property
    def is_best_effort(self) -> bool:
        return self._params.rounds >= _FULL_EFFORT_ROUNDS

    def proposer(self) -> Proposer:
        return proposer_of(scanner_of([self.model()], self._params.levels_per_octave))

    def header(self) -> dict[str, Any]:
        return {"levels_per_octave": self._params.levels_per_octave}

    def model(self) -> SoftCascade:
        return SoftCascade(
            self._window,
            self._learners.part(0, self.rounds),
            self._params.dense_rounds,
            self._regression,
            self._params.skips_odd_rows,
            object_box=self._layout.object_box,
            min_size=self._layout.min_size,
            postprocessing=self._postprocessing.with_base_score(self._margin_base),
        )

    def _boost(self, split: Split, last_round: int) -> Iterator[Step]:
        params = self._params
        self.miner = self._sampler.use_split(split)
        if self.rounds:
            self._label_checks = [0]
        mining_rounds = {0} | {number - self.rounds for number in params.mining_rounds()}
        samples = self.positives, self.negatives
        return boosting.adaboost(
            *samples, self._add_learner, last_round - self.rounds, self._mine, mining_rounds, params.losses
        )

    def _add_learner(self, positive_weights: Floats, negative_weights: Floats) -> Step:
        found = self._search.find((positive_weights, negative_weights), self.rounds)
        sample_sets = [self.positives, self.negatives, *([self._held_out] if self._held_out else [])]
        for samples in sample_sets:
            samples.add(found.learner)
        positives, negatives, *held_out = (samples.tail() for samples in sample_sets)
        reject_threshold = self._reject_threshold(negatives, *held_out or [positives])
        found.learner.reject_thresholds[0] = reject_threshold
        for samples in sample_sets:
            samples.reject_below(reject_threshold)
        self._learners.put(self.rounds, found.learner)
        if negatives.shares[-1]:
            self._margin_base = (
                max(reject_threshold, negatives.score_reached_by(self._params.base_passing)) * _core.SCORE_UNIT
            )
        self.rounds += 1
        rects = zip(cycle((1, -1)), (_core.CELL * found.learner.rects[..., 1:]).reshape(-1, 4).tolist())
        return Step(
            _error(positives, negatives), found.fitness, [(sign, x, y, w, h) for sign, (x, y, w, h) in rects if w]
        )

    def _reject_threshold(self, negatives: ScoreTail, positives: ScoreTail) -> int:
        """Reject as many negatives as planned, unless that would lose too many positives."""
        params, number = self._params, self.rounds + 1
        wanted = negatives.score_reached_by(max(params.passing[0] / number ** params.passing[1], params.fewest_passing))
        lost = params.positives_lost * min(math.log(1 + number) / math.log(1 + params.loss_rounds), 1)
        safe = positives.score_reached_by(1 - lost) - round(params.margin / _core.SCORE_UNIT)
        return max(min(wanted, safe), NEVER_REJECTS)

    def _mine(self) -> None:
        if self._label_checks and self._label_checks[0] <= self.rounds:
            self._label_checks = [number for number in self._label_checks if number > self.rounds]
            self._check_labels()
        bare = replace(self.model(), min_size=self._layout.own_size, regression=BoxRegression())
        self._sampler.refill(scanner_of([bare], self._params.levels_per_octave), bare.learners)
        self._search.samples_changed()

    def _check_labels(self) -> None:
        """Keep what seem to be unlabelled objects out of the negatives."""
        least = self.positives.tail().score_reached_by(_UNLABELLED_RANK)
        # Objects among the negatives drag all real objects below their augmented copies, so the search goes lower.
        learners = self._learners.part(0, self.rounds)
        lowered = min(least, self.negatives.tail().score_reached_by(_UNLABELLED_SHARE))
        last = max(lowered, int(learners.reject_thresholds[-1]))
        learners = learners._replace(reject_thresholds=np.append(learners.reject_thresholds[:-1], np.int16(last)))
        postprocessing = self._postprocessing.with_base_score(last * _core.SCORE_UNIT)
        cascade = replace(self.model(), learners=learners, postprocessing=postprocessing, regression=BoxRegression())
        propose = proposer_of(scanner_of([cascade], self._params.levels_per_octave))
        pixels = self._params.label_check_pixels
        self.miner.exclude_unlabelled(propose, least * _core.SCORE_UNIT, pixels, self._task.threads)


def _error(positives: ScoreTail, negatives: ScoreTail) -> float:
    """Return the error at the best threshold, with both classes counting equally."""
    thresholds = positives.top - np.arange(0, len(positives.shares), 8)
    missed = 1 - positives.reaching(thresholds) / max(positives.shares[-1], 1e-9)
    return float((missed + negatives.reaching(thresholds)).min()) / 2
