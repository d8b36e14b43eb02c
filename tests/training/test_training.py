import os
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest import _core
from haarvest._detection import container
from haarvest._detection.boxes import iou
from haarvest._image.reading import to_pillow
from haarvest._methods.evolve.soft_cascade import NEVER_REJECTS
from haarvest._training.data import images as scenes
from haarvest._training.mining import NegativeMiner
from haarvest.datasets import Dataset, Example, read_dataset
from helpers.stand_ins import FIXTURES, clutter, draw_sign, make_crops, make_signs

QUICK = {"rounds": 24, "classes": "stop"}
train_cascades = partial(hv.train, refine=False)


@pytest.fixture(params=[False, True], ids=["cascades", "refined"])
def train(request):
    """Trains cascades alone, and then with a refiner, which takes longer and so gets the least effort."""
    return partial(hv.train, refine=True, effort="quick") if request.param else train_cascades


def test_it_learns_each_class_and_estimates_how_well(signs, unseen):
    report = hv.evaluate(signs, unseen)
    assert signs.classes == ("stop", "yield")
    assert report.ap > 0.95
    assert sum(len(signs(picture)) for picture, _ in unseen) == pytest.approx(20, abs=2)
    assert signs.info["training"]["stop"]["estimate"] == {"ap": 1.0, "pictures": 2, "objects": 2}
    assert "held-out" in signs.facts()["estimate for stop"]


def test_with_too_few_pictures_it_says_so_and_still_works(train, pairs, unseen):
    detector = train(pairs[:1], classes="stop", rounds=64)
    assert "too few" in detector.facts()["estimate for stop"]
    picture, boxes = unseen[0]
    assert iou(detector(picture, threshold=0).xyxy[0], boxes.xyxy[0]) > 0.5


def test_a_colour_model_works_on_grey_pictures(signs, unseen):
    assert signs.uses_colour
    assert hv.evaluate(signs, [(Image.fromarray(picture).convert("L"), boxes) for picture, boxes in unseen]).ap > 0.9


def test_grey_pictures_and_the_setting_give_a_grey_model(train, pairs):
    grey = [(Image.fromarray(picture).convert("L").convert("RGB"), boxes) for picture, boxes in pairs[:3]]
    assert not train(grey, **QUICK).uses_colour
    assert not train(pairs[:3], colour=False, **QUICK).uses_colour


def test_the_seed_alone_decides_the_model(pairs, backend):
    model = train_cascades(pairs[:8], threads=2, seed=3, rounds=14, classes="stop").to_bytes()
    _core.set_backend(_core.backends()[0])
    assert train_cascades(pairs[:8], threads=1, seed=3, rounds=14, classes="stop").to_bytes() == model
    assert train_cascades(pairs[:8], threads=1, seed=4, rounds=14, classes="stop").to_bytes() != model


def test_bgr_arrays_give_the_same_model(train, pairs):
    flipped = [(picture[..., ::-1], boxes) for picture, boxes in pairs[:3]]
    assert train(flipped, order="bgr", **QUICK).to_bytes() == train(pairs[:3], **QUICK).to_bytes()


def test_only_a_symmetric_object_is_mirrored(train, pairs):
    random, arrows = np.random.default_rng(2), []
    for _ in range(8):
        picture, (x, y) = np.array(clutter(random)), random.integers(20, 150, 2)
        picture[y : y + 48, x : x + 48] = np.tril(np.full((48, 48), 255))[..., None]
        arrows.append((picture, np.array([[x, y, x + 48, y + 48]])))
    assert not train(arrows, rounds=1).info["training"]["object"]["mirror"]
    assert train(pairs, rounds=1, classes="yield").info["training"]["yield"]["mirror"]


def test_unboxed_objects_are_listed_and_still_found():
    random, pairs = np.random.default_rng(3), []
    for number in range(10):
        picture = clutter(random)
        boxes = [
            draw_sign(picture, "stop", x, y, int(random.integers(24, 34))) for x in (50, 160, 270) for y in (60, 180)
        ]
        pairs.append((picture, np.roll(boxes, number, axis=0)))
    with pytest.warns(hv.HaarvestWarning, match="look like object but have no box") as notes:
        detector = train_cascades([(picture, boxes[:3]) for picture, boxes in pairs], rounds=96)
    assert sum(len(detector(picture)) for picture, _ in pairs) == pytest.approx(60, abs=4)
    listed = [one["xyxy"] for one in detector.info["training"]["object"]["look_alikes"]]
    assert len(listed) >= 15
    assert all(any(str(box) in str(note.message) for note in notes) for box in listed)
    assert hv.load(detector.to_bytes()).info["training"]["object"]["look_alikes"] == []
    assert iou(listed, np.vstack([boxes[3:] for _, boxes in pairs])).max(axis=1).min() > 0.5


