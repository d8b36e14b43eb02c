"""The method `evolve-classic`: a genetic algorithm finds each weak detector, and discrete AdaBoost joins them.

It adds three things to the textbook: class means are weighted as the mistakes are; false alarms may be mined; and a
scan gives up on a window whose running vote is below that of nearly every object.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.postprocessing import Postprocessing
from haarvest._methods.haar.features import Features, in_pixels, outlines_of
from haarvest._methods.haar.model import LEVELS_PER_OCTAVE, HaarDetector, HaarEnsemble
from haarvest._methods.haar.sampler import GreyWindowSampler, Windows
from haarvest._methods.haar.species import HaarSpecies
from haarvest._training.algorithms.boosting import Floats
from haarvest._training.algorithms.discrete_adaboost import adaboost
from haarvest._training.algorithms.genetic import check_tournament, evolve
from haarvest._training.data.layout import WindowSpec
from haarvest._training.matching import Proposer, proposer_of
from haarvest._training.run import Run
from haarvest._training.trainer import DataSettings, Recipe, Step, Trainer, TrainingTask
from haarvest._util.settings import flag, real, setting, whole

_FEWEST_POSITIVES, _MOST_POSITIVES = 1000, 6000  # More copies cover more variation, and slow every round.
_ROUNDS, _ROUNDS_TO_SOLVE = 400, 2000  # With mining, the rounds bound the scan time. Without, boosting runs to the end.
_MINING_TEMPERATURE = 4096  # This is so high that every false alarm has the same chance.
_MININGS = 6  # Each mining removes more false alarms, and costs a scan.
_MINED_SHARE = 0.2  # Each mining adds this share of `random_negatives`.
_ROUNDS_TO_MINING = 40
_FIRST_BUDGET, _MINING_BUDGET = 3_000_000, 30_000_000  # Scanning more windows finds rarer false alarms.
# The final threshold rises until this share of the negatives passes, as long as that share of the positives does.
_PASSED_BACKGROUND, _PASSED_OBJECTS = 0.1, 0.75
_PROBES, _PROBES_LOST = 2000, 0.002  # Reject thresholds lose this share of so many fresh positives, for a faster scan.


@dataclass(frozen=True)
class Settings(DataSettings):
    window: float | None = setting(real(12, 48))
    rounds: int | None = setting(whole(1, 10_000))
    features: int = setting(whole(1, 100), 4)
    population: int = setting(whole(2, 100_000), 50)
    generations: int = setting(whole(0, 10_000), 30)
    tournament: int = setting(whole(1, 1000), 3)
    positive_count: int | None = setting(whole(1, 100_000))
    random_negatives: int = setting(whole(1, 100_000), 9000)
    mining: bool | None = setting(flag)

    def __post_init__(self) -> None:
        check_tournament(self.tournament, self.population)


def recipe(run: Run, settings: Settings) -> Recipe:
    spec, rounds = WindowSpec(24, cell=2, margin=1), settings.rounds or _ROUNDS
    return Recipe(spec, rounds, lambda task: HaarTrainer(task, settings), HaarDetector.of)


class _WeakDetector(NamedTuple):
    features: Features
    threshold: np.float32
    """An output of at least this means an object."""
    fitness: list[float]

    def answers(self, bank: _core.WindowBank) -> NDArray[np.bool_]:
        return bank.outputs(self.features) >= self.threshold


class HaarTrainer(Trainer):
    """Boosts one class's evolved weak detectors by discrete AdaBoost."""

    def __init__(self, task: TrainingTask, settings: Settings) -> None:
        self._task, self._settings = task, settings
        self._sampler = GreyWindowSampler(task, task.layout, staged=False)
        self.miner = self._sampler.miner
        # Crops alone are the textbook's fixed training set; whole images have false alarms to give.
        has_full_images = any(image.example >= 0 for image in task.train.images)
        self._minings = _MININGS * (has_full_images if settings.mining is None else settings.mining)
        self._rounds = settings.rounds or (_ROUNDS if self._minings else _ROUNDS_TO_SOLVE)
        self._final_threshold = 0.0
        """A window needs this vote. It is 0, unless that passes much of the training set's background."""
        self._detectors: list[tuple[_WeakDetector, float, float]] = []
        """Each comes with its weight alpha and its reject threshold."""

    def fit(self) -> Iterator[Step]:
        settings, sampler = self._settings, self._sampler
        count = settings.positive_count or min(max(len(self._task.train.positives), _FEWEST_POSITIVES), _MOST_POSITIVES)
        windows, probes = sampler.positives(count), _core.WindowBank(sampler.positives(_PROBES), False)
        probe_votes = np.zeros(_PROBES, np.float32)
        more, _ = sampler.negatives(self.model(), settings.random_negatives, _FIRST_BUDGET)
        for mining in range(self._minings + 1):
            windows = np.concatenate([windows, more])
            if len(windows) == count:
                return
            is_last = mining == self._minings
            for weak, alpha, error in self._boost(windows, count, self._rounds if is_last else _ROUNDS_TO_MINING):
                probe_votes += np.where(weak.answers(probes), alpha, -alpha)
                reject_threshold = min(float(np.quantile(probe_votes, _PROBES_LOST)), 0) - alpha / 2
                self._detectors.append((weak, alpha, reject_threshold))
                yield Step(error, weak.fitness, outlines_of(weak.features))
            if is_last or len(self._detectors) == self._rounds:
                return
            more = self._mine(mining)

    def proposer(self) -> Proposer:
        return proposer_of(_core.haar_scanner([self.model()], LEVELS_PER_OCTAVE, False))

    def header(self) -> dict[str, Any]:
        return {"levels_per_octave": LEVELS_PER_OCTAVE}

    def model(self) -> HaarEnsemble:
        layout = self._task.layout
        features = np.array([weak.features for weak, *_ in self._detectors], np.int16)
        numbers = np.array(
            [(weak.threshold, -alpha, alpha, reject_threshold) for weak, alpha, reject_threshold in self._detectors],
            np.float32,
        )
        features, numbers = features.reshape(-1, self._settings.features, 7), numbers.reshape(-1, 4)
        numbers[-1:, 3] = self._final_threshold
        return HaarEnsemble(
            layout.size,
            features,
            numbers,
            object_box=layout.object_box,
            min_size=layout.min_size,
            postprocessing=Postprocessing().with_base_score(self._final_threshold),
        )

    def _mine(self, number: int) -> Windows:
        sampler, wanted = self._sampler, int(_MINED_SHARE * self._settings.random_negatives) + 1
        if number == _MININGS // 2:
            sampler.exclude_unlabelled(self.proposer())
        ensemble = self.model()
        ensemble.numbers[-1:, 3] = 0
        return sampler.negatives(ensemble, wanted, _MINING_BUDGET, _MINING_TEMPERATURE)[0]

    def _boost(self, windows: Windows, positives: int, rounds: int) -> Iterator[tuple[_WeakDetector, float, float]]:
        """Go on until these windows, of which the objects come first, are solved."""
        bank, is_object = _core.WindowBank(windows, False), np.arange(len(windows)) < positives
        votes = np.zeros(len(windows), np.float32)
        for weak, alpha, _ in self._detectors:
            votes += np.where(weak.answers(bank), np.float32(alpha), np.float32(-alpha))
        if ((votes >= 0) == is_object).all():
            return

        def learn(weights: Floats) -> tuple[_WeakDetector, NDArray[np.bool_]]:
            weak = self._evolve(_core.Midpoints(bank, np.where(is_object, weights, -weights)))
            return weak, weak.answers(bank)

        for boosted in adaboost(learn, is_object, min(rounds, self._rounds - len(self._detectors)), votes):
            kept = np.quantile(boosted.votes[:positives], 1 - _PASSED_OBJECTS)
            self._final_threshold = max(
                0.0, float(min(kept, np.quantile(boosted.votes[positives:], 1 - _PASSED_BACKGROUND)))
            )
            yield boosted.learner, boosted.alpha, boosted.error
            if boosted.error == 0:
                return

    def _evolve(self, midpoints: _core.Midpoints) -> _WeakDetector:
        settings, size, threads = self._settings, self._task.layout.size, self._task.threads
        evolution = evolve(
            lambda population: 1 - midpoints.evaluate(in_pixels(population, size), threads)["error"],
            HaarSpecies(settings.features),
            self._task.rng,
            settings.population,
            settings.generations,
            settings.tournament,
            perfect=1.0,
        )
        features = in_pixels(evolution.population[0], size)
        fit = midpoints.evaluate(features[None], 1)[0]
        features[:, 6] *= int(fit["polarity"])
        return _WeakDetector(features, np.float32(fit["polarity"] * fit["threshold"]), evolution.history)
