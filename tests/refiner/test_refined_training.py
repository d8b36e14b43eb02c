"""Training a detector with a refiner, through the public calls."""

import os
import pickle
import signal
import warnings

import numpy as np
import pytest
from PIL import Image, ImageDraw

import haarvest as hv
from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._refiner import trunks
from haarvest._refiner.data import RefinerData
from haarvest._training.data.splits import TrainingData
from haarvest.datasets import read_dataset
from helpers.stand_ins import clutter, draw_sign, make_crops, street

QUICK = {"effort": "quick", "refine": True}


@pytest.fixture(scope="module")
def rounds():
    return []


@pytest.fixture(scope="module")
def refined(pairs, rounds):
    return hv.train(pairs, progress=rounds.append, **QUICK)


def test_classes_share_a_cascade_and_the_refiner_names_them(refined, unseen):
    assert (refined.kind, refined.method, refined.classes) == ("refined", "evolve", ("stop", "yield"))
    assert len(refined._proposer.classes) == 1
    assert hv.evaluate(refined, unseen).ap > 0.95
    assert sum(len(refined(image)) for image, _ in unseen) == pytest.approx(20, abs=2)
    assert all(one["estimate"]["ap"] > 0.9 for one in refined.info["training"].values())
    assert any(name.startswith("refiner") for name in refined.facts())


def test_progress_covers_the_cascade_and_then_the_refiner(refined, rounds):
    assert {one.class_name for one in rounds} == {"stop, yield"}
    assert [one.done for one in rounds] == [one.number for one in rounds] == list(range(1, rounds[0].total + 1))
    assert rounds[0].feature and not rounds[-1].feature


def test_a_saved_model_is_small_and_needs_no_bundled_trunk(refined, unseen, monkeypatch):
    content, image = refined.to_bytes(), unseen[0][0]
    monkeypatch.setattr(trunks, "PATH", trunks.PATH.with_name("gone"))
    trunks.bundled_trunks.cache_clear()
    assert len(content) < 1_500_000
    assert hv.load(content)(image, threshold=0) == pickle.loads(pickle.dumps(refined))(image, threshold=0)
    assert hv.load(content)(image, threshold=0) == refined(image, threshold=0)


def test_every_back_end_and_thread_count_finds_the_same(refined, unseen, backend):
    image = np.vstack([image for image, _ in unseen[:4]])
    found = refined(image, threshold=0, threads=2)
    _core.set_backend(_core.backends()[0])
    assert refined(image, threshold=0, threads=1) == found


def test_the_seed_alone_decides_the_model(pairs):
    one, two, other = (hv.train(pairs[:3], threads=t, seed=s, rounds=12, **QUICK) for t, s in ((1, 3), (2, 3), (2, 4)))
    assert one.to_bytes() == two.to_bytes() != other.to_bytes()


def test_classify_and_the_score_map_agree_with_a_call(refined, unseen):
    for image, _ in unseen[:4]:
        found = refined(image)
        result = refined.classify(found.crops(image))
        assert result.is_object.all() and (result.class_id == found.class_id).all()
        columns, rows = ((found.xyxy[:, :2] + found.xyxy[:, 2:]) / 2).astype(int).T
        assert refined.score_map(image)[rows, columns] == pytest.approx(found.confidence)
    backgrounds = [clutter(np.random.default_rng(seed), (64, 64)) for seed in range(20)]
    assert refined.classify(backgrounds).is_object.sum() <= 1


def test_with_threshold_changes_only_the_copys_default(refined, face, unseen):
    for detector in (refined, face):
        copy = hv.load(detector.with_threshold(0).to_bytes())
        assert (copy.threshold, detector.threshold) == (0, 0.5)
        assert copy(unseen[0][0]) == detector(unseen[0][0], threshold=0)
    with pytest.raises(hv.SettingError, match="threshold"):
        face.with_threshold(50)


