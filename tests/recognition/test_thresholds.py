"""The default threshold passes known people and stops strangers."""

import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from helpers.error_rates import face_set, identify_rates, pair_confidences, random_gallery, verify_rates

pytestmark = pytest.mark.filterwarnings("ignore::haarvest.HaarvestWarning")
each_set = pytest.mark.parametrize("name", ["orl", "yale_b"])


@each_set
def test_verify_in_every_light(shared, name):
    faces = face_set(shared, name)
    who, _ = random_gallery(faces, 20, np.random.default_rng(0))
    true_pairs, strangers = verify_rates(who, faces.where(~np.isin(faces.person, who.names)))
    assert true_pairs >= 0.8
    assert strangers.max() <= 0.02


def test_verify_with_a_gallery_from_another_camera(shared, everyone):
    faces = face_set(shared, "yale_b").half(1)
    assert verify_rates(everyone, faces.where(faces.light % 6 == 0))[1].max() <= 0.02


def test_the_measurement_agrees_with_verify(shared, everyone):
    faces = face_set(shared, "orl").where(slice(7, 13))
    single = [[everyone.verify(a, b).confidence for b in faces.images] for a in faces.images]
    assert pair_confidences(everyone, faces) == pytest.approx(np.array(single), abs=1e-3)


@pytest.mark.parametrize(("name", "galleries"), [("orl", 6), ("yale_b", 2)])
@pytest.mark.parametrize("people", [1, 4, 9, 12])
def test_small_galleries_name_their_people(shared, name, galleries, people):
    faces = face_set(shared, name).half(1)
    known, strangers = identify_rates(faces.where(faces.is_mild), people, galleries)
    assert known >= 0.85
    assert strangers.mean() <= 0.02


@pytest.mark.parametrize("people", [1, 12])
def test_what_is_no_face_matches_nothing(shared, people):
    who, _ = random_gallery(face_set(shared, "orl"), people, np.random.default_rng(0))
    noise, ramp = np.random.default_rng(0).integers(256, size=(112, 92), dtype=np.uint8), np.indices((112, 92))
    clouds = Image.fromarray(noise[:12, :10]).resize((92, 112), Image.Resampling.BICUBIC)
    images = [noise * 0, noise * 0 + 255, noise, noise // 64, clouds, ramp[0], ramp[1] // 8 % 2 * 255]
    assert not any(who.verify(a, b) for a in images for b in images)
    assert not any(who.identify(image).name is not None for image in images)
    assert hv.Recognizer().enroll("nobody", noise * 0).identify(noise * 0).name is None
