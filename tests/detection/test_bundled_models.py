"""The bundled models keep their accuracy, by the independent scorer."""

import importlib
import runpy
from itertools import islice

import av
import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest._detection.boxes import iou
from haarvest._detection.loading import BUNDLED


@pytest.fixture(scope="module")
def scorer(shared):
    return runpy.run_path(str(shared / "score.py"))


def rows_of(found):
    """The scorer's rows for detections by the names of their images."""
    return [
        {"source": name, "confidence": one.confidence} | dict(zip(("x1", "y1", "x2", "y2"), one.xyxy, strict=True))
        for name, boxes in found.items()
        for one in boxes
    ]


@pytest.fixture(scope="module")
def wild():
    return hv.load("face-wild")


@pytest.mark.parametrize(
    ("model", "name", "least_iou", "min_size", "least_ap", "least_recall", "most_false"),
    [
        ("face", "cmu_mit", 0.3, None, 0.96, 0.9, 15),
        ("face-wild", "cmu_mit", 0.3, None, 0.94, 0.9, 20),
        ("face-wild", "wider_dev", 0.5, 32, 0.91, 0.89, 40),
    ],
)
def test_a_face_model_on_photos(shared, scorer, model, name, least_iou, min_size, least_ap, least_recall, most_false):
    face, folder = hv.load(model), shared / "data/faces" / name
    rows = rows_of({path.name: face(path, threshold=0, min_size=min_size) for path in (folder / "images").iterdir()})
    truth = scorer["read"](folder / "truth.csv")
    assert scorer["score"](truth, rows, least_iou)["ap"] >= least_ap
    at_default = scorer["score"](truth, [row for row in rows if row["confidence"] >= face.threshold], least_iou)
    assert at_default["recall"] >= least_recall
    assert at_default["false_positives"] <= most_false


@pytest.mark.parametrize("degrees", [-35, 35])
def test_a_tilted_face_is_found_without_angles(wild, photo, face_box, degrees):
    middle = ((face_box[:2] + face_box[2:]) / 2).tolist()
    assert iou(wild(Image.fromarray(photo).rotate(degrees, center=middle)).xyxy, face_box).max() > 0.5


@pytest.mark.parametrize("cut", [0, 0.1, 0.2])
def test_a_face_that_overflows_the_frame_is_found(wild, photo, cut):
    (box,) = wild(photo).xyxy
    frame = box + np.tile(box[2:] - box[:2], 2) * (cut, cut, -cut, -cut)
    assert len(wild(Image.fromarray(photo).crop(frame.tolist()))) == 1


@pytest.mark.parametrize("name", BUNDLED)
def test_blank_and_noisy_pictures_hold_nothing(name):
    rng, detector = np.random.default_rng(0), hv.load(name)
    for noise in [0, 3, 20] * 10:
        shade = rng.integers(0, 256, 3) + np.linspace(-1, 1, 160)[:, None] * rng.choice([0, 40])
        assert not len(detector(rng.normal(shade, noise, (120, 160, 3)).clip(0, 255).astype(np.uint8)))


def test_the_person_model_on_held_out_crops(shared, request, monkeypatch):
    monkeypatch.syspath_prepend(request.config.rootpath / "scripts")
    crops = [one for one in importlib.import_module("train_person").inria() if one.is_set_aside]
    is_person = np.array([len(one.xyxy) > 0 for one in crops])
    is_taken = hv.load("person").classify([one.image for one in crops]).is_object
    assert is_taken[is_person].mean() > 0.7
    assert is_taken[~is_person].mean() < 0.05


def test_the_person_model_on_a_street(shared, scorer):
    with av.open(shared / "data/video/stadtmitte.mp4") as video:
        frames = islice(enumerate(video.decode(video=0), 1), 0, None, 6)
        found = {
            str(number): hv.load("person")(frame.to_ndarray(format="rgb24"), threshold=0) for number, frame in frames
        }
    truth = [
        {"source": str(int(frame)), "x1": x, "y1": y, "x2": x + width, "y2": y + height, "ignore": not counts}
        for frame, _, x, y, width, height, counts, *_ in np.loadtxt(shared / "data/video/stadtmitte.txt", delimiter=",")
        if str(int(frame)) in found
    ]
    assert scorer["score"](truth, rows_of(found), 0.5)["ap"] > 0.78
