"""Individuals that are signed sums of Haar features."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from haarvest._training.algorithms.genetic import Population
from haarvest._util.settings import whole

_KINDS = 3  # The cells are two side by side, two stacked, or three side by side.
_SMALLEST = 0.04
_REPLACED, _FLIPPED = 0.25, 0.1  # These shares of the mutations explore, and the rest refine.
_LARGEST_STEP = 0.15


@dataclass
class HaarSpecies:
    """The individuals that `evolve-classic` breeds, for use with `evolve`.

    An individual has a row for each feature: its kind, x, y, width and height in fractions of the window, and its sign.

    Attributes:
        features: How many features an individual has.
        linked_genes: Crossover takes this many features from one parent before it turns to the other.

    Example:
        >>> HaarSpecies(features=2).random(30, np.random.default_rng(0)).shape
        (30, 2, 6)
    """

    features: int = 5
    linked_genes: int = 1

    def __post_init__(self) -> None:
        whole(1, 1000)("features", self.features)

    def random(self, count: int, rng: Generator) -> Population:
        """Return `count` new individuals."""
        return _random_features(count * self.features, rng).reshape(count, self.features, 6)

    def mutated(self, population: Population, rng: Generator) -> Population:
        """Return a copy in which one feature of each individual is moved and resized, flipped in sign, or replaced."""
        count = len(population)
        chosen = np.arange(count), rng.integers(self.features, size=count)
        genes, offset = population[chosen], rng.random(count)
        flips = offset < _FLIPPED
        genes[flips, 5] *= -1
        genes[:, 1:5] += rng.normal(0, _LARGEST_STEP, (count, 4)) * (rng.random(count) * ~flips)[:, None]
        genes[:, 3:5] = genes[:, 3:5].clip(_SMALLEST, 1)
        genes[:, 1:3] = genes[:, 1:3].clip(0, 1 - genes[:, 3:5])
        children = population.copy()
        children[chosen] = np.where((offset > 1 - _REPLACED)[:, None], _random_features(count, rng), genes)
        return children


def _random_features(count: int, rng: Generator) -> Population:
    genes = rng.random((count, 6))
    genes[:, 0] = np.floor(genes[:, 0] * _KINDS)
    genes[:, 3:5] = _SMALLEST + (1 - _SMALLEST) * genes[:, 3:5] ** 2
    genes[:, 1:3] *= 1 - genes[:, 3:5]
    genes[:, 5] = np.where(genes[:, 5] < 0.5, -1, 1)
    return genes
