"""A cascade file as an ordinary detector."""

import csv
import io
import pickle
import runpy
import subprocess
import sys
import zipfile

import cv2
import numpy as np
import pytest

import haarvest as hv
from helpers.stand_ins import FIXTURES

FACE = cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml"


@pytest.fixture(scope="module")
def detector():
    return hv.load(FACE)


def test_boxes_are_opencvs_ranked_by_their_support(detector, group_photo):
    boxes, counts = cv2.CascadeClassifier(FACE).detectMultiScale2(group_photo)
    support = dict(zip(map(tuple, boxes.tolist()), counts.tolist(), strict=True))
    assert [support[tuple(box)] for box in detector(group_photo).xywh.tolist()] == sorted(counts, reverse=True)


def test_confidence_ranks_better_than_opencvs_neighbour_counts(detector, photos, shared):
    scorer = runpy.run_path(str(shared / "score.py"))
    found = [
        dict(zip(("x1", "y1", "x2", "y2"), box.xyxy, strict=True), source=path.name, confidence=box.confidence)
        for path in photos
        for box in detector(path, threshold=0)
    ]
    opencvs_ap = 0.904
    assert scorer["score"](scorer["read"](shared / "data/faces/cmu_mit/truth.csv"), found, 0.3)["ap"] > opencvs_ap


def test_saved_and_pickled_copies_agree(detector, group_photo, tmp_path):
    found = detector(group_photo)
    detector.save(tmp_path / "face.hv")
    for copy in (hv.load(tmp_path / "face.hv"), pickle.loads(pickle.dumps(detector))):
        assert np.array_equal(copy(group_photo).xyxy, found.xyxy)
        assert np.array_equal(copy(group_photo).confidence, found.confidence)


def test_first_format_version_still_loads():
    """The file holds four stumps that ask for a dark 6x6 square in the middle of a 12x12 window."""
    image = np.full((80, 100), 220, np.uint8)
    image[30:48, 50:68] = 20
    found = hv.load(FIXTURES / "dark_square.hv")(image)
    assert len(found) == 1
    assert found.xyxy.reshape(2, 2).mean(axis=0) == pytest.approx((59, 39), abs=1.5)


def test_command_line(detector, photos):
    command = [sys.executable, "-m", "haarvest", "detect", photos[0], "--model", FACE]
    rows = csv.DictReader(io.StringIO(subprocess.check_output(command, text=True)))
    assert [float(row["x1"]) for row in rows] == detector(photos[0]).xyxy[:, 0].tolist() != []


def test_classify(detector, shared, group_photo):
    with zipfile.ZipFile(shared / "data/faces/caltech_crops.zip") as archive:
        faces = [archive.read(name) for name in archive.namelist()[7::70]]
    assert detector.classify(faces).is_object.mean() > 0.9
    legs = [group_photo[-90:-30, x : x + 60] for x in range(0, 360, 20)]
    assert not detector.classify([*legs, np.zeros((1, 1, 3), np.uint8)]).is_object.any()


def test_score_map_peaks_at_each_object(detector, group_photo):
    scores, found = detector.score_map(group_photo), detector(group_photo)
    x, y = found.xyxy.reshape(-1, 2, 2).mean(axis=1).astype(int).T
    assert scores.shape == group_photo.shape
    assert np.array_equal(scores[y, x], found.confidence)


def test_angles(detector, group_photo):
    upright, lying = detector(group_photo), np.rot90(group_photo)
    assert len(detector(lying, angles=(90,))) == len(upright) > len(detector(lying)) + 5


def test_size_limits(detector, group_photo):
    small = cv2.resize(group_photo, None, fx=0.33, fy=0.33, interpolation=cv2.INTER_AREA)
    assert len(detector(small, min_size=10)) > len(detector(small))
    sides = detector(group_photo, min_size=40, max_size=50).xywh[:, 2]
    assert 40 <= sides.min() <= sides.max() <= 50
    assert not len(detector(group_photo, min_size=5000, threshold=0))


def test_wide_window_that_does_not_fit_finds_nothing_smaller(group_photo):
    smiles, image = hv.load(cv2.data.haarcascades + "haarcascade_smile.xml"), group_photo[:, 120:180]
    assert len(smiles(image, min_size=25, threshold=0))
    assert not len(smiles(image, min_size=50, threshold=0))
