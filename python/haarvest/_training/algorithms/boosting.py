"""AdaBoost (Freund and Schapire, 1997; with real-valued votes, Schapire and Singer, 1999), with mining.

Each round weighs the samples by how wrong the vote so far is about them, and adds a weak learner that does well on
those weights. A detector soon gets all its background samples right, so now and then harder ones are mined.
"""

from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Learner = TypeVar("Learner")


class Samples(Protocol):
    """The samples of one class."""

    @property
    def votes(self) -> Floats:
        """The vote so far: positive for an object."""

    @property
    def priors(self) -> Floats:
        """How much each counts before boosting; 0 leaves it out."""


class Loss(NamedTuple):
    """Plain AdaBoost by default. Softening and caps keep mislabelled samples from taking all the weight."""

    softening: float = 1.0
    cap: float = np.inf
    """No sample's weight grows beyond this many times the mean."""


PLAIN = Loss()


def adaboost(
    objects: Samples,
    background: Samples,
    add_learner: Callable[[Floats, Floats], Learner],
    rounds: int,
    mine: Callable[[], object] = lambda: None,
    mining_rounds: Container[int] = (),
    losses: tuple[Loss, Loss] = (PLAIN, PLAIN),
) -> Iterator[Learner]:
    """Yield each round's weak learner.

    `add_learner` gets the weights of the objects and of the background. It finds a learner, and adds its votes to the
    samples. `mine` replaces samples with harder ones. Boosting ends early if a class has no sample left.
    """
    for number in range(rounds):
        if number in mining_rounds:
            mine()
        object_weights = weigh(objects.votes, objects.priors, losses[0])
        background_weights = weigh(-background.votes, background.priors, losses[1])
        if not (object_weights.any() and background_weights.any()):
            return
        yield add_learner(object_weights, background_weights)


def weigh(margins: Floats, priors: Floats, loss: Loss = PLAIN) -> Floats:
    """Weights of `exp(-margin)` that sum to a half, so that the two classes count equally."""
    counts = priors > 0
    if not counts.any():
        return np.zeros_like(priors)
    wrongness = np.exp(np.clip((margins[counts].min() - margins) * loss.softening, -60, 0))
    weights = priors * wrongness
    weights = np.minimum(weights, loss.cap * weights.sum() / np.count_nonzero(counts), dtype=np.float32)
    normalised: Floats = weights / (2 * weights.sum())
    return normalised


def real_votes(objects: NDArray[Any], background: NDArray[Any], smoothing: float) -> NDArray[Any]:
    """Real AdaBoost's vote for each bin of a learner, from the weight of each class in the bin."""
    votes: NDArray[Any] = 0.5 * np.log((objects + smoothing) / (background + smoothing))
    return votes


def overlap(objects: NDArray[Any], background: NDArray[Any]) -> NDArray[Any]:
    """The factor Z by which a learner's real votes shrink the loss: 0 if it is perfect, 1 if it is useless."""
    factor: NDArray[Any] = 2 * np.sqrt(objects * background).sum(axis=-1)
    return factor
