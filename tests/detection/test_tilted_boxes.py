"""The angles and corners of detections, and the choice of one box for each object."""

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from haarvest._detection.tilted_boxes import TiltedBoxes


def boxes_of(*rows):
    x, y, width, height, angle = np.array(rows, np.float64).T
    return TiltedBoxes(x + 1j * y, (width + 1j * height) / 2, angle)


def kept(*rows, scores=None, classes=None):
    scores, classes = np.array(scores or [1] * len(rows), np.float32), np.array(classes or [0] * len(rows))
    return boxes_of(*rows).distinct(scores, classes, len(rows))


def test_corners_are_those_of_opencv():
    for x, y, width, height, angle in np.random.default_rng(0).uniform(5, 360, (20, 5)):
        theirs = cv2.boxPoints(((x, y), (width, height), -angle))  # These start at the bottom left.
        assert boxes_of((x, y, width, height, angle)).corners()[0] == pytest.approx(np.roll(theirs, -1, 0), abs=1e-3)


def test_thin_neighbours_stay_apart_though_their_upright_boxes_overlap():
    assert list(kept((50, 50, 10, 80, 45), (58, 42, 10, 80, 45))) == [0, 1]


def test_an_object_is_kept_once_for_each_class():
    whole, crosswise, end = (50, 50, 10, 80, 0), (50, 51, 10, 80, 90), (50, 20, 8, 25, 10)
    assert list(kept(whole, crosswise, end, whole, classes=[0, 0, 0, 1])) == [0, 3]


def test_a_weak_box_between_two_sure_ones_is_dropped():
    rows = (0, 0, 40, 40, 0), (62, 0, 40, 40, 0), (31, 0, 40, 40, 0)
    assert list(kept(*rows, scores=[90, 80, 5])) == [0, 1]
    assert list(kept(*rows, scores=[90, 80, 70])) == [0, 1, 2]


def test_the_angle_lies_between_the_scanned_ones_and_ignores_a_half_turn():
    assert kept((0, 0, 30, 40, 0), (0, 0, 30, 40, 345), (0, 0, 30, 40, 180)) == {0: pytest.approx(-7.5)}


@pytest.fixture(scope="module")
def tilted(grey):
    return Image.fromarray(grey).rotate(60, Image.Resampling.BILINEAR)


def test_tilts_follow_the_region_and_ignore_the_threshold(face, grey, tilted):
    options = {"angles": range(0, 360, 30), "min_size": 60}
    found = face(tilted, **options)[:1]
    assert found.angle[0] == pytest.approx(60, abs=15)
    assert found.corners[0].mean(axis=0) == pytest.approx(found.xyxy[0].reshape(2, 2).mean(axis=0), abs=1)
    assert face(tilted, threshold=0, **options)[:1] == found
    moved = face(np.pad(tilted, ((40, 0), (70, 0))), region=(70, 40, 9999, 9999), **options)
    assert moved.corners[0] == pytest.approx(found.corners[0] + (70, 40), abs=0.01)
    assert face(grey).angle is None and face(grey[:9, :9], angles=[30]).corners.shape == (0, 4, 2)


@pytest.mark.parametrize("exif", range(2, 9))
def test_corners_are_in_a_pillow_image_s_own_pixels(face, tilted, exif):
    stored = tilted.copy()
    stored.getexif()[0x0112] = {6: 8, 8: 6}.get(exif, exif)
    stored = ImageOps.exif_transpose(stored)
    bare = Image.fromarray(np.asarray(stored))
    stored.getexif()[0x0112] = exif
    found, plain = face(stored, angles=[60], min_size=60), face(bare, angles=range(0, 360, 30), min_size=60)
    assert abs((found.angle[0] - plain.angle[0] + 180) % 360 - 180) < 20
    assert np.abs(found.corners[0] - plain.corners[0]).max() < 0.4 * np.ptp(plain.corners[0], axis=0).min()
