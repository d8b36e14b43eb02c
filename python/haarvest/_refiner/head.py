"""Fits a head on a trunk's features: an ensemble of small perceptrons that becomes one network."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._refiner.hyperparameters import Hyperparameters, StageParameters
from haarvest._refiner.network import Layer, Network
from haarvest._util.threads import map_on_threads

STEPS_PER_ROUND = 100  # Progress is reported, and Ctrl-C is heard, after each round.
_WARM_UP = 0.15  # The learning rate rises over this share of the steps.
_STATISTICS_SAMPLES = 2048


class Targets(NamedTuple):
    """What the head should say of each patch. The extension reads these fields by name.

    Attributes:
        class_id: The class of the object that the patch's box overlaps most.
        probability: The target for that class. Every other class has 0.
        offsets: From the box's edges to that object's, in shares of the box's width and height.
        box_weight: The weight of the offsets' loss.
    """

    class_id: NDArray[np.intp]
    probability: NDArray[np.float32]
    offsets: NDArray[np.float32]
    box_weight: NDArray[np.float32]


def rounds_of(stage: StageParameters, params: Hyperparameters) -> int:
    return max(1, round(stage.patches * stage.epochs / params.batch / STEPS_PER_ROUND))


class HeadTrainer:
    """The first member never sees the validation patches, so it can be measured on those. The others see them all."""

    def __init__(
        self,
        features: NDArray[np.int16],
        targets: Targets,
        is_validation: NDArray[np.bool_],
        classes: int,
        stage: StageParameters,
        params: Hyperparameters,
        rng: Generator,
    ) -> None:
        self._features, self._targets, self._params, self._rng = features, targets, params, rng
        self._rounds = rounds_of(stage, params)
        some = features[:: max(1, len(features) // _STATISTICS_SAMPLES)].astype(np.float64)
        deviations = some.std(axis=0)
        # A feature that hardly varies in training must not blow up when it does in use.
        self._means, self._scales = some.mean(axis=0), 1 / np.hypot(deviations, 0.25 * deviations.mean() + 1)
        inputs = self._means.tolist(), self._scales.tolist()
        self._members = [
            _core.HeadTraining(*inputs, stage.hidden, classes, params.dropout, params.weight_decay, seed)
            for seed in rng.integers(1 << 63, size=params.members).tolist()
        ]
        everything = np.arange(len(features))
        learned = everything if is_validation.all() else everything[~is_validation]
        self._pools = [learned] + [everything] * (params.members - 1)

    def fit(self, threads: int) -> Iterator[float]:
        """Yield the training error after each round."""
        progress = (np.arange(self._rounds * STEPS_PER_ROUND) + 0.5) / (self._rounds * STEPS_PER_ROUND)
        rates = self._params.learning_rate * np.minimum(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))
        count = len(rates) * self._params.batch
        orders = [
            np.hstack([self._rng.permutation(pool) for _ in range(-(-count // len(pool)))]) for pool in self._pools
        ]

        def train(job: tuple[_core.HeadTraining, NDArray[np.intp], NDArray[np.float64]]) -> float:
            member, samples, own_rates = job
            return member.train(self._features, self._targets, samples.tolist(), own_rates.tolist())

        for number, own_rates in enumerate(np.split(rates, self._rounds)):
            own = slice(number * count // self._rounds, (number + 1) * count // self._rounds)
            jobs = [(member, order[own], own_rates) for member, order in zip(self._members, orders, strict=True)]
            yield float(np.mean(map_on_threads(train, jobs, threads)))

    def network(self, for_validation: bool = False) -> Network:
        """Return the mean of the members, or else the first alone, with the features' standardisation folded in."""
        members: Sequence[_core.HeadTraining] = self._members[:1] if for_validation else self._members
        firsts, seconds = zip(*(member.weights() for member in members), strict=True)
        first = np.hstack(firsts).astype(np.float64)
        weights = first[:-1] * self._scales[:, None] * 2**_core.VALUE_BITS
        hidden = Layer.quantised(weights[None, None], first[-1])
        # The biases make up for the means under the rounded weights, so that rounding errors have no drift.
        rounded = hidden.whole_weights[0, 0].astype(np.int64)
        biases = hidden.biases - np.rint(self._means).astype(np.int64) @ rounded
        second = np.vstack([one[:-1] for one in seconds]) / len(members)
        return [
            hidden._replace(biases=biases.astype(np.int32)),
            Layer.quantised(second[None, None], np.mean([one[-1] for one in seconds], axis=0), has_relu=False),
        ]
