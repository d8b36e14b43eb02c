"""Cascade files, good and bad, and the detectors that they give."""

import pickle
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

import haarvest as hv
from haarvest import opencv
from haarvest.models import container

FACE = cv2.data.haarcascades + "haarcascade_frontalface_alt2.xml"
NEW = Path(cv2.data.haarcascades, "haarcascade_russian_plate_number.xml").read_text()
OLD = Path(cv2.data.haarcascades, "haarcascade_license_plate_rus_16stages.xml").read_text()
LBP = Path("/usr/share/opencv4/lbpcascades/lbpcascade_silverware.xml").read_text()
NOISE = np.random.default_rng(0).integers(0, 256, (90, 100), np.uint8)
BAD = {
    "empty": "",
    "not an OpenCV cascade": "<?xml version='1.0'?><opencv_storage><matrix>1</matrix></opencv_storage>",
    "HTML page": "<!DOCTYPE html><html></html>",
    "cut short": NEW[: len(NEW) // 2],
    "entities": '<!DOCTYPE a [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><opencv_storage>&b;</opencv_storage>',
    "nest": "<opencv_storage>" + "<a>" * 100_000,
    "attributes": "<opencv_storage " + " ".join(f"a{i}='1'" for i in range(100_000)) + "/>",
    "outside": OLD.replace("32 2 8 6 -1.", "60 2 8 6 -1."),
    "cyclic": Path(FACE).read_text().replace("0 1 0 4.3272329494357109e-03 -1 -2", "0 1 0 0.1 1 -2"),
    "no number": OLD.replace("32 2 8 6 -1.", "32 2 8 6 -1,5"),
    "not finite": OLD.replace("32 2 8 6 -1.", "32 2 8 6 1e99"),
    "HOG": NEW.replace("HAAR", "HOG"),
    "window is": OLD.replace("64 16<", "64000 16<"),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_files_are_refused_with_their_name_and_cause(cause, tmp_path):
    path = tmp_path / "bad.xml"
    path.write_text(BAD[cause])
    classifier = opencv.CascadeClassifier(FACE)
    assert not classifier.load(path)
    assert classifier.empty()
    for use in (lambda: hv.load(path), lambda: classifier.detectMultiScale(NOISE), classifier.getOriginalWindowSize):
        with pytest.raises(hv.HaarvestError, match=rf"bad\.xml: .*{cause}"):
            use()


def test_missing_file():
    with pytest.raises(hv.HaarvestError, match=r"nowhere\.xml: No such file"):
        opencv.CascadeClassifier("nowhere.xml").detectMultiScale(NOISE)


def test_files_as_editors_save_them():
    clean = hv.load(OLD.encode()).to_bytes()
    for text in ("\ufeff" + OLD, OLD.replace("\n", "\r\n"), "\n" + OLD + "\n\n", "<!-- a -- b -->\n" + OLD):
        assert hv.load(text.encode()).to_bytes() == clean
    assert hv.load(OLD.replace("stage 0", "étape 0").encode("latin-1")).to_bytes() == clean


def loads_and_runs(content):
    try:
        detector = hv.load(content)
    except hv.HaarvestError:
        return False
    assert np.isfinite(detector(NOISE, threshold=0).confidence).all()
    return True


@pytest.mark.parametrize("text", [NEW, OLD, LBP], ids=["new", "old", "lbp"])
def test_mutated_xml_runs_or_is_refused(text):
    rng, outcomes = np.random.default_rng(1), set()
    tokens = list(re.finditer(r"<[^>]*>|[^\s<]+", text))
    words = [
        "",
        "0",
        "1",
        "-1",
        "2",
        "19",
        "1000",
        "-2147483648",
        "2147483647",
        "3e38",
        "nan",
        "<_>",
        "</_>",
        "<_/>",
        "&x;",
        "é",
    ]
    for _ in range(300):
        token = tokens[rng.integers(40 if rng.random() < 0.2 else len(tokens))]
        word = rng.choice(words) if rng.random() < 0.8 else tokens[rng.integers(len(tokens))][0]
        outcomes.add(loads_and_runs((text[: token.start()] + word + text[token.end() :]).encode()))
    assert outcomes == {True, False}


@pytest.mark.parametrize("text", [NEW, LBP], ids=["haar", "lbp"])
def test_mutated_model_file_runs_or_is_refused(text):
    rng, outcomes = np.random.default_rng(2), set()
    header, arrays = container.unpack(hv.load(text.encode()).to_bytes(), "")
    for _ in range(300):
        name = rng.choice(list(arrays))
        array = arrays[name].copy()
        if array.size and rng.random() < 0.7:
            array.flat[rng.integers(array.size)] = rng.choice([0, 1, -1, 7, 300, 2**31 - 1, -(2**31)], 1).astype(
                array.dtype
            )[0]
        else:
            array = [array[1:], array.ravel(), array.astype(float), array[:0], array[None]][rng.integers(5)]
        outcomes.add(loads_and_runs(container.pack(header, {**arrays, name: array})))
    assert outcomes == {True, False}


def test_detector_keeps_opencvs_boxes_and_ranks_by_their_support(group_photo, tmp_path):
    detector = hv.load(FACE)
    found = detector(group_photo)
    boxes, counts = cv2.CascadeClassifier(FACE).detectMultiScale2(group_photo)
    support = dict(zip(map(tuple, boxes.tolist()), counts.tolist(), strict=True))
    assert [support[tuple(box)] for box in found.xywh.tolist()] == sorted(counts, reverse=True)
    detector.save(tmp_path / "face.hv")
    for copy in (hv.load(tmp_path / "face.hv"), pickle.loads(pickle.dumps(detector))):
        assert np.array_equal(copy(group_photo).confidence, found.confidence)
    x, y, w, h = found.xywh[0]
    assert detector.classify([group_photo[y : y + h, x : x + w], NOISE]).confidence.argmax() == 0


def test_detector_size_limits(group_photo):
    detector, small = hv.load(FACE), cv2.resize(group_photo, None, fx=0.33, fy=0.33, interpolation=cv2.INTER_AREA)
    assert len(detector(small, min_size=10)) > len(detector(small))
    sides = detector(group_photo, min_size=40, max_size=50).xywh[:, 2]
    assert 40 <= sides.min() <= sides.max() <= 50
    assert not len(detector(group_photo, min_size=5000, threshold=0))


@pytest.mark.parametrize(
    "options",
    [
        {"scaleFactor": 1},
        {"scaleFactor": 1 + 1e-12},
        {"minSize": 30},
        {"minNeighbors": 2.5},
        {"image": NOISE / 2},
        {"image": "a.png"},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(hv.HaarvestError, match=next(iter(options))):
        opencv.CascadeClassifier(FACE).detectMultiScale(**{"image": NOISE} | options)
