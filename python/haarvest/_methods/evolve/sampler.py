"""Supplies boosting with windows: augmented positives, objects of other classes, and mined negatives."""

import math

import numpy as np

from haarvest import _core
from haarvest._methods.evolve.hyperparameters import Hyperparameters
from haarvest._methods.evolve.samples import WindowSamples
from haarvest._methods.evolve.soft_cascade import WeakLearners
from haarvest._training.data.augmentation import Augmentation, Positives, systematic_resample
from haarvest._training.data.balancing import GroupBalancer
from haarvest._training.data.features import FeatureExtractor, is_invariant_to
from haarvest._training.data.splits import Split
from haarvest._training.mining import EarlierSample, NegativeMiner
from haarvest._training.trainer import TrainingTask

_OTHER_CLASS_SAMPLES = 0.25  # Other classes get this many samples for each mined negative.
# They count as this share of all windows. More tells classes apart better, and background worse.
_OTHER_CLASS_SHARE = 1e-3
_OVERSAMPLING = 10  # Mining scans until about this many windows pass for each that it keeps.
_FULL_BUDGET_ROUND = 100


class WindowSampler:
    def __init__(self, task: TrainingTask, params: Hyperparameters, extractor: FeatureExtractor) -> None:
        self._task, self._params, self._extractor, self._rng = task, params, extractor, task.rng
        self._has_other_classes = len(task.train.other_classes) > 0
        self._is_oriented = params.rot90 > 0 and not is_invariant_to(
            task.train.positives, Augmentation(rot90=True), task.is_colour, task.rng, task.threads
        )
        self._kernels = _core.ChannelWindow(*extractor.window)
        other_classes = [round(params.negatives * _OTHER_CLASS_SAMPLES)] * (self._has_other_classes + self._is_oriented)
        self.positives = WindowSamples(self._kernels, [params.positives // params.parts] * params.parts, task.threads)
        self.negatives = WindowSamples(
            self._kernels, [params.negatives // params.parts] * params.parts + other_classes, task.threads
        )
        self._balance = GroupBalancer(task.sample_weight, task.groups)
        self._minings = 0

    def validation_samples(self, positives: Positives) -> WindowSamples:
        """Return positives whose scores are followed, but which are not learned."""
        samples = WindowSamples(self._kernels, [self._params.positives // 8], self._task.threads)
        self._fill(positives, samples, 0, 1, WeakLearners.blank(0, self._params.features))
        return samples

    def use_split(self, split: Split) -> NegativeMiner:
        """Use these images from the next refill on."""
        self._split, self._is_new = split, True
        self._miner = NegativeMiner(split.images, self._task.class_id, self._task.layout, self._params.near_iou)
        return self._miner

    def refill(self, scanner: _core.Scanner, learners: WeakLearners) -> None:
        """Replace one part of the samples, or at first all of them. The scanner runs these learners."""
        params, rounds = self._params, len(learners.reject_thresholds)
        progress = min(1, math.log(1 + rounds) / math.log(_FULL_BUDGET_ROUND))
        budget = round(params.first_budget * (params.last_budget / params.first_budget) ** progress)
        if rounds:
            # Where many windows pass, a small scan already offers enough to choose from.
            enough = round(_OVERSAMPLING * params.negatives / max(self.negatives.tail().shares[-1], 1e-9))
            budget = min(budget, max(params.first_budget, enough))
            self._balance.update(self.positives.example, self.positives.raw_scores)
        for _ in range(1 if rounds else params.parts):
            index = self._minings % params.parts
            self._minings += 1
            if self._is_new or params.parts > 1:
                self._is_new = False
                self._fill_all(index, learners)
            if self._extractor.window.colour:
                self._miner.desaturate_some(params.augmentation.greyscale, self._rng)
            elif params.parts > 1 and progress > 0.7:
                self._miner.rotate_backgrounds(self._rng)
            part = self.negatives.parts[index]
            out, known = self.negatives.rows[part], self._earlier_sample(rounds)
            mined = self._miner.mine(scanner, budget, out, self._rng, self._task.threads, known)
            self.negatives.adopt(part, mined.rows, mined.importance_weight / params.parts, learners)

    def _earlier_sample(self, rounds: int) -> EarlierSample:
        if not rounds:
            return np.zeros(1, np.float32), np.ones(1, np.float32)
        mined = np.flatnonzero(self.negatives.initial_weights[: self.negatives.parts[self._params.parts - 1].stop])
        return self.negatives.scores[mined], self.negatives.initial_weights[mined]

    def _fill_all(self, index: int, learners: WeakLearners) -> None:
        self._fill(self._split.positives, self.positives, index, 1 / self._params.parts, learners)
        if self._has_other_classes:
            self._fill(self._split.other_classes, self.negatives, self._params.parts, _OTHER_CLASS_SHARE, learners)
        if self._is_oriented:
            self._fill(self._split.positives, self.negatives, -1, self._params.rot90, learners, rot90=True)

    def _fill(
        self,
        positives: Positives,
        samples: WindowSamples,
        index: int,
        share: float,
        learners: WeakLearners,
        rot90: bool = False,
    ) -> None:
        """Fill a part of the samples with augmented objects, each about as often as its weight says."""
        part = samples.parts[index]
        count, order = part.stop - part.start, self._rng.permutation(len(positives))
        chosen = order[
            systematic_resample(self._balance.sample_weight[positives.example[order]], count, self._rng.random())
        ]
        self._extractor.extract(positives, chosen, self._params.augmentation._replace(rot90=rot90), samples.rows[part])
        samples.example[part] = positives.example[chosen]
        samples.adopt(part, np.arange(count), share / count, learners)
