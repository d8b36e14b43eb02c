"""One round's weak learner: evolved on a small weighted draw of the samples, then fitted on all of them."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._methods.evolve.hyperparameters import Plan
from haarvest._methods.evolve.samples import WindowSamples
from haarvest._methods.evolve.soft_cascade import Learners, Window
from haarvest._methods.evolve.species import HaarSpecies, Rects
from haarvest._training.algorithms import boosting, genetic
from haarvest._training.algorithms.boosting import Floats
from haarvest._training.data.features import new_bank


class Found(NamedTuple):
    learner: Learners
    fitness: list[float]
    """The best of each generation."""


class LearnerSearch:
    def __init__(
        self,
        window: Window,
        plan: Plan,
        objects: WindowSamples,
        background: WindowSamples,
        rng: Generator,
        threads: int,
    ) -> None:
        self._frame, self._plan, self._rng, self._threads = _core.Frame(*window), plan, rng, threads
        self._samples = (objects, background)
        self._species = HaarSpecies(window, plan.features, plan.shortest_side, rng)
        self._drawn = new_bank(self._frame, 2 * plan.drawn)
        self._rounds_until_draw = 0

    def samples_changed(self) -> None:
        self._rounds_until_draw = 0

    def find(self, weights: tuple[Floats, Floats], number: int) -> Found:
        plan = self._plan
        is_thrifty = number < plan.thrifty_rounds
        if self._rounds_until_draw == 0:
            for side, (samples, own) in enumerate(zip(self._samples, weights, strict=True)):
                samples.draw(own, plan.drawn, self._drawn, side * plan.drawn, self._rng.random())
            self._rounds_until_draw = 1 if is_thrifty else plan.redraw
        self._rounds_until_draw -= 1

        def fitness(population: Rects) -> NDArray[np.floating]:
            return self._measure(population)[0] / _cost(population, is_thrifty)

        population = plan.population * (plan.thrifty_effort if is_thrifty else 1)
        evolution = genetic.evolve(fitness, self._species, self._rng, population, plan.generations, plan.tournament)
        fittest = evolution.population[: plan.finalists]
        finalists = Learners.blank(len(fittest), plan.features)
        finalists.rects[:], finalists.binnings[:] = fittest.reshape(finalists.rects.shape), self._measure(fittest)[1]
        objects, background = (
            samples.histograms(finalists, own) for samples, own in zip(self._samples, weights, strict=True)
        )
        gains = 1 - boosting.overlap(objects, background)
        best = int(np.argmax(gains / _cost(fittest, is_thrifty)))
        votes = plan.shrinkage * boosting.real_votes(objects[best], background[best], plan.smoothing)
        finalists.tables[best] = np.rint(votes / _core.SCORE_UNIT).clip(-127, 127)
        return Found(finalists.part(best, best + 1), evolution.history)

    def _measure(self, population: Rects) -> tuple[NDArray[np.float32], NDArray[np.int16]]:
        rects = population.reshape(len(population), -1, 2, 5)
        return self._frame.fitness(self._drawn, self._plan.drawn, rects, self._plan.spread, self._threads)


def _cost(population: Rects, is_thrifty: bool) -> NDArray[np.floating] | float:
    """A learner's scan time grows with its rectangles; the root is the trade that measured best."""
    return np.sqrt(np.count_nonzero(population[..., 3], axis=1) + 1) if is_thrifty else 1.0
