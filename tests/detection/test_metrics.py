import contextlib
import io
import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from haarvest._detection import metrics
from haarvest._detection.boxes import iou


def random_boxes(rng, count, extent=200):
    corner = rng.uniform(-20, extent, (count, 2))
    return np.hstack([corner, corner + 2 ** rng.uniform(2, 7, (count, 1)) * rng.uniform(0.6, 1.4, (count, 2))])


def scene(seed, pictures=6):
    """True boxes, detections near them and elsewhere, and confidences with ties."""
    rng = np.random.default_rng(seed)
    truth, truth_in = random_boxes(rng, 50), np.sort(rng.integers(pictures, size=50))
    copied = rng.integers(50, size=90)
    sides = np.tile(truth[copied, 2:] - truth[copied, :2], 2)
    found = np.vstack([truth[copied] + rng.normal(0, 0.08, (90, 4)) * sides, random_boxes(rng, 60)])
    found_in = np.append(truth_in[copied], rng.integers(pictures, size=60))
    order = np.argsort(found_in, kind="stable")
    return truth, truth_in, rng.random(50) < 0.2, found[order], found_in[order], rng.integers(40, size=150) / 64


def xywh(boxes):
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).tolist()


def test_iou_agrees_with_pycocotools():
    rng = np.random.default_rng(0)
    a, b = random_boxes(rng, 30), random_boxes(rng, 20)
    np.testing.assert_allclose(iou(a, b), mask.iou(xywh(a), xywh(b), [0] * 20), atol=1e-12)
    assert iou([], b).shape == (0, 20)
    assert iou([1, 1, 1, 1], [1, 1, 1, 1]) == 0


@pytest.mark.parametrize("seed", range(8))
def test_coco_ap_agrees_with_pycocotools(seed):
    truth, truth_in, crowd, found, found_in, confidence = scene(seed)
    labels = COCO()
    labels.dataset = {
        "info": {},
        "images": [{"id": n} for n in range(6)],
        "categories": [{"id": 1}],
        "annotations": [
            {"id": n + 1, "image_id": int(truth_in[n]), "category_id": 1, "bbox": box, "area": 1, "iscrowd": crowd[n]}
            for n, box in enumerate(xywh(truth))
        ],
    }
    results = [
        {"image_id": int(found_in[n]), "category_id": 1, "bbox": box, "score": confidence[n]}
        for n, box in enumerate(xywh(found))
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        labels.createIndex()
        oracle = COCOeval(labels, labels.loadRes(results), "bbox")
        oracle.evaluate()
        oracle.accumulate()
    outcome = metrics.match(
        found, confidence, truth, metrics.COCO_OVERLAPS, crowd=crowd, found_group=found_in, truth_group=truth_in
    )
    ours = [metrics.coco_average_precision(confidence, row, int((~crowd).sum())) for row in outcome]
    assert ours[0] > 0.1
    np.testing.assert_allclose(ours, oracle.eval["precision"][:, :, 0, 0, -1].mean(axis=1), atol=1e-9)


@pytest.mark.parametrize("overlap", [0.1, 0.3, 0.5])
@pytest.mark.parametrize("seed", range(4))
def test_ap_agrees_with_the_independent_scorer(shared, seed, overlap):
    truth, truth_in, ignore, found, found_in, confidence = scene(seed)

    def rows(boxes, images, key, values):
        keys = ("x1", "y1", "x2", "y2", "source", key)
        return [
            dict(zip(keys, (*box, str(p), v), strict=True)) for box, p, v in zip(boxes, images, values, strict=True)
        ]

    score = runpy.run_path(str(shared / "score.py"))["score"]
    oracle = score(rows(truth, truth_in, "ignore", ignore), rows(found, found_in, "confidence", confidence), overlap)
    [outcome] = metrics.match(
        found, confidence, truth, [overlap], ignore=ignore, found_group=found_in, truth_group=truth_in
    )
    counted = outcome != metrics.EXCUSED
    curve = metrics.Curve.of(confidence[counted], outcome[counted] >= 0, oracle["objects"])
    assert metrics.average_precision(confidence, outcome, oracle["objects"]) == pytest.approx(oracle["ap"], abs=6e-5)
    assert curve.recall_at(10) == pytest.approx(oracle["recall_at_10_fp"], abs=6e-5)
    assert curve.false_alarms[-1] == oracle["false_positives"]


@given(st.integers(0, 10**6), st.floats(0.05, 1))
def test_the_grid_loses_no_overlap(seed, least):
    truth, _, _, found, _, confidence = scene(seed)
    [outcome] = metrics.match(found, confidence, truth, [least], ignore=True)
    np.testing.assert_array_equal(outcome == metrics.EXCUSED, iou(found, truth).max(axis=1) >= least)


def test_a_hundred_thousand_boxes_in_one_picture_meet_only_their_neighbours(monkeypatch):
    corners = np.mgrid[:250, :400].reshape(2, -1).T * 12.0
    truth = np.vstack([np.hstack([corners, corners + 10]), [0, 0, 3000, 4800]])
    compared, paired_iou = [], metrics.paired_iou
    monkeypatch.setattr(metrics, "paired_iou", lambda a, *rest: compared.append(len(a)) or paired_iou(a, *rest))
    [outcome] = metrics.match(truth + 1, np.ones(len(truth)), truth)
    np.testing.assert_array_equal(outcome, np.arange(len(truth)))
    assert sum(compared) < 20 * len(truth)


@given(st.lists(st.tuples(st.integers(0, 8), st.booleans()), max_size=30))
def test_roc_area_is_the_chance_that_an_object_scores_higher(rows):
    scores, is_object = np.array([*rows, (3, 1), (4, 0)]).T
    gaps = scores[is_object == 1, None] - scores[is_object == 0]
    area = metrics.Curve.of(scores / 8, is_object, int(is_object.sum())).roc_auc
    assert area == pytest.approx((np.sign(gaps).mean() + 1) / 2)


def test_nothing_found_and_nothing_to_find():
    assert metrics.match([], [], []).shape == (1, 0)
    assert metrics.average_precision([], [], 3) == metrics.coco_average_precision([], [], 3) == 0
    assert np.isnan(metrics.average_precision([0.5], [metrics.FALSE_ALARM], 0))
