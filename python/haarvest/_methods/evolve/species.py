"""Weak learners as individuals: each feature is two genes, a positive rectangle and an optional negative one."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest._detection.channels import Window

Rects = NDArray[np.int16]
"""The last axis is channel, x, y, width, height. A rectangle of no width is absent."""

MAX_AREA = 256  # A larger rectangle's sum would not fit 16 bits.
_POOL_SIZE = 1 << 14

_MOVES = np.array(
    [(0, 1, 0, 0, 0), (0, 0, 1, 0, 0), (0, 0, 0, 1, 0), (0, 0, 0, 0, 1), (0, 1, 0, -1, 0), (0, 0, 1, 0, -1)]
)
_SHIFT_EDGE, _FRESH, _OTHER_CHANNEL, _BESIDE_PARTNER, _OVER_PARTNER, _DROP = range(6)
# Most mutations move an edge by a cell. More fresh genes would explore more, and refine less.
_MUTATION_SHARES = np.array([6, 2, 1, 0.6, 0.4, 1]) / 11


class LearnerSpecies:
    """Breeds weak learners.

    Random choices come from a pool that is drawn once, since NumPy's calls cost more than the work.
    """

    linked_genes = 2

    def __init__(self, window: Window, features: int, shortest_side: int, rng: Generator) -> None:
        self._genes, self._shortest = 2 * features, shortest_side
        self._size = np.array([window.width, window.height])
        sides = shortest_side + (0.75 * self._size * rng.random((2 * _POOL_SIZE, 2)) ** 2).astype(int)
        sides = np.resize(sides[(sides.prod(axis=1) <= MAX_AREA) & (sides <= self._size).all(axis=1)], (_POOL_SIZE, 2))
        corners = rng.integers(self._size - sides + 1)
        channels = rng.integers(len(window.channel_names), size=(_POOL_SIZE, 1))
        self._fresh = np.hstack([channels, corners, sides]).astype(np.int16)

        # A mutation is linear: the gene times `own`, plus its partner through `from_partner`, plus `shift`.
        kind = rng.choice(len(_MUTATION_SHARES), _POOL_SIZE, p=_MUTATION_SHARES)
        keeps_place = np.isin(kind, (_OTHER_CHANNEL, _OVER_PARTNER))
        self._own = np.zeros((_POOL_SIZE, 5), np.int16)
        self._own[kind == _SHIFT_EDGE] = 1
        self._own[kind == _OTHER_CHANNEL, 1:] = 1
        self._from_partner = np.zeros((_POOL_SIZE, 5, 5), np.int16)
        self._from_partner[kind == _OVER_PARTNER, 1:, 1:] = np.eye(4)
        beside = np.flatnonzero(kind == _BESIDE_PARTNER)
        axis = rng.integers(2, size=len(beside))
        self._from_partner[beside] = np.eye(5)
        self._from_partner[beside, 1 + axis, 3 + axis] = rng.choice((-1, 1), len(beside))
        self._shift = np.zeros((_POOL_SIZE, 5), np.int16)
        self._shift[kind == _SHIFT_EDGE] = rng.choice(
            np.vstack([_MOVES, -_MOVES]), np.count_nonzero(kind == _SHIFT_EDGE)
        )
        self._shift[kind == _FRESH] = self._fresh[kind == _FRESH]
        self._shift[keeps_place, 0] = self._fresh[keeps_place, 0]
        self._drops = kind == _DROP

        self._features = np.stack([self._fresh, rng.permutation(self._fresh)], axis=1)
        related = self._mutate(
            self._features[:, 1], self._fresh, rng.choice(np.flatnonzero(kind >= _BESIDE_PARTNER), _POOL_SIZE), True
        )
        self._features[_POOL_SIZE // 4 :, 1] = related[_POOL_SIZE // 4 :]

    def random(self, count: int, rng: Generator) -> Rects:
        return self._features[rng.integers(_POOL_SIZE, size=(count, self._genes // 2))].reshape(count, self._genes, 5)

    def mutated(self, population: Rects, rng: Generator) -> Rects:
        """Change one rectangle of each individual, in place."""
        mutations, genes = np.divmod(rng.integers(_POOL_SIZE * self._genes, size=len(population)), self._genes)
        rows = np.arange(len(population))
        population[rows, genes] = self._mutate(
            population[rows, genes], population[rows, genes ^ 1], mutations, genes & 1
        )
        return population

    def _mutate(
        self, rects: Rects, partners: Rects, mutations: NDArray[np.intp], optional: NDArray[np.intp] | bool
    ) -> Rects:
        new = (
            rects * self._own[mutations]
            + (self._from_partner[mutations] @ partners[..., None])[..., 0]
            + self._shift[mutations]
        )
        corners, sides = new[:, 1:3], new[:, 3:]
        fits = ((corners >= 0) & (sides >= self._shortest) & (corners + sides <= self._size)).all(axis=1)
        is_sound = (fits & (new[:, 3] * new[:, 4] <= MAX_AREA)) | (self._drops[mutations] & optional)
        return np.where(is_sound[:, None], new, self._fresh[mutations])
