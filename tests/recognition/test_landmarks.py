"""Landmarks on request."""

import pickle

import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from helpers.stand_ins import ASTRONAUT


def first(image, **options):
    return hv.detect(image, landmarks=True, **options).landmarks[0]


def test_they_follow_their_boxes():
    found = hv.detect(ASTRONAUT, threshold=0, landmarks=True)
    assert found == hv.detect(ASTRONAUT, threshold=0)
    assert hv.detect(ASTRONAUT).landmarks is None
    assert found.landmarks.shape == (len(found), 5, 2)
    for same in (found[0].landmarks, found[::-1].landmarks[-1], pickle.loads(pickle.dumps(found)).landmarks[0]):
        assert np.array_equal(same, first(ASTRONAUT))
    assert hv.detect(np.zeros((50, 50), np.uint8), landmarks=True).landmarks.shape == (0, 5, 2)


def test_they_stay_in_the_pictures_pixels(tmp_path):
    plain, image = first(ASTRONAUT), Image.open(ASTRONAUT)
    assert first(ASTRONAUT, region=(100, 20, 400, 300)) == pytest.approx(plain, abs=2)
    image.resize((2048, 2048)).save(tmp_path / "large.jpg")
    assert first(tmp_path / "large.jpg", min_size=120) / 4 == pytest.approx(plain, abs=2)
    stored = image.transpose(Image.Transpose.ROTATE_90)
    stored.getexif()[0x0112] = 6
    assert first(stored) == pytest.approx(np.c_[plain[:, 1], image.width - plain[:, 0]], abs=2)


@pytest.mark.parametrize("degrees", [-25, 25])
def test_they_turn_with_the_face(degrees):
    centre, plain = 225 + 120j, first(ASTRONAUT) @ (1, 1j)
    turned = Image.open(ASTRONAUT).rotate(degrees, Image.Resampling.BICUBIC, center=(centre.real, centre.imag))
    expected = (plain - centre) * np.exp(-1j * np.radians(degrees)) + centre
    assert abs(first(turned, angles=(degrees,)) @ (1, 1j) - expected).max() < 4
