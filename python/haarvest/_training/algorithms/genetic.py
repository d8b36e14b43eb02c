"""A genetic algorithm that works on the whole population at once.

A population is an array with one individual per row, and an individual is a row of genes, such as rectangles.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest.errors import SettingError

Population = NDArray[Any]


class Species(Protocol):
    """What individuals are made of."""

    linked_genes: int
    """Crossover takes this many genes from one parent before it turns to the other."""

    def random(self, count: int, rng: Generator) -> Population: ...

    def mutated(self, population: Population, rng: Generator) -> Population: ...


class Evolution(NamedTuple):
    population: Population
    """The last generation, fittest first."""
    fitness: NDArray[Any]
    history: list[float]
    """The best fitness of each generation."""


def evolve(
    fitness: Callable[[Population], NDArray[Any]],
    species: Species,
    rng: Generator | int,
    population: int = 50,
    generations: int = 20,
    tournament: int = 3,
    perfect: float = np.inf,
) -> Evolution:
    """Breed individuals of high `fitness`, until the last generation or until one is `perfect`.

    With no generations this is a random search. `rng` may be a seed.
    """
    rng = np.random.default_rng(rng)
    people = species.random(population, rng)
    if (scores := np.asarray(fitness(people))).shape != (len(people),):
        raise SettingError(f"fitness must give a number for each of {len(people)} individuals, not {scores.shape}")
    people, scores = survivors(people, scores, population)
    history = [float(scores[0])]
    while len(history) <= generations and history[-1] < perfect:
        mothers, fathers = people[select(len(people), (2, population), tournament, rng)]
        children = species.mutated(crossover(mothers, fathers, species.linked_genes, rng), rng)
        # Elitism: parents compete with their children, so the best is never lost.
        everyone = np.concatenate([people, children])
        people, scores = survivors(everyone, np.concatenate([scores, fitness(children)]), population)
        history.append(float(scores[0]))
    return Evolution(people, scores, history)


def select(people: int, shape: tuple[int, ...], tournament: int, rng: Generator) -> NDArray[np.intp]:
    """The winners of tournaments. People are sorted fittest first, so the lowest index wins."""
    winners: NDArray[np.intp] = (rng.random((tournament, *shape)).min(axis=0) * people).astype(np.intp)
    return winners


def crossover(mothers: Population, fathers: Population, linked: int, rng: Generator) -> Population:
    """Children that take genes from each parent in turn. Half are copies of their mother, to be changed by mutation."""
    fathers_turn = np.arange(mothers.shape[1]) // linked + (rng.random((len(mothers), 1)) < 0.5)
    from_father = (fathers_turn % 2).astype(bool)
    from_father[::2] = False
    children = mothers.copy()
    children[from_father] = fathers[from_father]
    return children


def survivors(people: Population, scores: NDArray[Any], count: int) -> tuple[Population, NDArray[Any]]:
    """The fittest, in order. Of those with equal fitness only one stays, which keeps clones from taking over."""
    best = np.unique(-scores, return_index=True)[1][:count]
    return people[best], scores[best]


def check_tournament(tournament: int, population: int) -> None:
    if tournament > population:
        raise SettingError(f"tournament ({tournament}) cannot be larger than population ({population})")
