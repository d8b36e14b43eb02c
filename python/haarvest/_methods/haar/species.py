"""Individuals that are signed sums of Haar features."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from haarvest._training.algorithms.genetic import Population
from haarvest._util.settings import whole

_KINDS = 3  # Two side by side, two stacked, and three side by side.
_SMALLEST = 0.04
_REPLACED, _FLIPPED = 0.25, 0.1
_LARGEST_STEP = 0.15


@dataclass
class HaarSpecies:
    """An individual has a row for each feature: its kind, x, y, width and height in fractions, and its sign."""

    features: int = 5
    linked_genes: int = 1

    def __post_init__(self) -> None:
        whole(1, 1000)("features", self.features)

    def random(self, count: int, rng: Generator) -> Population:
        return _random_features(count * self.features, rng).reshape(count, self.features, 6)

    def mutated(self, population: Population, rng: Generator) -> Population:
        """In each individual one feature is moved and resized, or has its sign flipped, or is replaced."""
        count = len(population)
        chosen = np.arange(count), rng.integers(self.features, size=count)
        genes, luck = population[chosen], rng.random(count)
        flips = luck < _FLIPPED
        genes[flips, 5] *= -1
        genes[:, 1:5] += rng.normal(0, _LARGEST_STEP, (count, 4)) * (rng.random(count) * ~flips)[:, None]
        genes[:, 3:5] = genes[:, 3:5].clip(_SMALLEST, 1)
        genes[:, 1:3] = genes[:, 1:3].clip(0, 1 - genes[:, 3:5])
        children = population.copy()
        children[chosen] = np.where((luck > 1 - _REPLACED)[:, None], _random_features(count, rng), genes)
        return children


def _random_features(count: int, rng: Generator) -> Population:
    genes = rng.random((count, 6))
    genes[:, 0] = np.floor(genes[:, 0] * _KINDS)
    genes[:, 3:5] = _SMALLEST + (1 - _SMALLEST) * genes[:, 3:5] ** 2
    genes[:, 1:3] *= 1 - genes[:, 3:5]
    genes[:, 5] = np.where(genes[:, 5] < 0.5, -1, 1)
    return genes
