"""What training chooses by itself: colour, the window of tiny objects, and what it keeps in memory."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageDraw

import haarvest as hv
from haarvest.datasets import Dataset, Example

COLOURS = {"red": (230, 40, 40), "green": (20, 150, 40)}  # They are equally bright in grey.


def belt(rng, size=(200, 120)):
    """A neutral background, stored in colour."""
    return Image.fromarray(rng.integers(150, 220, (6, 10), np.uint8)).resize(size).convert("RGB")


def parts(count, seed, sides=(20, 26), names=COLOURS):
    rng, pairs = np.random.default_rng(seed), []
    for _ in range(count):
        image, boxes = belt(rng), []
        for left, name in zip(rng.permutation([5, 105]), names, strict=False):
            x, y, side = rng.integers((left, 5, sides[0]), (left + 40, 60, sides[1])).tolist()
            boxes.append((x, y, x + side, y + side))
            ImageDraw.Draw(image).ellipse((x, y, x + side - 1, y + side - 1), COLOURS[name])
        pairs.append((image, hv.Detections(boxes, class_name=list(names))))
    return pairs


@pytest.mark.parametrize(("grey_images", "grey_negatives", "colour"), [(0, 0, None), (0, 0, True), (2, 8, None)])
def test_colour_tells_objects_apart_on_a_neutral_background(grey_images, grey_negatives, colour):
    data = [(image.convert("L") if n < grey_images else image, boxes) for n, (image, boxes) in enumerate(parts(10, 0))]
    negatives = [belt(np.random.default_rng(n)).convert("L") for n in range(grey_negatives)] or None
    detector = hv.train(data, negatives=negatives, colour=colour, rounds=48)
    assert hv.evaluate(detector, parts(10, 1)).ap > 0.95


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_crops_use_colour_unless_only_the_objects_have_it(mode, recwarn):
    rng, whole = np.random.default_rng(0), np.array([[0, 0, 24, 24]], np.float32)
    crops = [
        Example(name, image.resize((24, 24), box=tuple(box)), whole, np.array([n]), np.zeros(1, bool), size=(24, 24))
        for image, boxes in parts(4, 0)
        for n, (name, box) in enumerate(zip(COLOURS, boxes.xyxy.tolist(), strict=True))
    ]
    negatives = [belt(rng).convert(mode) for _ in range(3)]
    detector = hv.train(Dataset(tuple(COLOURS), tuple(crops), crops=True), negatives=negatives, rounds=2)
    assert detector.uses_colour == (mode == "RGB")
    assert any("colour is not used" in str(note.message) for note in recwarn) == (mode == "L")


@pytest.mark.parametrize("sides", [[(6, 7)], [(6, 7), (30, 34), (30, 34)]], ids=["all", "a third"])
def test_objects_of_six_pixels_are_found(sides):
    data = [pair for seed, own in enumerate(sides) for pair in parts(4, seed, own, ["red"])]
    assert hv.evaluate(hv.train(data, rounds=64), parts(6, 9, (6, 7), ["red"])).ap > 0.9


def test_it_says_when_objects_are_too_small_to_find():
    data = parts(5, 0, (30, 34), ["red"]) + parts(1, 1, (4, 5), ["red"])
    with pytest.warns(hv.HaarvestWarning, match="1 of the 6 boxes of red are smaller than"):
        hv.train(data, rounds=2)


def test_a_finished_class_keeps_none_of_its_samples():
    names, rng, data = list("abcd"), np.random.default_rng(0), []
    for _ in range(3):
        image, boxes = belt(rng), [(48 * n + 5, 40, 48 * n + 41, 76) for n in range(4)]
        for name, box in zip(names, boxes, strict=True):
            ImageDraw.Draw(image).text(box[:2], name, "red", font_size=32)
        data.append((image, hv.Detections(boxes, class_name=names)))
    held = {}
    tracemalloc.start()
    try:
        hv.train(
            data,
            rounds=2,
            refine=False,
            progress=lambda one: held.update({one.class_name: tracemalloc.get_traced_memory()[0]}),
        )
    finally:
        tracemalloc.stop()
    assert held["a"] > 20e6
    assert held["d"] - held["a"] < 3e6


def test_a_warning_points_at_the_line_that_called():
    with pytest.warns(hv.HaarvestWarning, match="training was stopped") as notes:
        hv.train(parts(2, 0), refine=False, progress=lambda _: True)
    assert {note.filename for note in notes} == {__file__}


@pytest.mark.parametrize(("name", "least_ap"), [("four_photos", 0.95), ("stop_signs", 0.85)])
def test_the_default_method_keeps_its_accuracy_on_real_photos(shared, name, least_ap):
    folder = shared / "data/objects" / name
    assert hv.evaluate(hv.train(folder / "training.xml"), folder / "testing.xml").ap >= least_ap
