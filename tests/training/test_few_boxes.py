"""Training from a few boxes among unboxed objects, and from one cut-out."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._refiner.sampler import stretch
from haarvest._training.partial import grid, search
from haarvest._training.template import template_scenes
from haarvest.datasets import read_dataset
from helpers.parts import cut_out, tray

QUICK = {"partial": True, "effort": "quick"}


@pytest.fixture(scope="module")
def discs():
    """A picture of 20 discs and 4 brackets, and the boxes of each kind."""
    image, xyxy = tray(["disc"] * 20 + ["bracket"] * 4)
    return image, xyxy[:20], xyxy[20:]


def finds_just(found, xyxy):
    return len(found) == len(xyxy) and (iou(xyxy, found.xyxy).max(axis=1) > 0.5).all()


def test_one_box_finds_the_rest_on_any_number_of_threads(discs):
    image, xyxy, _ = discs
    one, two = (hv.train([(image, xyxy[:1])], threads=threads, **QUICK) for threads in (1, 2))
    assert finds_just(one(image), xyxy)
    assert one.to_bytes() == two.to_bytes()
    assert "only some objects were boxed" in hv.load(one.to_bytes()).facts()["estimate for object"]


def test_each_class_adopts_its_own(discs):
    image, round_ones, brackets = discs
    boxes = hv.Detections([round_ones[0], brackets[0]], class_id=[0, 1], classes=["disc", "bracket"])
    found = hv.train([(image, boxes)], **QUICK)(image)
    assert finds_just(found[found.class_name == "disc"], round_ones)
    assert finds_just(found[found.class_name == "bracket"], brackets)


def adopted(data, **settings):
    return hv.train(data, refine=False, rounds=2, **QUICK, **settings).info["training"]["object"]["adopted"]


def test_nothing_is_adopted_where_all_is_boxed_or_rejected(discs):
    image, xyxy, _ = discs
    dataset = read_dataset([(image, xyxy[:12])])
    assert adopted(replace(dataset, examples=(replace(dataset.examples[0], others=xyxy[12:]),))) == 0


def test_the_search_goes_beyond_what_it_learned_from(discs, monkeypatch):
    image, xyxy, _ = discs
    monkeypatch.setattr(search, "_TILES", 12)
    assert adopted([(image, xyxy[:3]), (image[::-1], [])]) == 37


def test_progress_stops_the_search_too(discs):
    rounds = []
    hv.train([(discs[0], discs[1][:1])], progress=lambda one: rounds.append(one) is None, **QUICK)
    assert len(rounds) <= 2


def test_training_notices_that_most_objects_have_no_box(discs):
    image, xyxy, _ = discs
    with pytest.warns(hv.UnlabelledWarning, match="partial=True"):
        places = hv.train([(image, xyxy[:3])], refine=False, rounds=4).info["training"]["object"]["look_alikes"]
    assert (iou(xyxy[3:], [one["xyxy"] for one in places]).max(axis=1) > 0.5).all()
    with warnings.catch_warnings(record=True, action="always") as caught:
        hv.train([(image, xyxy)], refine=False, rounds=4)
    assert not any("partial" in str(one.message) for one in caught)


def test_a_grid_gives_each_window_the_features_of_its_own_patch(discs):
    pyramid, rng = _core.Pyramid(discs[0], True), np.random.default_rng(0)
    windows = grid.WindowGrid(pyramid, grid.tiles_of(pyramid, np.array([[22.0, 33.0]])), 1)
    chosen, fields = rng.choice(len(windows.xyxy), 50), _core.new_augmentations(50)
    fields["visible"][:, 2:] = pyramid.width, pyramid.height
    stretch(fields, windows.xyxy[chosen], grid.WINDOW_PATCH)
    alone, weights = grid.window_features([pyramid], fields, 1), rng.normal(size=576).astype(np.float32)
    assert np.abs(windows.features(chosen) - alone).mean() < 0.02 * np.abs(alone).mean()
    assert windows.responses(weights)[chosen] == pytest.approx(windows.features(chosen) @ weights, abs=1)


def test_a_cut_out_finds_its_part_once_at_any_angle(tmp_path):
    cut_out("bracket").save(tmp_path / "bracket.png")
    detector, angles = hv.train(tmp_path / "bracket.png"), np.random.default_rng(0).uniform(-180, 180, 24)
    image, xyxy = tray(["bracket"] * 20 + ["disc"] * 4, angles)
    found = detector(image, angles=range(0, 360, 15))
    nearest = iou(found.xyxy, xyxy).argmax(axis=1)
    errors = np.abs((found.angle - angles[nearest] + 180) % 360 - 180)
    assert detector.classes == ("bracket",) and sorted(nearest) == list(range(20))
    assert np.median(errors) < 3 and errors.max() < 10


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "array"])
def test_a_transparent_margin_is_not_part_of_the_object(mode, tmp_path):
    padded = Image.new("RGBA", (90, 90))
    padded.paste((200, 90, 40, 255), (10, 20, 50, 40))
    padded.paste((20, 20, 20, 255), (15, 25, 30, 35))
    if mode != "array":
        padded.convert(mode).save(tmp_path / "part.png")
    xyxy = (
        template_scenes(np.asarray(padded) if mode == "array" else tmp_path / "part.png", None, "rgb", 0)
        .examples[0]
        .xyxy
    )
    assert np.median(xyxy[:, 2:] - xyxy[:, :2], axis=0) == pytest.approx((40, 20), rel=0.2)


@pytest.mark.parametrize(
    ("image", "settings", "error", "words"),
    [
        (Image.new("L", (30, 30), 9), {}, hv.DataError, "one colour"),
        (Image.linear_gradient("L").resize((3, 30)), {}, hv.DataError, "3×30 px"),
        (cut_out("disc"), {"partial": True}, hv.SettingError, "needs a few boxes"),
        (cut_out("disc"), {"classes": ["a", "b"]}, hv.SettingError, "one name"),
        ("gone.png", {}, hv.HaarvestError, "gone.png"),
    ],
)
def test_a_cut_out_that_cannot_work_is_refused(image, settings, error, words):
    with pytest.raises(error, match=words):
        hv.train(image, **settings)