def test_it_says_when_the_objects_have_nothing_in_common(train):
    random = np.random.default_rng(4)
    corners = random.integers(10, 150, (30, 2))
    with pytest.warns(hv.HaarvestWarning, match="varies too much"):
        train([(clutter(random), np.array([[x, y, x + 50, y + 50]])) for x, y in corners], rounds=48)


def test_crops_train_a_detector_for_scenes(tmp_path, unseen):
    make_crops(tmp_path, None)
    detector = hv.train(tmp_path / "crops", rounds=96)
    hits = [iou(detector(picture, threshold=0).xyxy[0], boxes.xyxy[0]) > 0.5 for picture, boxes in unseen]
    assert sum(hits) >= 9


def test_a_callback_sees_each_round_and_can_stop(pairs):
    seen = []
    with pytest.warns(hv.HaarvestWarning, match="lacks yield: training was stopped"):
        detector = train_cascades(pairs, generations=3, progress=lambda one: seen.append(one) or one.number == 20)
    assert [one.number for one in seen] == list(range(1, 21))
    assert all(one.feature and one.fitness == sorted(one.fitness) and len(one.fitness) == 4 for one in seen)
    assert seen[-1].error < seen[0].error
    assert len(detector.info["training"]["stop"]["error"]) == 20


@pytest.mark.parametrize("round_number", [1, 30])
def test_ctrl_c_keeps_the_model_so_far(pairs, round_number):
    def interrupt(one):
        if one.number == round_number:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.warns(hv.HaarvestWarning, match="interrupted"):
        detector = train_cascades(pairs, classes="stop", progress=interrupt)
    assert len(hv.load(detector.to_bytes()).info["training"]["stop"]["error"]) == round_number


def test_mining_ends_by_itself_when_the_background_is_too_easy():
    picture = Image.new("L", (120, 120), 90)
    box = draw_sign(picture, "stop", 60, 60, 25)
    detector = train_cascades([(picture, np.array([box]))])
    assert iou(detector(picture).xyxy, box).max() > 0.7


