"""Finds one round's weak learner: it is evolved on a small weighted draw of the samples, then fitted on all of them."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.channels import Window
from haarvest._methods.evolve.hyperparameters import Hyperparameters
from haarvest._methods.evolve.samples import WindowSamples
from haarvest._methods.evolve.soft_cascade import WeakLearners
from haarvest._methods.evolve.species import LearnerSpecies, Rects
from haarvest._training.algorithms import boosting, genetic
from haarvest._training.algorithms.boosting import Floats
from haarvest._training.data.features import new_bank


class SearchResult(NamedTuple):
    learner: WeakLearners
    fitness: list[float]
    """This is the best of each generation."""


class LearnerSearch:
    def __init__(
        self,
        window: Window,
        params: Hyperparameters,
        positives: WindowSamples,
        negatives: WindowSamples,
        rng: Generator,
        threads: int,
    ) -> None:
        self._kernels, self._params, self._rng, self._threads = _core.ChannelWindow(*window), params, rng, threads
        self._samples = (positives, negatives)
        self._species = LearnerSpecies(window, params.features, params.shortest_side, rng)
        self._drawn = new_bank(self._kernels, 2 * params.drawn)
        self._rounds_until_draw = 0

    def samples_changed(self) -> None:
        self._rounds_until_draw = 0

    def find(self, weights: tuple[Floats, Floats], number: int) -> SearchResult:
        params = self._params
        is_cost_aware = number < params.cost_aware_rounds
        if self._rounds_until_draw == 0:
            for side, (samples, own) in enumerate(zip(self._samples, weights, strict=True)):
                samples.draw(own, params.drawn, self._drawn, side * params.drawn, self._rng.random())
            self._rounds_until_draw = 1 if is_cost_aware else params.redraw
        self._rounds_until_draw -= 1

        def fitness(population: Rects) -> NDArray[np.floating]:
            return self._measure(population)[0] / _cost(population, is_cost_aware)

        population = params.population * (params.cost_aware_effort if is_cost_aware else 1)
        evolution = genetic.evolve(fitness, self._species, self._rng, population, params.generations, params.tournament)
        fittest = evolution.population[: params.finalists]
        finalists = WeakLearners.blank(len(fittest), params.features)
        finalists.rects[:], finalists.binnings[:] = fittest.reshape(finalists.rects.shape), self._measure(fittest)[1]
        positives, negatives = (
            samples.histograms(finalists, own) for samples, own in zip(self._samples, weights, strict=True)
        )
        gains = 1 - boosting.loss_factor(positives, negatives)
        best = int(np.argmax(gains / _cost(fittest, is_cost_aware)))
        votes = params.shrinkage * boosting.bin_scores(positives[best], negatives[best], params.smoothing)
        finalists.tables[best] = np.rint(votes / _core.SCORE_UNIT).clip(-127, 127)
        return SearchResult(finalists.part(best, best + 1), evolution.history)

    def _measure(self, population: Rects) -> tuple[NDArray[np.float32], NDArray[np.int16]]:
        rects = population.reshape(len(population), -1, 2, 5)
        return self._kernels.fitness(self._drawn, self._params.drawn, rects, self._params.spread, self._threads)


def _cost(population: Rects, is_cost_aware: bool) -> NDArray[np.floating] | float:
    """Return the divisor of the fitness.

    Scan time grows with the rectangles, and their root is the trade that measured best.
    """
    return np.sqrt(np.count_nonzero(population[..., 3], axis=1) + 1) if is_cost_aware else 1.0
