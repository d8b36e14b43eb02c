"""The kernels against plain NumPy and OpenCV."""

import cv2
import numpy as np
import pytest

from haarvest import _core
from haarvest._methods.haar.features import all_features, in_pixels
from haarvest._methods.haar.model import HaarEnsemble
from haarvest._methods.haar.species import HaarSpecies
from haarvest._methods.viola_jones.model import cascade_arrays
from haarvest._training.mining import MiningImage

PATTERNS = {1: [1], 2: [1, -1], 3: [-1, 2, -1]}


def kernel(feature, shape):
    across, down, x, y, width, height, sign = feature.tolist()
    weights = np.zeros(shape)
    cells = np.kron(np.outer(PATTERNS[down], PATTERNS[across]), np.ones((height, width)))
    weights[y : y + down * height, x : x + across * width] = sign * cells
    return weights


def mean_differences(windows, features):
    kernels = [kernel(feature, windows.shape[1:]) for feature in features]
    return (windows * sum(one / one[one > 0].sum() for one in kernels)).sum(axis=(1, 2))


def normalised(windows, features):
    inner = windows[:, 1:-1, 1:-1].astype(float)
    kernels = np.array([kernel(feature, windows.shape[1:]).ravel() for feature in features])
    return kernels @ windows.reshape(len(windows), -1).T / (inner[0].size * inner.std(axis=(1, 2)))


