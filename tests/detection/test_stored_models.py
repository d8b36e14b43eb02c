"""Models that users have stored keep giving the boxes that they gave when they were saved."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest._detection import container
from haarvest._detection.boxes import iou
from haarvest._methods import DETECTORS
from helpers.stand_ins import FIXTURES

RECORDED = json.loads((FIXTURES / "boxes.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
def test_a_stored_model_gives_its_recorded_boxes(name):
    detector, recorded = hv.load(FIXTURES / name), np.array(RECORDED[name])
    for copy in (detector, hv.load(detector.to_bytes())):
        with Image.open(FIXTURES / "objects.png") as image:
            found = copy(image, threshold=0)[: len(recorded)]
        np.testing.assert_allclose(np.c_[found.xyxy, found.confidence, found.class_id], recorded, atol=0.01)


def test_every_kind_of_model_has_a_stored_file():
    stored = [container.unpack(path.read_bytes(), path.name)[0] for path in FIXTURES.parent.rglob("*.hv")]
    assert {header["kind"] for header in stored} >= set(DETECTORS)


def steady_confidences(detector, path, boxes):
    """Average over shifts of one pixel, which alone move a doubtful face's confidence between 0.1 and 0.9."""
    with Image.open(path) as image:
        pixels, confidences = np.asarray(image.convert("L")), []
    for x, y in np.ndindex(2, 2):
        found = detector(pixels[y:, x:], threshold=0)
        is_same = iou(boxes, np.add(found.xyxy, (x, y, x, y))) > 0.7
        confidences.append((is_same * found.confidence).max(axis=1, initial=0))
    return np.mean(confidences, axis=0)


@pytest.mark.parametrize("name", ["evolve.hv", "hog.hv", "face.hv"])
def test_a_released_model_gives_its_recorded_boxes(shared, name):
    folders = {"faces/cmu_mit/images": 3, "objects/stop_signs/test": 5}
    images = [
        path for folder, count in folders.items() for path in sorted(Path(shared, "data", folder).iterdir())[:count]
    ]
    release = shared / "released/1e3f54b"
    detector = hv.load(release / name)
    for image, recorded in zip(images, json.loads((release / "results.json").read_text())[name], strict=True):
        found, recorded = detector(image).xyxy, np.reshape(recorded, (-1, 4))
        if name == "face.hv":  # Its networks now run once on a box, so a doubtful face may cross the threshold.
            assert (steady_confidences(detector, image, recorded) >= 0.25).all()
            assert (iou(detector(image, threshold=0.75).xyxy, recorded).max(axis=1, initial=0) > 0.7).all()
        else:
            np.testing.assert_allclose(found, recorded, atol=0.1)
