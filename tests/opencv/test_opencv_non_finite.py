"""Cascades that hold .Nan or .Inf, as opencv_traincascade sometimes writes them, give OpenCV's own results."""

import re
from pathlib import Path

import cv2
import numpy as np
import pytest

import haarvest as hv
from haarvest import opencv

STOCK = Path("/usr/share/opencv4")
FILES = {
    "stumps": STOCK / "haarcascades/haarcascade_russian_plate_number.xml",
    "trees": STOCK / "haarcascades/haarcascade_lefteye_2splits.xml",
    "old": Path(cv2.data.haarcascades, "haarcascade_license_plate_rus_16stages.xml"),
    "lbp": STOCK / "lbpcascades/lbpcascade_silverware.xml",
}
WORDS = [".Nan", ".NaN", ".nan", "-.NAN", ".Inf", "+.inf", "-.Inf", "-.INF", "-.inf"]
IMAGE = cv2.resize(np.random.default_rng(0).integers(0, 256, (20, 25), np.uint8), (110, 100))
# Leaves, node and stage thresholds, and the weights of rectangles are the only numbers with a point.
REAL = re.compile(r"(?<=[\s>])-?\d+\.\d*(e[-+]\d+)?(?=[\s<])")


def first_stages(kind):
    """Three stages let enough windows through for a change to show."""
    text = re.sub(r"<!--.*?-->", "", FILES[kind].read_text("latin-1"), flags=re.DOTALL)
    mark = "</trees>" if kind == "old" else "</weakClassifiers>"
    parts = text.split(mark)
    return mark.join([*parts[:3], parts[3].split("</_>")[0] + "</_>" + text[text.index("</stages>") :]])


def windows(module, path):
    boxes, _, sums = module.CascadeClassifier(str(path)).detectMultiScale3(IMAGE, 1.2, 0, outputRejectLevels=True)
    return sorted(zip(np.reshape(boxes, (-1, 4)).tolist(), map(str, np.ravel(sums)), strict=True))


@pytest.mark.parametrize("kind", FILES)
def test_any_real_number_may_be_non_finite(kind, backend, tmp_path):
    rng, clean, path, counts = np.random.default_rng(1), first_stages(kind), tmp_path / "cascade.xml", set()
    end = clean.index("</stages>") + 1500  # This takes in the first few features.

    def replace(number):
        is_stage = clean[: number.start()].rstrip().endswith(("stageThreshold>", "stage_threshold>"))
        return rng.choice(WORDS) if rng.random() < (0.15 if is_stage else 0.05) else number[0]

    for _ in range(20):
        path.write_text(REAL.sub(replace, clean[:end]) + clean[end:])
        expected = windows(cv2, path)
        assert windows(opencv, path) == expected
        theirs, ours = (m.CascadeClassifier(str(path)).detectMultiScale(IMAGE, 1.2, 2) for m in (cv2, opencv))
        assert sorted(map(list, ours)) == sorted(map(list, theirs))
        counts.add(len(expected))
    assert len(counts) > 5


@pytest.mark.parametrize("word", [".Nan", ".Inf"])
def test_the_detector_has_finite_confidences_and_survives_saving(word):
    before, _, after = first_stages("stumps").rpartition("<leafValues>")
    detector = hv.load(f"{before}<leafValues>{word} {word}{after[after.index('<') :]}".encode())
    found = detector(IMAGE, threshold=0)
    assert len(found)
    assert ((found.confidence > 0) & (found.confidence < 1)).all()
    assert hv.load(detector.to_bytes())(IMAGE, threshold=0) == found
