"""A linear model of how much a box looks like the objects, and of where its edges should move.

It is a ridge regression against windows from anywhere. Some of those are objects, but that only lowers all scores
alike, whereas a network or a cascade would learn each of them by heart as background.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest._training.data.images import Boxes

Floats = NDArray[np.float32]

_RIDGE, _OFFSET_RIDGE = 0.6, 0.3  # More trusts the mean object, and less the directions in which background varies.
_BIAS_INPUT = 10  # A large constant input leaves the bias all but free of the ridge.
_GIVEN_SHARE = 0.25  # The given boxes keep this share of the objects' weight, which stops adopted ones drifting away.
_LONGEST_MOVE = 0.4


class Samples(NamedTuple):
    """Patches around objects.

    Attributes:
        targets: Each patch has one for each class.
        offsets: From the box's edges to its object's, in shares of the box's width and height.
        is_near: Whether the box is near enough to learn its offsets.
    """

    targets: Floats
    offsets: Floats
    is_near: NDArray[np.bool_]


class Likeness:
    """The features of windows from anywhere set its scales. With `is_normalised`, only their direction counts."""

    _weights: Floats

    def __init__(self, anywhere: NDArray[np.number], is_normalised: bool) -> None:
        values, self._is_normalised = anywhere.astype(np.float32), is_normalised
        deviations = values.std(axis=0)
        self._means, self._scales = values.mean(axis=0), 1 / np.hypot(deviations, 0.5 * deviations.mean() + 1)
        self._anywhere = self._inputs(values)
        self._anywhere_gram = self._anywhere.T @ self._anywhere / len(values)
        self._moments: list[list[Floats]] = []

    def fit(self, features: NDArray[np.number], samples: Samples, anywhere_targets: Floats) -> None:
        """Add these samples to the earlier ones, and solve. The first are of the given boxes; later ones count more."""
        inputs = self._inputs(features)
        near, far = inputs[samples.is_near], inputs[~samples.is_near]
        near_gram = near.T @ near
        sums = near_gram + far.T @ far, inputs.T @ samples.targets, near_gram, near.T @ samples.offsets[samples.is_near]
        self._moments.append([one / len(inputs) for one in sums])
        later = np.arange(1, len(self._moments), dtype=np.float32)
        shares = [_GIVEN_SHARE, *((1 - _GIVEN_SHARE) * later / later.sum()).tolist()] if len(later) else [1.0]
        gram, targets, near_gram, offsets = (
            sum((share * one for share, one in zip(shares, own, strict=True)), np.zeros_like(own[0]))
            for own in zip(*self._moments, strict=True)
        )
        targets += self._anywhere.T @ anywhere_targets / len(anywhere_targets)
        self._weights = np.hstack(
            [_ridge(near_gram, offsets, _OFFSET_RIDGE), _ridge(gram + self._anywhere_gram, targets, _RIDGE)]
        )

    def predict(self, features: NDArray[np.number], xyxy: Boxes) -> tuple[Boxes, Floats]:
        """Return the moved boxes, and their scores for each class."""
        outputs = self._inputs(features) @ self._weights
        moves = outputs[:, :4].clip(-_LONGEST_MOVE, _LONGEST_MOVE) * np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)
        return xyxy + moves, outputs[:, 4:]

    def on_raw_features(self) -> list[tuple[Floats, float]]:
        """Return each class's weights and bias for features as the trunk gives them. It must not be normalised."""
        weights = self._weights[:-1, 4:] * self._scales[:, None]
        return list(zip(weights.T, _BIAS_INPUT * self._weights[-1, 4:] - self._means @ weights, strict=True))

    def _inputs(self, features: NDArray[np.number]) -> Floats:
        inputs = np.full((len(features), len(self._means) + 1), _BIAS_INPUT, np.float32)
        values = np.multiply(features - self._means, self._scales, out=inputs[:, :-1])
        if self._is_normalised:
            values /= np.sqrt(np.vecdot(values, values)[:, None] / values.shape[1] + 1e-6)
        return inputs


def _ridge(gram: Floats, targets: Floats, ridge: float) -> Floats:
    return np.linalg.solve(gram + ridge * np.eye(len(gram), dtype=np.float32), targets).astype(np.float32)
