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
from haarvest._training.mining import MiningImage


def plain_scores(descriptions, window, learners):
    """Score the windows without any reject threshold."""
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
    samples = WindowSamples(_core.ChannelWindow(*cascade.window), [256], 1)
    image = MiningImage(_core.Pyramid(pairs[seed][0], window.colour), cascade.min_size)
    mined = scanner_of([cascade], 3).mine([image], samples.rows, budget=10**5, seed=seed, threads=2)[0]
    rows = mined["row"].astype(np.intp)
    samples.adopt(samples.parts[0], rows, 1.0, cascade.learners)
    assert len(np.unique(mined["score"])) > 20
    assert np.array_equal(samples.scores, mined["score"])
    assert np.array_equal(samples.raw_scores, plain_scores(samples.rows[rows], window, cascade.learners))


def test_a_patch_that_is_cut_for_training_has_the_scan_s_channels(pairs):
    rng, window = np.random.default_rng(0), Window(12, 12, True, False)
    cascade, pyramid = random_cascade(window, 3, rng), _core.Pyramid(pairs[0][0], False)
    scanned = np.empty((64, _core.ChannelWindow(*cascade.window).descriptor_len), np.uint16)
    mined = scanner_of([cascade], 4).mine([MiningImage(pyramid, 24, 24)], scanned, budget=10**6)[0]
    cut = np.empty_like(scanned)
    objects = Positives([AnnotatedImage(pyramid)], [mined["xyxy"]], [], False)
    FeatureExtractor(window, cascade.object_box, rng, 1).extract(objects, np.arange(64), Augmentation(), cut)
    assert np.array_equal(plain_scores(cut, window, cascade.learners) * _core.SCORE_UNIT, mined["score"])


def test_packing_survivors_changes_no_box(signs, unseen, backend):
    cascade, picture = replace(signs._cascades[0], dense_rounds=1000), unseen[0][0]
    found = [
        scanner_of([replace(cascade, dense_rounds=rounds)], 4).detect(picture, None, None, 1)[0]
        for rounds in (90, 1000)
    ]
    assert found[0]["xyxy"] == pytest.approx(found[1]["xyxy"], abs=0.5)
    assert found[0]["confidence"] == pytest.approx(found[1]["confidence"], abs=0.05)


def test_skipping_odd_rows_leaves_the_even_ones_as_they_were(signs, unseen, backend):
    cascade, picture = replace(signs._cascades[0], regression=BoxRegression()), unseen[0][0]
    every, even = (
        {
            row.tobytes()
            for row in scanner_of([replace(cascade, skips_odd_rows=skips)], 4).windows(picture, None, None, 1)
        }
        for skips in (False, True)
    )
    assert even < every
    assert len(even) > len(every) / 3


@pytest.mark.parametrize("temperature", [1, 4])
def test_mined_weights_add_up_to_all_windows(pairs, temperature):
    cascade = random_cascade(Window(8, 8, False, False), 2, np.random.default_rng(1))
    out = np.empty((2048, _core.ChannelWindow(*cascade.window).descriptor_len), np.uint16)
    images = [MiningImage(_core.Pyramid(picture, False), 16) for picture, _ in pairs]
    mined, cutoff, scanned = scanner_of([cascade], 4).mine(
        images, out, budget=10**7, temperature=temperature, threads=2
    )
    assert np.exp(np.maximum(cutoff - mined["score"] / temperature, 0)).sum() / scanned == pytest.approx(1, abs=0.2)


def test_a_confidence_is_its_calibrated_box_score(signs, unseen):
    rows, cascade = scanner_of(signs._cascades[:1], 4).detect(unseen[0][0], None, None, 1), signs._cascades[0]
    midpoint, slope = cascade.postprocessing.calibration
    assert len(rows)
    assert rows["confidence"] == pytest.approx(1 / (1 + (midpoint / rows["box_score"]) ** slope), rel=1e-5)


def test_a_colour_cast_moves_the_colours_alone(pairs):
    window, rng = Window(8, 8, False, True), np.random.default_rng(0)
    objects = Positives([AnnotatedImage(_core.Pyramid(pairs[0][0], True))], [np.float32([[20, 20, 36, 36]])], [], False)
    extractor = FeatureExtractor(window, (0, 0, 16, 16), rng, 1)
    plain, cast = (
        extractor.pooled(objects, np.zeros(8, np.intp), Augmentation(colour_cast=deviation))[0] for deviation in (0, 10)
    )
    changed = set(extractor.pools()[(plain != cast).any(axis=0), 0].tolist())
    assert len(changed) == 2
    assert not any(window.channel_names[channel] in window._replace(colour=False).channel_names for channel in changed)