def two_classes(random, count=300, shape=(8, 10)):
    """Windows, and weights that are negative for the background."""
    windows = random.integers(0, 200, (count, *shape), np.uint8)
    windows[: count // 3, 2:4, 1:7] += 22
    weights = random.random(count).astype(np.float32) ** 2
    weights[count // 3 :] *= -0.6
    return windows, weights / np.abs(weights).sum()


def test_the_window_of_viola_and_jones_has_162336_features():
    features = all_features((24, 24))
    assert len(np.unique(features @ 32 ** np.arange(7))) == len(features) == 162_336


def test_outputs_equal_sums_of_pixels(backend):
    random = np.random.default_rng(0)
    windows, _ = two_classes(random)
    features = random.choice(all_features((10, 8)), 60)
    features[::2, 6] = -1
    plain, scaled = _core.WindowBank(windows, False), _core.WindowBank(windows, True)
    assert np.allclose(plain.outputs(features), mean_differences(windows, features), atol=1e-2)
    assert np.allclose([scaled.outputs(one[None]) for one in features], normalised(windows, features), atol=1e-6)


@pytest.mark.parametrize(
    "feature", [(2, 1, 7, 0, 2, 1, 1), (1, 3, 0, 0, 1, 3, 1), (2, 1, -1, 0, 1, 1, 1), (3, 3, 0, 0, 1, 1, 1)]
)
def test_a_feature_must_be_known_and_inside(feature):
    with pytest.raises(ValueError, match="the feature"):
        _core.WindowBank(np.zeros((1, 8, 10), np.uint8), False).outputs(np.array([feature], np.int16))


def test_fitness_is_the_weight_on_the_wrong_side_of_the_midpoint(backend):
    random = np.random.default_rng(1)
    windows, weights = two_classes(random)
    population = in_pixels(HaarSpecies(3).random(20, random), (10, 8))
    verdicts = _core.Midpoints(_core.WindowBank(windows, False), weights).evaluate(population, 2)
    for features, (mistakes, threshold, side) in zip(population, verdicts, strict=True):
        outputs = mean_differences(windows, features)
        objects, background = (np.average(outputs[own], weights=weights[own]) for own in (weights > 0, weights < 0))
        assert threshold == pytest.approx((objects + background) / 2, abs=1e-3)
        assert side == np.sign(objects - background)
        assert mistakes == pytest.approx(np.abs(weights)[side * (outputs - threshold) * weights < 0].sum(), abs=1e-5)


@pytest.mark.parametrize("shortlist", [16, 10**6])
@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_as_good_a_stump_as_sorting_does(backend, shortlist, seed):
    windows, weights = two_classes(np.random.default_rng(seed))
    features = all_features((10, 8))
    outputs = normalised(windows, features)
    below = weights[outputs.argsort(axis=1)].cumsum(axis=1)
    fewest = min((below - weights[weights < 0].sum()).min(), (weights[weights > 0].sum() - below).min())
    search = _core.StumpSearch(_core.WindowBank(windows, True), features)
    index, threshold, objects_above = search.best(weights, shortlist, seed, 2)
    is_wrong = ((outputs[index] >= threshold) == objects_above) != (weights > 0)
    assert np.abs(weights)[is_wrong].sum() == pytest.approx(fewest, abs=0.003)


def random_vote(random, size, detectors, each, spread):
    features = random.choice(all_features(size), (detectors, each))
    says = random.uniform(0.2, 1, detectors)
    numbers = np.c_[random.normal(0, spread, detectors), -says, says, np.full(detectors, -np.inf)].astype(np.float32)
    return HaarEnsemble(size, features, numbers, object_box=(0, 0, *size), min_size=min(size))


def test_a_scan_scores_each_window_as_training_does(backend, roads):
    vote, picture = random_vote(np.random.default_rng(2), (18, 12), 12, 3, 5), np.tile(roads[0][0][0], (1, 3))
    vote.numbers[[4, 11], 3] = -1, 0
    out = np.zeros((40_000, 18 * 12), np.uint16)
    image = MiningImage(_core.Pyramid(picture, False), 12, 12)
    found, _, _ = _core.haar_scanner([vote], 4, False).mine([image], out, budget=10**9, threads=2)

    windows = np.lib.stride_tricks.sliding_window_view(picture, (12, 18))[::2, ::2]
    bank = _core.WindowBank(windows.reshape(-1, 12, 18), False)
    stumps = zip(vote.features, vote.numbers, strict=True)
    votes = [np.where(bank.outputs(own) < at, *says) for own, (at, *says, _) in stumps]
    running = np.cumsum(votes, axis=0).reshape(-1, *windows.shape[:2])
    rows, columns = np.nonzero((running[4] >= -1) & (running[11] >= 0))
    inside = found[(found["xyxy"] >= 0).all(axis=1) & (found["xyxy"][:, 2:] <= picture.shape[::-1]).all(axis=1)]
    assert len(rows) > 1000
    assert np.array_equal(inside["xyxy"][:, :2], 2 * np.c_[columns, rows])
    assert np.array_equal(inside["score"], running[11, rows, columns])
    assert np.array_equal(out[inside["row"]], windows[rows, columns].reshape(len(rows), -1))


def test_mining_passes_the_windows_that_the_cascade_engine_passes(backend, roads):
    stages, picture = random_vote(np.random.default_rng(3), (20, 14), 13, 1, 0.01), roads[0][1][0]
    # The first stage passes everything, since OpenCV skips the window after one that it rejects.
    stages.numbers[[0, 5, 12], 3] = -9, -0.3, 0.2
    mined = _core.haar_scanner([stages], 4, True).windows(picture, 14, 14, 1)["xyxy"]
    mined = mined[(mined[:, :2] >= 0).all(axis=1) & (mined[:, 2:] <= (200, 140)).all(axis=1)]
    found = _core.Cascade(cascade_arrays(stages)).detect(picture, 1.1, None, (20, 14), (20, 14), False, 1)[0]
    found[:, 2:] += found[:, :2]
    assert len(mined) > 100
    assert sorted(mined.tolist()) == sorted(found[found[:, 3] <= 140].tolist())


def test_contrast_is_judged_as_opencv_does():
    windows = np.full((2, 8, 8), 100, np.uint8)
    windows[0, :, 4:], windows[1, :, 4:] = 119, 121
    assert [cv2.meanStdDev(one[1:-1, 1:-1])[1].item() for one in windows] == [9.5, 10.5]
    assert _core.WindowBank(windows, True).has_contrast().tolist() == [False, True]
