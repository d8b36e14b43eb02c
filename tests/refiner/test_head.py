"""A head's gradient steps against plain NumPy, and its rounding into one network."""

import numpy as np
import pytest

from haarvest import _core
from haarvest._refiner.head import Targets

INPUTS, HIDDEN, CLASSES, BATCH = 48, 32, 3, 32
DECAY = 0.1


@pytest.fixture
def problem():
    rng = np.random.default_rng(0)
    features = rng.integers(-500, 500, (4 * BATCH, INPUTS), np.int16)
    reals = [rng.random(shape, np.float32) for shape in (len(features), (len(features), 4), len(features))]
    return features, Targets(rng.integers(CLASSES, size=len(features)), *reals)


def new_head():
    return _core.HeadTraining([20] * INPUTS, [1 / 300] * INPUTS, HIDDEN, CLASSES, 0, DECAY, 7)


def gradients(layers, features, targets):
    def with_ones(values):
        return np.c_[values, np.ones(len(values))]

    inputs = with_ones((features - 20) / 300)
    hidden = with_ones((inputs @ layers[0]).clip(0))
    outputs, errors = hidden @ layers[1], np.zeros((len(features), layers[1].shape[1]))
    errors[:, :4] = targets.box_weight[:, None] * ((outputs[:, :4] - 4 * targets.offsets) / 0.1).clip(-1, 1)
    wanted = np.eye(CLASSES)[targets.class_id] * targets.probability[:, None]
    errors[:, 4 : 4 + CLASSES] = 1 / (1 + np.exp(-outputs[:, 4 : 4 + CLASSES])) - wanted
    return [inputs.T @ ((errors @ layers[1].T) * (hidden > 0))[:, :-1], hidden.T @ errors]


def test_the_steps_are_those_of_adamw(problem, backend):
    (features, targets), head, rates = problem, new_head(), [0.01, 0.02, 0.005, 0.01]
    layers = [one.astype(float) for one in head.weights()]
    means, squares = ([np.zeros_like(one) for one in layers] for _ in range(2))
    for step, rate in enumerate(rates, 1):
        own = slice((step - 1) * BATCH, step * BATCH)
        for number, gradient in enumerate(gradients(layers, features[own], Targets(*(one[own] for one in targets)))):
            means[number] = 0.9 * means[number] + 0.1 * gradient
            squares[number] = 0.99 * squares[number] + 0.01 * (gradient**2 + 1e-12)
            direction = means[number] / (1 - 0.9**step) / np.sqrt(squares[number] / (1 - 0.99**step))
            layers[number] = layers[number] * (1 - rate * DECAY) - rate * direction
    head.train(features, targets, list(range(len(features))), rates)
    for own, expected in zip(head.weights(), layers, strict=True):
        np.testing.assert_allclose(own, expected, atol=2e-4)


@pytest.mark.parametrize(("samples", "rates"), [([0] * 31, [0.1]), ([999] * 32, [0.1]), ([], [0.1]), ([], [])])
def test_samples_that_do_not_fit_are_refused(problem, samples, rates):
    with pytest.raises(ValueError, match="sample"):
        new_head().train(*problem, samples, rates)
