"""Cascade files, good and bad, and the detectors that they give."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest

import haarvest as hv
from haarvest import opencv
from haarvest._detection import container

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
    numbers = [0, 1, -1, 2, 19, 1000, -(2**31), 2**31 - 1, 3e38, np.nan]
    words = [*map(str, numbers), "", "<_>", "</_>", "<_/>", "&x;", "é"]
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


@pytest.mark.parametrize("name", ["stage_thresholds", "stage_sizes", "tree_sizes", "leaves"])
def test_stored_list_with_a_second_axis_is_refused(name):
    header, arrays = container.unpack(hv.load(NEW.encode()).to_bytes(), "")
    with pytest.raises(hv.HaarvestError, match=f"{name} must have one axis"):
        hv.load(container.pack(header, {**arrays, name: arrays[name][None]}))


def test_huge_file_is_refused_unparsed():
    with pytest.raises(hv.HaarvestError, match="larger than a cascade may be"):
        hv.load(b"<opencv_storage>" + b"<a/>" * 9_000_000)


def test_names_in_any_script_and_type(tmp_path):
    path = tmp_path / "顔 é.xml"
    path.write_text(OLD)
    for name in (path, str(path), bytes(path)):
        assert opencv.CascadeClassifier(filename=name).getOriginalWindowSize() == (64, 16)
    with pytest.raises(hv.HaarvestError, match="filename"):
        opencv.CascadeClassifier().load(None)


@pytest.mark.parametrize(
    "options",
    [
        {"scaleFactor": 1},
        {"scaleFactor": 1 + 1e-12},
        {"minSize": 30},
        {"flags": (30, 30)},
        {"minNeighbors": 2.5},
        {"image": NOISE / 2},
        {"image": "a.png"},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(hv.HaarvestError, match=next(iter(options))):
        opencv.CascadeClassifier(FACE).detectMultiScale(**{"image": NOISE} | options)
