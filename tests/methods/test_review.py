"""The networks that review a cascade's boxes, against plain NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import haarvest as hv
from haarvest import _core
from haarvest._methods.evolve.reviewed import Layer, Review, Weighing
from haarvest.boxes import iou
from stand_ins import FIXTURES

SIDE = _core.REVIEW_SIDE
WHOLE_PATCH = (0, 0, SIDE, SIDE)
SHAPES = [
    [(4, 2, 16), (3, 2, 32), (7, 1, 16)],
    [(6, 4, 48), (3, 2, 64), (3, 1, 96), (1, 1, 16)],
    [(32, 1, 16)],
]


def random_layers(shapes, rng):
    inputs = [1, *(outputs for *_, outputs in shapes)]
    return [
        (rng.normal(0, 1 / kernel / own**0.5, (kernel, kernel, own, outputs)), rng.normal(0, 0.2, outputs), stride)
        for (kernel, stride, outputs), own in zip(shapes, inputs, strict=False)
    ]


def in_floats(layers, patch):
    centred = patch - patch.mean().round()
    values = (centred / (np.abs(centred).mean() + _core.REVIEW_CONTRAST_FLOOR))[..., None]
    for number, (weights, biases, stride) in enumerate(layers):
        values = values.clip(0) if number else values
        places = sliding_window_view(values, weights.shape[:2], (0, 1))[::stride, ::stride]
        values = np.einsum("yxirc,rcio->yxo", places, weights) + biases
    return values[0, 0]


@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("count", [1, 6, 7, 40])
def test_a_look_is_that_of_the_network_in_floats(grey, backend, shapes, count):
    rng = np.random.default_rng(count)
    layers, corners = random_layers(shapes, rng), rng.integers(200, size=(count, 2))
    rounded = [Layer.rounded(*layer) for layer in layers]
    one_look = _core.Review(*Review([rounded, rounded], WHOLE_PATCH, Weighing(second_gate=np.inf)))
    looks = one_look.examine(_core.Pyramid(grey, False), np.c_[corners, corners + SIDE].astype(np.float32))
    for (x, y), look in zip(corners, looks, strict=True):
        odds, *corrections = in_floats(layers, grey[y : y + SIDE, x : x + SIDE][:, ::-1].astype(float))[:5]
        left, down, growth, lean = (np.array(corrections) / _core.REVIEW_CORRECTION_GAIN).clip(-0.5, 0.5)
        side = SIDE * (1 + growth)
        centre = np.array([x - SIDE * left - side * lean, y + SIDE * down]) + SIDE / 2
        assert look[4] == pytest.approx(odds, abs=0.03)
        assert look[:4] == pytest.approx([*centre - side / 2, *centre + side / 2], abs=0.4)


@pytest.mark.parametrize(
    "shapes",
    [
        [],
        [(4, 2, 16)],
        [(32, 1, 10)],
        [(32, 0, 16)],
        [(3, 1, 16), (30, 1, 16)],
        [(34, 1, 16)],
        [(4, 2, 16), (16, 1, 16)],
    ],
)
def test_layers_that_do_not_fit_are_refused(shapes):
    layers = [Layer.rounded(*layer) for layer in random_layers(shapes, np.random.default_rng(0))]
    with pytest.raises(ValueError, match="layer"):
        _core.Review(*Review([layers, layers], WHOLE_PATCH))


def test_a_weight_that_would_wrap_is_refused():
    with pytest.raises(OverflowError, match="16 bits"):
        Layer.rounded(np.full((1, 1, 2, 16), 8.0), np.zeros(16), 1)


@pytest.mark.parametrize("shift", [(-0.15, 0, 1), (0.1, 0.12, 1), (0, 0, 0.75), (0, -0.1, 1.3)])
def test_the_face_model_corrects_a_box(face, grey, shift):
    (true,) = face(grey).xyxy
    size = true[2:] - true[:2]
    centre = true[:2] + size * np.add(shift[:2], 0.5)
    off = np.r_[centre - size * shift[2] / 2, centre + size * shift[2] / 2].astype(np.float32)[None]
    look = _core.Review(*face._review).examine(_core.Pyramid(grey, False), off)
    assert iou(off, true[None]) < 0.75 < 0.82 < iou(look[:, :4], true[None])
    assert look[0, 4] > 0


def test_no_face_is_followed_far_beyond_the_sizes_asked_for(face, crowd):
    for limits in ({"min_size": 130}, {"min_size": 105}, {"max_size": 35}, {"max_size": 60}):
        xyxy = face(np.pad(crowd, 200), threshold=0, **limits).xyxy
        sides = (xyxy[:, 2:] - xyxy[:, :2]).min(axis=1)
        assert all(limits.get("min_size", 0) / 1.31 <= side <= limits.get("max_size", np.inf) * 1.31 for side in sides)


def test_a_stored_model_of_format_1_still_gives_its_boxes(grey):
    """Its networks are random, and tiny."""
    found = hv.load(FIXTURES / "reviewed_v1.hv")(grey, threshold=0)
    assert found.xyxy[0] == pytest.approx([136.7, 90.6, 175.5, 138.3], abs=1)
    assert found.confidence[0] == pytest.approx(0.26, abs=0.02)
