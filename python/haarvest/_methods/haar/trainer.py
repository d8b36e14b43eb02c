"""The method `evolve-classic`: a genetic algorithm finds each weak detector, and discrete AdaBoost joins them.

It adds three things to the textbook: class means are weighted as the mistakes are; false alarms may be mined; and a
scan gives up on a window whose running vote is below that of nearly every object.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.scanning import Decision
from haarvest._methods.haar.features import Features, in_pixels, outlines_of
from haarvest._methods.haar.model import LEVELS_PER_OCTAVE, Vote, VoteDetector
from haarvest._methods.haar.sampler import GreyWindows, Windows
from haarvest._methods.haar.species import HaarSpecies
from haarvest._training.algorithms.boosting import Floats
from haarvest._training.algorithms.discrete_adaboost import adaboost
from haarvest._training.algorithms.genetic import check_tournament, evolve
from haarvest._training.data.layout import Framing
from haarvest._training.driver import teach
from haarvest._training.matching import Finder, finder_of
from haarvest._training.run import Run
from haarvest._training.trainer import DataSettings, Lesson, Pupil, Step
from haarvest._util.settings import flag, real, setting, whole

_FEWEST_POSITIVES, _MOST_POSITIVES = 1000, 6000
_ROUNDS, _ROUNDS_TO_SOLVE = 400, 2000  # With mining, and without.
_MININGS = 6
_MINED_SHARE = 0.2  # Of `random_negatives`, each time.
_ROUNDS_TO_MINING = 40
_FIRST_BUDGET, _MINING_BUDGET = 3_000_000, 30_000_000  # Windows to scan.
_PASSED_OBJECTS, _PASSED_BACKGROUND = 0.75, 0.1
_PROBES, _PROBES_LOST = 2000, 0.002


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


def train(run: Run, settings: Settings) -> VoteDetector:
    framing = Framing(24, cell=2, margin=1)
    rounds = settings.rounds or _ROUNDS
    header, taught = teach(run, settings, framing, lambda lesson: _Voters(lesson, settings), rounds)
    votes = [one.pupil.vote() for one in taught]
    votes = [
        replace(vote, decision=one.calibration.applied_to(vote.decision))
        for vote, one in zip(votes, taught, strict=True)
    ]
    return VoteDetector.of(header | {"levels_per_octave": LEVELS_PER_OCTAVE}, votes, [one.mean for one in taught])


class _Weak(NamedTuple):
    features: Features
    threshold: np.float32
    """An output of at least this means an object."""
    fitness: list[float]

    def answers(self, bank: _core.WindowBank) -> NDArray[np.bool_]:
        return bank.outputs(self.features) >= self.threshold


class _Voters(Pupil):
    def __init__(self, lesson: Lesson, settings: Settings) -> None:
        self._lesson, self._settings = lesson, settings
        self._source = GreyWindows(lesson, lesson.layout, staged=False)
        self.miner = self._source.miner
        # Crops alone are the textbook's fixed training set; whole pictures have false alarms to give.
        has_pictures = any(scene.example >= 0 for scene in lesson.part.scenes)
        self._minings = _MININGS * (has_pictures if settings.mining is None else settings.mining)
        self._rounds = settings.rounds or (_ROUNDS if self._minings else _ROUNDS_TO_SOLVE)
        self._majority = 0.0
        """The vote that a window needs: 0, unless that passes much of the training set's background."""
        self._detectors: list[tuple[_Weak, float, float]] = []
        """Each with its say, and its floor."""

    def learn(self) -> Iterator[Step]:
        settings, source = self._settings, self._source
        count = settings.positive_count or min(max(len(self._lesson.part.objects), _FEWEST_POSITIVES), _MOST_POSITIVES)
        windows, probes = source.objects(count), _core.WindowBank(source.objects(_PROBES), False)
        probe_votes = np.zeros(_PROBES, np.float32)
        more, _ = source.background(self.vote(), settings.random_negatives, _FIRST_BUDGET)
        for mining in range(self._minings + 1):
            windows = np.concatenate([windows, more])
            if len(windows) == count:
                return
            is_last = mining == self._minings
            for weak, alpha, error in self._boost(windows, count, self._rounds if is_last else _ROUNDS_TO_MINING):
                probe_votes += np.where(weak.answers(probes), alpha, -alpha)
                floor = min(float(np.quantile(probe_votes, _PROBES_LOST)), 0) - alpha / 2
                self._detectors.append((weak, alpha, floor))
                yield Step(error, weak.fitness, outlines_of(weak.features))
            if is_last or len(self._detectors) == self._rounds:
                return
            more = self._mine(mining)

    def finder(self) -> Finder:
        return finder_of(_core.vote_scanner([self.vote()], LEVELS_PER_OCTAVE, False))

    def vote(self) -> Vote:
        layout = self._lesson.layout
        features = np.array([weak.features for weak, *_ in self._detectors], np.int16)
        numbers = np.array([(weak.threshold, -say, say, floor) for weak, say, floor in self._detectors], np.float32)
        features, numbers = features.reshape(-1, self._settings.features, 7), numbers.reshape(-1, 4)
        numbers[-1:, 3] = self._majority
        return Vote(layout.size, layout.object_box, layout.min_size, features, numbers, Decision(self._majority))

    def _mine(self, number: int) -> Windows:
        source, wanted = self._source, int(_MINED_SHARE * self._settings.random_negatives) + 1
        if number == _MININGS // 2:
            source.spare_look_alikes(self.finder())
        # Mining favours high scores. With votes this faint, every false alarm has the same chance.
        vote = self.vote()
        vote.numbers[:, 1:] /= 4096
        vote.numbers[-1:, 3] = 0
        return source.background(vote, wanted, _MINING_BUDGET)[0]

    def _boost(self, windows: Windows, objects: int, rounds: int) -> Iterator[tuple[_Weak, float, float]]:
        """Go on until these windows, of which the objects come first, are solved."""
        bank, is_object = _core.WindowBank(windows, False), np.arange(len(windows)) < objects
        votes = np.zeros(len(windows), np.float32)
        for weak, alpha, _ in self._detectors:
            votes += np.where(weak.answers(bank), np.float32(alpha), np.float32(-alpha))
        if ((votes >= 0) == is_object).all():
            return

        def learn(weights: Floats) -> tuple[_Weak, NDArray[np.bool_]]:
            weak = self._evolve(_core.Midpoints(bank, np.where(is_object, weights, -weights)))
            return weak, weak.answers(bank)

        for boosted in adaboost(learn, is_object, min(rounds, self._rounds - len(self._detectors)), votes):
            kept = np.quantile(boosted.votes[:objects], 1 - _PASSED_OBJECTS)
            self._majority = max(0.0, float(min(kept, np.quantile(boosted.votes[objects:], 1 - _PASSED_BACKGROUND))))
            yield boosted.learner, boosted.alpha, boosted.error
            if boosted.error == 0:
                return

    def _evolve(self, midpoints: _core.Midpoints) -> _Weak:
        settings, size, threads = self._settings, self._lesson.layout.size, self._lesson.threads
        evolution = evolve(
            lambda population: 1 - midpoints.judge(in_pixels(population, size), threads)[:, 0],
            HaarSpecies(settings.features),
            self._lesson.rng,
            settings.population,
            settings.generations,
            settings.tournament,
            perfect=1.0,
        )
        features = in_pixels(evolution.population[0], size)
        _, threshold, side = midpoints.judge(features[None], 1)[0]
        features[:, 6] *= int(side)
        return _Weak(features, np.float32(side * threshold), evolution.history)