def shapes(draw, count, seed):
    """Images with what `draw(pen, x, y, random)` puts at four places. It returns a box, or None for a look-alike."""
    random, pairs = np.random.default_rng(seed), []
    for _ in range(count):
        image = clutter(random).point(lambda level: 90 + level // 3)
        places = random.permutation([(70, 65), (240, 65), (70, 175), (240, 175)]) + random.integers(-12, 12, (4, 2))
        boxes = [draw(ImageDraw.Draw(image), *place.tolist(), number, random) for number, place in enumerate(places)]
        pairs.append((image, np.array([box for box in boxes if box], np.float32)))
    return pairs


def test_all_four_sides_of_a_box_are_fitted():
    def bar(pen, x, y, _, random):
        across, down = random.permutation([random.integers(12, 22), random.integers(22, 44)]).tolist()
        pen.rectangle((x - across, y - down, x + across - 1, y + down - 1), "#e0b020", "black", 2)
        return x - across, y - down, x + across, y + down

    detector = hv.train(shapes(bar, 10, 0), refine=True, rounds=32)
    best = np.hstack([iou(boxes, detector(image).xyxy).max(axis=1) for image, boxes in shapes(bar, 6, 1)])
    assert len(detector._proposer.classes) > 1
    assert best.min() > 0.75 and best.mean() > 0.88


def test_an_upright_object_is_not_confused_with_its_rotated_look_alike():
    def arrow(pen, x, y, number, _):
        tip = -24 if number < 2 else 24
        pen.polygon([(x, y + tip), (x - 24, y - tip), (x + 24, y - tip)], "white", "black", 2)
        return (x - 24, y - 24, x + 24, y + 24) if number < 2 else None

    detector = hv.train(shapes(arrow, 8, 0), **QUICK)
    assert not detector.info["training"]["object"]["rotation"]
    assert hv.evaluate(detector, shapes(arrow, 6, 1)).ap > 0.95


def test_unboxed_objects_stay_out_of_the_refiners_negatives():
    random, whole = np.random.default_rng(3), []
    for number in range(10):
        image = clutter(random)
        boxes = [
            draw_sign(image, "stop", x, y, int(random.integers(24, 34))) for x in (50, 160, 270) for y in (60, 180)
        ]
        whole.append((image, np.roll(boxes, number, axis=0)))
    with pytest.warns(hv.HaarvestWarning, match="look like object but have no box"):
        detector = hv.train([(image, boxes[:3]) for image, boxes in whole], refine=True, rounds=48)
    listed = [one["xyxy"] for one in detector.info["training"]["object"]["look_alikes"]]
    assert sum(len(detector(image)) for image, _ in whole) == pytest.approx(60, abs=4)
    assert len(listed) >= 15
    assert iou(listed, np.vstack([boxes[3:] for _, boxes in whole])).max(axis=1).min() > 0.5


def test_near_copies_are_held_out_together():
    random, frames = np.random.default_rng(5), []
    for _ in range(10):
        image, boxes = street(random)
        noisy = np.asarray(image) + random.normal(0, 3, (3, 240, 320, 3))
        frames += [(frame, np.array([boxes["stop"]])) for frame in noisy.clip(0, 255).astype(np.uint8)]
    data = TrainingData(read_dataset(frames), (), colour=None, finest_shrink=1, threads=1)
    RefinerData(data, None, 0, random, 1)
    assert sorted(np.bincount(np.array(data.held_out) // 3, minlength=10)) == [0] * 8 + [3, 3]


def test_auto_leaves_the_refiner_out_where_the_cascade_finds_everything():
    def disc(pen, x, y, *_):
        pen.ellipse((x - 20, y - 20, x + 19, y + 19), "white", "black", 4)
        return x - 20, y - 20, x + 20, y + 20

    seen = []
    assert hv.train(shapes(disc, 12, 0), effort="quick", progress=seen.append).kind == "evolved"
    assert [one.done for one in seen] == list(range(1, seen[-1].total + 1))


def test_auto_refines_only_evolve_and_true_refines_any_method_on_the_common_scan(pairs, unseen):
    assert hv.train(pairs[:3], method="hog", classes="stop").kind == "hog"
    detector = hv.train(pairs, method="hog", **QUICK)
    assert (detector.kind, detector.method) == ("refined", "hog")
    assert hv.evaluate(hv.load(detector.to_bytes()), unseen).ap > 0.9
    with pytest.raises(hv.SettingError, match="viola-jones cannot be refined"):
        hv.train(pairs, method="viola-jones", refine=True)


def test_crops_are_refined_only_on_request(tmp_path, unseen):
    make_crops(tmp_path, None)
    assert hv.train(tmp_path / "crops", rounds=8).kind == "evolved"
    detector = hv.train(tmp_path / "crops", **QUICK)
    assert sum(iou(detector(image, threshold=0).xyxy[0], boxes.xyxy[0]) > 0.5 for image, boxes in unseen) >= 9


@pytest.mark.parametrize("round_number", [1, 12, 13, 20])
def test_ctrl_c_in_any_step_keeps_a_model_of_every_class(pairs, round_number):
    def interrupt(one):
        if one.number == round_number:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.warns(hv.InterruptedWarning):
        detector = hv.load(hv.train(pairs, rounds=12, progress=interrupt, refine=True).to_bytes())
    assert detector.classes == ("stop", "yield")
    assert len(detector.info["training"]["stop"]["error"]) == round_number
    assert round_number == 1 or hv.evaluate(detector, pairs).ap > 0.7


def test_one_object_in_one_plain_image_is_enough():
    image = Image.new("L", (120, 120), 90)
    box = draw_sign(image, "stop", 60, 60, 25)
    assert iou(hv.train([(image, np.array([box]))], **QUICK)(image).xyxy, box).max() > 0.7


@pytest.mark.parametrize("settings", [{"refine": "yes"}, {"refine": 1}, {"effort": "max"}])
def test_an_unknown_refine_or_effort_is_refused(pairs, settings):
    with pytest.raises(hv.SettingError, match=f"{next(iter(settings))} must be"):
        hv.train(pairs, **settings)


@pytest.mark.parametrize(("task", "least_ap"), [("frc-pieces", 0.75), ("aerial-cars", 0.8)])
def test_five_photos_of_a_real_task_reach_an_ap(shared, task, least_ap):
    with warnings.catch_warnings(action="ignore", category=hv.HaarvestWarning):
        detector = hv.train(shared / "data/tasks" / task / "five.csv")
    assert hv.evaluate(detector, shared / "data/tasks" / task / "test.csv").ap > least_ap
