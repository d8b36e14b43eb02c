"""AdaBoost (Freund and Schapire, 1997; with real-valued votes, Schapire and Singer, 1999), with mining.

Each round weighs the samples by how wrong the ensemble so far is about them, and adds a weak learner that does well on
those weights. A detector soon gets all its negatives right, so now and then harder ones are mined.
"""

from collections.abc import Callable, Container, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class Samples(Protocol):
    """The samples of one class."""

    @property
    def scores(self) -> Floats:
        """The ensemble's score of each sample so far, which is positive for an object."""

    @property
    def initial_weights(self) -> Floats:
        """How much each sample counts before boosting. A weight of 0 leaves it out."""


class Loss(NamedTuple):
    """The default is plain AdaBoost. Softening and a cap keep mislabelled samples from taking all the weight."""

    softening: float = 1.0
    cap: float = np.inf
    """No sample's weight grows beyond this many times the mean."""


PLAIN = Loss()


def adaboost[Learner](
    positives: Samples,
    negatives: Samples,
    add_learner: Callable[[Floats, Floats], Learner],
    rounds: int,
    mine: Callable[[], object] = lambda: None,
    mining_rounds: Container[int] = (),
    losses: tuple[Loss, Loss] = (PLAIN, PLAIN),
) -> Iterator[Learner]:
    """Yield each round's weak learner.

    `add_learner` gets the weights of the positives and of the negatives. It finds a learner, and adds its scores to the
    samples. `mine` replaces samples with harder ones. Boosting ends early if a class has no sample left.
    """
    for number in range(rounds):
        if number in mining_rounds:
            mine()
        positive_weights = sample_weights(positives.scores, positives.initial_weights, losses[0])
        negative_weights = sample_weights(-negatives.scores, negatives.initial_weights, losses[1])
        if not (positive_weights.any() and negative_weights.any()):
            return
        yield add_learner(positive_weights, negative_weights)


def sample_weights(margins: Floats, initial_weights: Floats, loss: Loss = PLAIN) -> Floats:
    """Return weights of `exp(-margin)` that sum to a half, so that the two classes count equally."""
    counts = initial_weights > 0
    if not counts.any():
        return np.zeros_like(initial_weights)
    sample_losses = np.exp(np.clip((margins[counts].min() - margins) * loss.softening, -60, 0))
    weights = initial_weights * sample_losses
    weights = np.minimum(weights, loss.cap * weights.sum() / np.count_nonzero(counts), dtype=np.float32)
    normalised: Floats = weights / (2 * weights.sum())
    return normalised


def bin_scores(positives: NDArray[Any], negatives: NDArray[Any], smoothing: float) -> NDArray[Any]:
    """Return real AdaBoost's vote for each bin of a learner, from the weight of each class in the bin."""
    scores: NDArray[Any] = 0.5 * np.log((positives + smoothing) / (negatives + smoothing))
    return scores


def loss_factor(positives: NDArray[Any], negatives: NDArray[Any]) -> NDArray[Any]:
    """Return the factor Z by which a learner's real votes shrink the loss: 0 if it is perfect, 1 if it is useless."""
    factor: NDArray[Any] = 2 * np.sqrt(positives * negatives).sum(axis=-1)
    return factor
