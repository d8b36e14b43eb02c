"""One stage of the cascade: stumps are boosted until enough objects pass and few enough false alarms do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._methods.haar.features import Features
from haarvest._methods.haar.sampler import Windows
from haarvest._training.algorithms.boosting import Floats
from haarvest._training.algorithms.discrete_adaboost import adaboost

_SLACK = 1e-3  # This keeps rounding from deciding the positives whose vote equals the stage's threshold.


class Stage(NamedTuple):
    features: Features
    """The shape is (stump, 1, 7)."""
    numbers: NDArray[np.float32]
    """These are as in a `HaarEnsemble`. The last reject threshold is the stage's own."""
    hit_rate: float
    false_alarm_rate: float
    error: float
    """This is the weighted error of the last stump."""

    def passes(self, bank: _core.WindowBank) -> NDArray[np.bool_]:
        votes = sum(_votes(bank, *stump) for stump in zip(self.features, self.numbers, strict=True))
        passing: NDArray[np.bool_] = votes >= self.numbers[-1, 3]
        return passing


class StumpSearchSpec(NamedTuple):
    features: Features
    shortlist: int
    rng: Generator
    threads: int


def grow_stage(
    positives: Windows,
    negatives: Windows,
    validation: Windows,
    search: StumpSearchSpec,
    hit_rate: float,
    most_stumps: int,
) -> Iterator[Stage]:
    """Yield the stage after each stump, with the highest threshold that passes `hit_rate` of the validation objects."""
    bank, checked = _core.WindowBank(np.concatenate([positives, negatives]), True), _core.WindowBank(validation, True)
    is_object = np.arange(len(positives) + len(negatives)) < len(positives)
    stumps = _core.StumpSearch(bank, search.features)

    def learn(weights: Floats) -> tuple[tuple[Features, float, int], NDArray[np.bool_]]:
        signed, seed = np.where(is_object, weights, -weights), int(search.rng.integers(1 << 63))
        index, threshold, objects_above = stumps.best(signed, search.shortlist, seed, search.threads)
        feature = search.features[index : index + 1]
        return (feature, threshold, 1 if objects_above else -1), (bank.outputs(feature) >= threshold) == objects_above

    features, numbers = [], []
    validation_votes, lost = np.zeros(len(validation), np.float32), int((1 - hit_rate) * len(validation))
    for (feature, threshold, side), alpha, votes, _ in adaboost(learn, is_object, most_stumps):
        features.append(feature)
        numbers.append(np.array([threshold, -side * alpha, side * alpha, -np.inf], np.float32))
        validation_votes += _votes(checked, feature, numbers[-1])
        reject_threshold = np.partition(validation_votes, lost)[lost] - _SLACK
        ended = np.array(numbers)
        ended[-1, 3] = reject_threshold
        hits, false_alarms = (float(np.mean(own >= reject_threshold)) for own in (validation_votes, votes[~is_object]))
        yield Stage(np.array(features), ended, hits, false_alarms, float(1 / (1 + np.exp(2 * alpha))))


def _votes(bank: _core.WindowBank, feature: Features, numbers: NDArray[np.float32]) -> NDArray[np.float32]:
    votes: NDArray[np.float32] = np.where(bank.outputs(feature) < numbers[0], numbers[1], numbers[2])
    return votes