def test_odd_boxes_and_a_broken_picture_do_not_end_a_run(train, pairs, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    odd = np.array([[5, 5, 300, 7], [10, 10, 11, 11], [-40, -40, 20, 20], [50, 50, 50, 90]])
    data = [(picture, boxes.xyxy[:1]) for picture, boxes in pairs[:6]] + [
        (pairs[6][0], odd),
        (tmp_path / "cut.jpg", odd),
    ]
    with pytest.warns(hv.HaarvestWarning, match="cut.jpg"):
        detector = train(data, rounds=64)
    assert iou(detector(pairs[7][0], threshold=0).xyxy[0], pairs[7][1].xyxy[0]) > 0.5


def test_a_coarse_model_scans_fewer_windows_and_finds_the_objects(pairs, unseen):
    usual, coarse = (train_cascades(pairs, classes="stop", rounds=96, coarse=flag) for flag in (False, True))

    def windows(detector):
        """How many windows it scans: with no reject thresholds, it lets them all through."""
        header, arrays = container.unpack(detector.to_bytes(), "model")
        never = {"0/floors": np.full_like(arrays["0/floors"], NEVER_REJECTS)}
        return len(hv.load(container.pack(header, arrays | never))._windows(unseen[0][0][:120, :160], None, None, 1))

    # It has half the levels, and half the rows of each.
    assert windows(coarse) / windows(usual) == pytest.approx(1 / 4, abs=0.05)
    assert hv.evaluate(coarse, unseen, classes=["stop"]).ap > 0.9


def test_large_photos_are_held_within_the_budget(train, pairs, unseen, monkeypatch):
    monkeypatch.setattr("haarvest._training.data.images.BYTE_BUDGET", 12 * 3 * 40_000)
    detector = train(pairs, classes="stop", rounds=96)
    assert hv.evaluate(detector, unseen, classes=["stop"]).ap > 0.9


@pytest.mark.parametrize(("mode", "views"), [("L", 1), ("RGB", 2)])
def test_grey_pictures_are_not_charged_for_colour(pairs, monkeypatch, mode, views):
    examples = read_dataset(
        [(np.asarray(to_pillow(picture).convert(mode)), boxes) for picture, boxes in pairs]
    ).examples
    monkeypatch.setattr(scenes, "BYTE_BUDGET", sum(np.prod(one.size) for one in examples))
    assert {len(one.views) for one in scenes.load(examples, None, 1, 1)} == {views}


def test_no_negatives_come_from_an_image_with_an_unread_box(pairs):
    examples = read_dataset(pairs[:4], classes="stop").examples
    unread = Example("unread", pairs[4][0], size=(320, 240), complete=False)

    def mined(*examples):
        with patch.object(NegativeMiner, "mine", autospec=True, side_effect=NegativeMiner.mine) as mine:
            train_cascades(Dataset(("stop",), examples), rounds=4, colour=False)
        return {image.example for call in mine.call_args_list for image in call.args[0]._images}

    assert mined(*examples, replace(unread, complete=True)) == {0, 1, 2, 3, 4}
    assert mined(*examples, unread) == {0, 1, 2, 3}
    assert mined(replace(examples[0], complete=False)) == {0}


def test_an_example_of_no_weight_is_not_learned(train, pairs):
    data = read_dataset(pairs[:6])
    relabelled = [
        replace(one, class_id=np.zeros(1, np.intp), xyxy=one.xyxy[[n % 2]], ignore=one.ignore[:1], weight=1 - n % 2)
        for n, one in enumerate(data.examples)
    ]
    detector = train(replace(data, classes=("sign",), examples=tuple(relabelled)), rounds=48)
    picture, boxes = pairs[8]
    assert iou(detector(picture).xyxy, boxes.xyxy).max(axis=0).round().tolist() == [1, 0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"round": 5}, "Did you mean rounds"),
        ({"cell_size": 4}, "not a setting of the method evolve"),
        ({"population": 4, "tournament": 5}, "tournament"),
        ({"rounds": 0}, "rounds must be"),
        ({"box": (0, 0, 1, 1)}, "folders of crops"),
        ({"method": "magic"}, "method must be"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(pairs, settings, cause):
    with pytest.raises(hv.HaarvestError, match=cause):
        hv.train(pairs[:2], **settings)


def test_data_without_objects_is_refused(pairs):
    with pytest.raises(hv.HaarvestError, match="no usable boxes"):
        hv.train([(pairs[0][0], np.empty((0, 4)))])


def test_the_command_trains_saves_and_spares_other_files(tmp_path):
    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "haarvest", "train", *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    make_signs(tmp_path, None)
    done = run("signs", "--out", "stop.hv", "--class", "stop", "--set", "rounds=20", "--seed", "5", "--effort", "quick")
    assert done.returncode == 0
    assert "held-out" in done.stderr
    info = hv.load(tmp_path / "stop.hv").info
    assert (info["classes"], info["seed"], info["settings"]) == (["stop"], 5, {"effort": "quick", "rounds": 20})
    labels = (tmp_path / "labels.csv").read_bytes()
    for refused in (run("signs", "--out", "labels.csv"), run("signs", "--out", "x.hv", "--set", "rounds=none")):
        assert refused.returncode == 2
        assert "Traceback" not in refused.stderr
    assert (tmp_path / "labels.csv").read_bytes() == labels


def test_a_model_of_format_version_1_still_works(unseen):
    detector = hv.load(FIXTURES / "evolved_v1.hv")
    assert detector.classes == ("stop", "yield")
    assert hv.evaluate(detector, unseen).ap > 0.9


def test_the_estimate_counts_only_what_a_cut_down_photo_shows(train, pairs, monkeypatch):
    monkeypatch.setattr("haarvest._training.data.images.BYTE_BUDGET", 12 * 3 * 300_000)
    large = [(picture.repeat(3, 0).repeat(3, 1), boxes.xyxy[:1] * 3) for picture, boxes in pairs]
    assert train(large, rounds=96).info["training"]["object"]["estimate"]["ap"] > 0.9
