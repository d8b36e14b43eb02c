"""The evolved cascade's kernels against plain NumPy, and against each other."""

from dataclasses import replace

import numpy as np
import pytest

from haarvest import _core
from haarvest._detection.channels import Window
from haarvest._methods.evolve.samples import WindowSamples
from haarvest._methods.evolve.soft_cascade import BoxRegression, SoftCascade, WeakLearners, scanner_of
from haarvest._methods.evolve.species import LearnerSpecies
from haarvest._training.data.augmentation import Augmentation, Positives
from haarvest._training.data.features import FeatureExtractor
from haarvest._training.data.images import AnnotatedImage

NOTHING_TO_AVOID = np.empty((0, 6), np.float32)


def plain_scores(descriptions, window, learners):
    """Without the floors."""
    channels = len(window.channel_names)
    shape = (window.height + 1, channels, window.width + 1)
    integrals = descriptions[:, : np.prod(shape)].reshape(-1, *shape).astype(np.int64)

    def mean(channel, x, y, width, height):
        corners = integrals[:, y : y + height + 1 : height, channel, x : x + width + 1 : width]
        total = (corners[:, 0, 0] - corners[:, 0, 1] - corners[:, 1, 0] + corners[:, 1, 1]) % 65536
        boost = 1 << (256 // (width * height)).bit_length() - 1
        return total * boost * round(2**21 / (width * height * boost)) >> 16

    scores = 0
    for rects, binnings, table in zip(
        learners.rects.tolist(), learners.binnings.tolist(), learners.tables, strict=True
    ):
        joint = 0
        for (plus, minus), (low, scale) in zip(rects, binnings, strict=True):
            value = mean(*plus) - (mean(*minus) if minus[3] else 0)
            joint = 4 * joint + ((value - low) * scale >> 16).clip(0, 3)
        scores = scores + table[joint].astype(int)
    return scores


def random_cascade(window, features, rng):
    learners = WeakLearners.blank(40, features)
    learners.rects[:] = LearnerSpecies(window, features, 1, rng).random(40, rng).reshape(learners.rects.shape)
    learners.binnings[:] = rng.integers((-1000, 50), (1000, 300), learners.binnings.shape)
    learners.tables[:] = rng.integers(-20, 20, learners.tables.shape)
    return SoftCascade(window, learners, 40, object_box=(0, 0, *window.pixel_shape[::-1]), min_size=2 * min(window[:2]))


@pytest.mark.parametrize("seed", range(6))
def test_a_window_scores_the_same_in_a_scan_in_the_bank_and_in_numpy(pairs, backend, seed):
    rng = np.random.default_rng(seed)
    width, height = rng.integers(5, 24, 2).tolist() if seed < 4 else (28 + seed, 6)  # About the widest vector.
    window = Window(width, height, seed % 2 == 0, seed < 2)
    cascade = replace(random_cascade(window, 2 + seed % 2, rng), dense_rounds=int(rng.integers(60)))
    samples = WindowSamples(cascade.frame, [256], 1)
    quarry = _core.Pyramid(pairs[seed][0], window.colour), cascade.min_size, np.inf, NOTHING_TO_AVOID
    mined = scanner_of([cascade], 3).mine([quarry], (10**5, seed, -np.inf), samples.rows, 2)[0]
    rows = mined[:, 0].astype(np.intp)
    samples.adopt(samples.parts[0], rows, 1.0, cascade.learners)
    assert len(np.unique(mined[:, 6])) > 20
    assert np.array_equal(samples.scores, mined[:, 6])
    assert np.array_equal(samples.raw_scores, plain_scores(samples.rows[rows], window, cascade.learners))


def test_a_patch_that_is_cut_for_training_has_the_scan_s_channels(pairs):
    rng, window = np.random.default_rng(0), Window(12, 12, True, False)
    cascade, pyramid = random_cascade(window, 3, rng), _core.Pyramid(pairs[0][0], False)
    scanned = np.empty((64, cascade.frame.description_len), np.uint16)
    mined = scanner_of([cascade], 4).mine([(pyramid, 24, 24, NOTHING_TO_AVOID)], (10**6, 0, -np.inf), scanned, 1)[0]
    cut = np.empty_like(scanned)
    objects = Positives([AnnotatedImage(pyramid)], [mined[:, 2:6]], [], False)
    FeatureExtractor(window, cascade.object_box, rng, 1).extract(objects, np.arange(64), Augmentation(), cut)
    assert np.array_equal(plain_scores(cut, window, cascade.learners) * _core.SCORE_UNIT, mined[:, 6])


def test_packing_survivors_changes_no_box(signs, unseen, backend):
    cascade, picture = replace(signs._cascades[0], dense_rounds=1000), unseen[0][0]
    found = [
        scanner_of([replace(cascade, dense_rounds=rounds)], 4).detect(picture, None, None, 1)[0]
        for rounds in (90, 1000)
    ]
    assert found[0] == pytest.approx(found[1], abs=0.5)


def test_skipping_odd_rows_leaves_the_even_ones_as_they_were(signs, unseen, backend):
    cascade, picture = replace(signs._cascades[0], regression=BoxRegression()), unseen[0][0]
    every, even = (
        {tuple(row) for row in scanner_of([replace(cascade, skips_odd_rows=skips)], 4).windows(picture, None, None, 1)}
        for skips in (False, True)
    )
    assert even < every
    assert len(even) > len(every) / 3


def test_mined_weights_add_up_to_all_windows(pairs):
    cascade = random_cascade(Window(8, 8, False, False), 2, np.random.default_rng(1))
    out = np.empty((2048, cascade.frame.description_len), np.uint16)
    quarries = [(_core.Pyramid(picture, False), 16, np.inf, NOTHING_TO_AVOID) for picture, _ in pairs]
    mined, cutoff, scanned = scanner_of([cascade], 4).mine(quarries, (10**7, 0, -np.inf), out, 2)
    assert np.exp(np.maximum(cutoff - mined[:, 6], 0)).sum() / scanned == pytest.approx(1, abs=0.2)
