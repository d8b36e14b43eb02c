"""Discrete AdaBoost (Freund and Schapire, 1997), in which each weak learner says yes or no."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from haarvest._training.algorithms import boosting
from haarvest._training.algorithms.boosting import Floats
from haarvest.errors import SettingError

_LEAST_ERROR = 1e-4  # This bounds the alpha of a learner that makes no mistake.


class BoostingRound[Learner](NamedTuple):
    """One round."""

    learner: Learner
    alpha: float
    """This is its weight in the vote: half the logit of its being right, by this round's sample weights."""
    votes: Floats
    """This is the vote so far on each sample, which is zero or more for an object."""
    error: float
    """This is the share of the samples that the vote so far gets wrong."""


class _ClassSamples(NamedTuple):
    scores: Floats
    initial_weights: Floats


def adaboost[Learner](
    learn: Callable[[Floats], tuple[Learner, ArrayLike]], labels: ArrayLike, rounds: int, votes: ArrayLike = 0.0
) -> Iterator[BoostingRound[Learner]]:
    """Boost weak learners by discrete AdaBoost.

    Args:
        learn: A function of the samples' weights, which sum to 1 and start at a half for each class. It returns a weak
            learner, and whether that takes each sample for an object.
        labels: The samples' labels, which are true or above zero for the objects.
        rounds: The most rounds to run.
        votes: The votes of earlier rounds, to go on from.

    Returns:
        An iterator of rounds, each with its `learner`, its `alpha`, the `votes` so far and their `error`. The caller
        may stop at any, such as the first without error.

    Raises:
        SettingError: The labels are all of one class, or a learner's answers have the wrong shape.

    Example:
        >>> model = [(step.alpha, step.learner) for step in adaboost(learn, labels, rounds=20)]
    """
    is_object = np.asarray(labels) > 0
    if is_object.ndim != 1 or is_object.all() or not is_object.any():
        raise SettingError("labels must be a list with both objects (true, or 1) and background (false, 0 or -1)")
    total = np.broadcast_to(votes, is_object.shape).astype(np.float32)
    positives, negatives = (
        _ClassSamples(total[own], np.ones(own.sum(), np.float32)) for own in (is_object, ~is_object)
    )

    def add_learner(positive_weights: Floats, negative_weights: Floats) -> BoostingRound[Learner]:
        # The shared loop gives each class half the weight. Here a class keeps the share that its mistakes earn.
        share = 1 / (1 + math.exp(min(_log_loss(-negatives.scores) - _log_loss(positives.scores), 30)))
        share = min(share, 1 - 1e-13)
        weights = np.empty_like(total)
        weights[is_object], weights[~is_object] = 2 * share * positive_weights, 2 * (1 - share) * negative_weights
        learner, answers = learn(weights)
        says_object = np.asarray(answers) > 0
        if says_object.shape != is_object.shape:
            raise SettingError(f"the weak learner gave answers of shape {says_object.shape} for {len(total)} samples")
        error = min(max(float(weights[says_object != is_object].sum(dtype=np.float64)), _LEAST_ERROR), 1 - _LEAST_ERROR)
        alpha = float(np.float32(0.5 * math.log((1 - error) / error)))
        total[:] += np.where(says_object, np.float32(alpha), np.float32(-alpha))
        positives.scores[:], negatives.scores[:] = total[is_object], total[~is_object]
        return BoostingRound(learner, alpha, total.copy(), float(np.mean((total >= 0) != is_object)))

    return boosting.adaboost(positives, negatives, add_learner, rounds)


def _log_loss(margins: NDArray[Any]) -> float:
    """Return the log of the mean of `exp(-margin)`."""
    least = float(margins.min())
    return math.log(np.exp(least - margins, dtype=np.float64).mean()) - least
