"""The scans and the SVM, against NumPy and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import LinearSVC

import haarvest as hv
from haarvest import _core
from haarvest._detection.channels import Window
from haarvest._methods.hog.model import Template, hog
from haarvest._methods.trees.conversion import converted
from haarvest._methods.trees.features import means_of, squares_in
from haarvest._methods.trees.model import Forest
from haarvest._training.data.augmentation import Augmentation, Positives
from haarvest._training.data.features import FeatureExtractor
from haarvest._training.data.images import AnnotatedImage
from haarvest._training.mining import MiningImage
from helpers.shapes import scene, texture
from helpers.stand_ins import FIXTURES

WINDOW = Window(7, 12, signed=True, colour=True)
BOX = (0, 0, 14, 24)


def every_window(scanner, pixels, size, features):
    """The boxes, scores and features of one level."""
    out = np.zeros((60_000, features), np.uint16)
    image = MiningImage(_core.Pyramid(pixels, True), size, size)
    found = scanner.mine([image], out, budget=1 << 60, threads=2)[0]
    assert len(found) < len(out)
    return found["xyxy"], found["score"], out[found["row"]]


@pytest.mark.parametrize(
    ("cell", "signed", "shape"), [(3, True, (30, 450)), (2, False, (230, 24)), (8, False, (88, 72))]
)
def test_a_scan_scores_the_blocks_of_the_descriptor(backend, cell, signed, shape):
    pixels, rng = texture(*shape), np.random.default_rng(0)
    weights = rng.integers(-3000, 3000, (4, 3, 72 if signed else 36), np.int16)
    template = Template(weights, 1e-7, 0.25, -1e6, object_box=(0, 0, 4 * cell, 5 * cell), min_size=4 * cell)
    boxes, scores, features = every_window(
        _core.hog_scanner([template], cell, signed, 4), pixels, 4 * cell, weights.size
    )
    np.testing.assert_allclose(scores, features @ weights.ravel().astype(float) * 1e-7 + 0.25, atol=1e-6)

    blocks = (hog(pixels, cell, signed) * _core.HOG_UNIT).transpose(0, 1, 4, 2, 3)
    expected = np.lib.stride_tricks.sliding_window_view(blocks, (4, 3), (0, 1)).transpose(0, 1, 5, 6, 2, 3, 4)
    is_inside = (boxes[:, :2] >= 0).all(axis=1) & (boxes[:, 2:] <= shape[::-1]).all(axis=1)
    np.testing.assert_array_equal(features[is_inside], expected.reshape(-1, weights.size))


@pytest.mark.parametrize("class_id", [0, 1])
def test_the_sketch_changes_no_score_and_keeps_the_likely_windows(backend, class_id):
    detector = hv.load(FIXTURES / "hog_v1.hv")
    header, template = detector.info, detector._templates[class_id]
    pixels, size = np.hstack([scene(seed)[0] for seed in range(100, 104)]), template.min_size

    def scores(reject_threshold):
        scanner = _core.hog_scanner(
            [replace(template, reject_threshold=reject_threshold)], header["cell_size"], header["signed"], 6
        )
        return {tuple(row["xyxy"]): row["confidence"] for row in scanner.windows(pixels, size, None, 1)}

    every, kept = scores(-1e6), scores(template.reject_threshold)
    assert kept.items() < every.items()
    likely = {box for box, confidence in every.items() if confidence > 1.5 * min(kept.values())}
    assert len(likely) > 20
    assert likely <= kept.keys()


@pytest.mark.parametrize("cost", [1e-6, 1e-4])
def test_the_svm_is_liblinears(backend, cost):
    rng = np.random.default_rng(0)
    signs = np.repeat([1, -1], [150, 350])
    samples = (rng.integers(100, 300, (500, 45)) + signs[:, None] * rng.integers(-15, 15, 45)).astype(np.uint16)
    centre, duals = samples.mean(axis=0).astype(np.float32), np.zeros(500, np.float32)
    peer = LinearSVC(C=cost, loss="hinge", intercept_scaling=200, tol=1e-6, max_iter=10**6).fit(samples - centre, signs)
    for tolerance in (0.5, 1e-3):  # The second fit starts from the first.
        weights, bias = _core.linear_svm(samples, centre, 200, (cost * signs).astype(np.float32), tolerance, duals)
    np.testing.assert_allclose((samples - centre) @ weights + bias, peer.decision_function(samples - centre), atol=0.02)


@pytest.fixture(scope="module")
def planted():
    """A picture that spans several tiles, and a forest with full trees that is fitted to its windows."""
    pixels, rects = np.dstack([texture(220, 660, seed) for seed in range(3)]), squares_in(WINDOW)
    zero = np.zeros(1, np.float32)
    bare = Forest(
        WINDOW, rects, np.empty((0, 3), np.int32), zero, np.ones(1, np.int32), zero, object_box=BOX, min_size=14
    )
    features = every_window(_core.forest_scanner([bare], 4), pixels, 14, len(rects))[2][::7]
    strength = features[:, ::50].sum(axis=1)
    peer = RandomForestClassifier(16, max_leaf_nodes=_core.MAX_LEAVES, random_state=0)
    peer.fit(features, strength > np.quantile(strength, 0.8))
    forest = replace(bare, **converted(peer.estimators_, 0.35)._asdict())
    assert forest.leaf_counts.max() == _core.MAX_LEAVES
    return pixels, forest, peer


def test_a_forest_scores_as_scikit_learn_does(backend, planted):
    pixels, forest, peer = planted
    scanner = _core.forest_scanner([replace(forest, reject_thresholds=0 * forest.reject_thresholds)], 4)
    _, scores, features = every_window(scanner, pixels, 14, len(forest.features))
    np.testing.assert_allclose(scores, peer.predict_proba(features)[:, 1], atol=1e-6)


def test_early_rejection_changes_no_score_and_keeps_the_likely_windows(backend, planted):
    pixels, forest, peer = planted
    scanners = [
        _core.forest_scanner([replace(forest, reject_thresholds=k * forest.reject_thresholds)], 4) for k in (0, 1)
    ]
    (boxes, scores, features), (kept, kept_scores, _) = (
        every_window(one, pixels, 14, len(forest.features)) for one in scanners
    )
    votes = np.array([tree.predict_proba(features)[:, 1] / 16 for tree in peer.estimators_], np.float32)
    passes = (votes.cumsum(axis=0) >= forest.reject_thresholds[:, None]).all(axis=0)
    np.testing.assert_array_equal(kept, boxes[passes])
    np.testing.assert_array_equal(kept_scores, scores[passes])
    assert passes[scores > 0.6].mean() > 0.95 > 0.4 > passes.mean()


def test_training_sees_the_features_that_a_scan_does(planted):
    pixels, forest, _ = planted
    window = WINDOW._replace(colour=False)
    grey = replace(forest, window=window, features=squares_in(window), splits=forest.splits * np.int32((0, 1, 1)))
    scanner = _core.forest_scanner([replace(grey, reject_thresholds=0 * grey.reject_thresholds)], 4)
    boxes, _, features = every_window(scanner, pixels[..., 0], 14, len(grey.features))
    chosen = np.flatnonzero((boxes[:, :2] > 12).all(axis=1) & (boxes[:, 2:] < (640, 200)).all(axis=1))[::500]
    objects = Positives([AnnotatedImage(_core.Pyramid(pixels[..., 0], False))], [boxes[chosen]], [], False)
    descriptions = np.empty((len(chosen), _core.ChannelWindow(*window).descriptor_len), np.uint16)
    FeatureExtractor(window, BOX, np.random.default_rng(0), 1).extract(
        objects, np.arange(len(chosen)), Augmentation(), descriptions
    )
    np.testing.assert_array_equal(means_of(descriptions, window, grey.features), features[chosen])
