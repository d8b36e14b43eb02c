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
    """Makes random individuals, and mutates them."""

    linked_genes: int
    """Crossover takes this many genes from one parent before it turns to the other."""

    def random(self, count: int, rng: Generator) -> Population: ...

    def mutated(self, population: Population, rng: Generator) -> Population: ...


class Evolution(NamedTuple):
    population: Population
    """This is the last generation, fittest first."""
    fitness: NDArray[Any]
    history: list[float]
    """This is the best fitness of each generation."""


def evolve(
    fitness: Callable[[Population], NDArray[Any]],
    species: Species,
    rng: Generator | int,
    population: int = 50,
    generations: int = 20,
    tournament: int = 3,
    perfect: float = np.inf,
) -> Evolution:
    """Breed individuals of high fitness, by tournament selection, crossover, mutation and elitism.

    Args:
        fitness: A function that gets a whole population and returns a number for each individual. Higher is better.
        species: An object with `random`, `mutated` and `linked_genes`, such as `HaarSpecies()`.
        rng: A random generator, or a seed.
        population: How many individuals a generation has.
        generations: How many generations to breed. With none, this is a random search.
        tournament: How many individuals compete to be a parent.
        perfect: The search ends early when an individual reaches this fitness.

    Returns:
        The last `population`, fittest first, with its `fitness`, and the `history` of each generation's best fitness.

    Raises:
        SettingError: `fitness` does not return one number for each individual.

    Example:
        >>> best = evolve(accuracy, HaarSpecies(features=2), rng=0, generations=10).population[0]
    """
    rng = np.random.default_rng(rng)
    individuals = species.random(population, rng)
    if (scores := np.asarray(fitness(individuals))).shape != (len(individuals),):
        raise SettingError(f"fitness must give a number for each of {len(individuals)} individuals, not {scores.shape}")
    individuals, scores = survivors(individuals, scores, population)
    history = [float(scores[0])]
    while len(history) <= generations and history[-1] < perfect:
        first_parents, second_parents = individuals[select(len(individuals), (2, population), tournament, rng)]
        children = species.mutated(crossover(first_parents, second_parents, species.linked_genes, rng), rng)
        # Elitism: parents compete with their children, so the best is never lost.
        candidates = np.concatenate([individuals, children])
        individuals, scores = survivors(candidates, np.concatenate([scores, fitness(children)]), population)
        history.append(float(scores[0]))
    return Evolution(individuals, scores, history)


def select(individuals: int, shape: tuple[int, ...], tournament: int, rng: Generator) -> NDArray[np.intp]:
    """Return the winners of tournaments. Individuals are sorted fittest first, so the lowest index wins."""
    winners: NDArray[np.intp] = (rng.random((tournament, *shape)).min(axis=0) * individuals).astype(np.intp)
    return winners


def crossover(first_parents: Population, second_parents: Population, linked: int, rng: Generator) -> Population:
    """Return children that take genes from each parent in turn.

    Half are copies of the first, to be changed by mutation.
    """
    second_turn = np.arange(first_parents.shape[1]) // linked + (rng.random((len(first_parents), 1)) < 0.5)
    from_second = (second_turn % 2).astype(bool)
    from_second[::2] = False
    children = first_parents.copy()
    children[from_second] = second_parents[from_second]
    return children


def survivors(individuals: Population, scores: NDArray[Any], count: int) -> tuple[Population, NDArray[Any]]:
    """Return the fittest, in order. Of those with equal fitness only one stays, which keeps clones from taking over."""
    best = np.unique(-scores, return_index=True)[1][:count]
    return individuals[best], scores[best]


def check_tournament(tournament: int, population: int) -> None:
    if tournament > population:
        raise SettingError(f"tournament ({tournament}) cannot be larger than population ({population})")
