"""The methods on outside sets."""

import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from helpers.face_sets import hit_rate, in_photo, in_photos, landmark_errors, yale

pytestmark = pytest.mark.filterwarnings("ignore::haarvest.HaarvestWarning")


@pytest.mark.parametrize(
    ("method", "on_orl", "on_yale"), [("auto", 0.98, 0.95), ("eigen", 0.92, 0.85), ("fisher", 0.95, 0.85)]
)
def test_rank1(shared, orl, method, on_orl, on_yale):
    for (gallery, probes), least in ((orl, on_orl), (yale(shared), on_yale)):
        assert hit_rate(hv.Recognizer(method).fit(*gallery).predict(probes.pictures), probes.names) >= least


def test_trait_code_rank1(orl):
    gallery, probes = orl
    assert hit_rate(hv.Recognizer("ftc").fit(*gallery).predict(probes.pictures), probes.names) >= 0.9


@pytest.mark.parametrize("first", [1, 11, 21, 31])
def test_strangers_are_not_named(orl, first):
    result = hv.Recognizer().fit(*orl[0].without(*(f"s{n}" for n in range(first, first + 10)))).evaluate(*orl[1])
    assert (result.probes, result.strangers) == (150, 50)
    assert result.known_named >= 0.9
    assert result.strangers_named <= 0.03


@pytest.mark.parametrize("people", [1, 2])
def test_a_tiny_gallery_knows_strangers(orl, people):
    gallery, probes = orl
    results = [
        hv.Recognizer().fit(*gallery.of(*(f"s{first + n}" for n in range(people)))).evaluate(*probes)
        for first in range(1, 40, 6)
    ]
    assert np.mean([result.strangers_named for result in results]) <= 0.02
    assert np.mean([result.known_named for result in results]) >= 0.85


def test_verify_on_people_outside_the_gallery(orl, dozen):
    who, others = hv.Recognizer().fit(*dozen[0]), orl[1].without(*dozen[0].names).pictures
    assert np.mean([who.verify(others[i], others[i + 1]).same for i in range(0, 140, 5)]) >= 0.7
    assert np.mean([who.verify(others[i], others[i + 5]).same for i in range(135)]) <= 0.04
    assert who.verify(others[0], others[1]) == pytest.approx(who.verify(others[1], others[0]), abs=1e-4)


def test_portraits_and_crops_mix(orl, everyone):
    gallery, probes = orl[0], orl[1].where(lambda place, _: place % 2)
    of_portraits, portraits = hv.Recognizer().fit(*in_photos(gallery, 1, 10)), in_photos(probes, 2, 10)
    for who, asked in ((of_portraits, portraits), (of_portraits, probes), (everyone, portraits)):
        assert hit_rate(who.predict(asked.pictures), asked.names) >= 0.95


def test_turning_costs_little(orl, everyone):
    rates = []
    for degrees in (0, 15):
        found = [everyone.recognize(photo) for photo in in_photos(orl[1], 0, degrees).pictures]
        rates.append(hit_rate([faces[0].name if faces else None for faces in found], orl[1].names))
    assert rates[0] >= 0.85
    assert rates[1] >= rates[0] - 0.03


def test_recognize_names_everyone_in_their_place(orl, everyone):
    rng = np.random.default_rng(0)
    photo = np.hstack([in_photo(orl[0].of(name).pictures[0], rng) for name in ("s3", "s7")])
    faces = [face for face in everyone.recognize(photo) if face.name]
    assert {(face.name, int(face.xyxy[0] // 320)) for face in faces} == {("s3", 0), ("s7", 1)}
    assert all(((face.xyxy[:2] < face.landmarks) & (face.landmarks < face.xyxy[2:])).all() for face in faces)
    assert everyone.recognize(np.zeros((200, 200), np.uint8)) == []


def test_crops_of_any_size(dozen):
    rng = np.random.default_rng(0)
    gallery, probes = (
        [
            Image.fromarray(crop).resize((side, int(side * rng.uniform(1.1, 1.3))))
            for crop in part.pictures
            for side in [int(rng.integers(50, 200))]
        ]
        for part in dozen
    )
    assert hit_rate(hv.Recognizer().fit(gallery, dozen[0].names).predict(probes), dozen[1].names) >= 0.95


@pytest.mark.parametrize("box", [(4.4, -6.4, 59.6, 61.4), (0, 0, 64, 64), (10, 2, 60, 60), (-6, -12, 62, 66)])
def test_landmarks_whatever_the_box(shared, box):
    errors = landmark_errors(shared, 400, box)
    assert errors.mean() < 0.077
    assert np.median(errors) < 0.06
