"""The refiner's networks and stages, against plain NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import haarvest as hv
from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._refiner.model import Patch
from haarvest._refiner.network import Layer
from helpers.stand_ins import FIXTURES

SIDE = 32
WHOLE = Patch(SIDE, (0, 0, SIDE, SIDE), is_standardised=True)
LAST = {"has_relu": False}
# Each layer is its kernel, its outputs and its other fields.
NETWORKS = {
    "plain": [(4, 16, {"stride": 2}), (3, 32, {"stride": 2}), (7, 16, LAST)],
    "one layer": [(32, 16, LAST)],
    "residual": [
        (4, 48, {"stride": 4}),
        (3, 32, {"stride": 2, "padding": 1, **LAST}),
        (1, 80, {}),
        (5, 80, {"padding": 2, "is_depthwise": True}),
        (1, 32, {"skip": 3, **LAST}),
        (3, 32, {"stride": 2, "padding": 1, "is_depthwise": True}),
        (2, 16, LAST),
    ],
    "two outputs": [(8, 16, {"stride": 8}), (4, 16, LAST), (2, 16, {"stride": 2, "source": 2})],
}


def random_layers(shapes, rng, channels=1):
    layers, widths = [], [channels]
    for kernel, outputs, fields in shapes:
        inputs = 1 if fields.get("is_depthwise") else widths[-fields.get("source", 1)]
        weights = rng.normal(0, 1 / kernel / inputs**0.5, (kernel, kernel, inputs, outputs))
        layers.append(Layer.quantised(weights, rng.normal(0, 0.2, outputs), **fields))
        widths.append(outputs)
    return layers


def in_floats(layers, values):
    maps, read = [values], set()
    for number, layer in enumerate(layers, 1):
        weights, border = layer.whole_weights / 2**layer.weight_bits, [(layer.padding, layer.padding)] * 2
        windows = sliding_window_view(np.pad(maps[-layer.source], [*border, (0, 0)]), weights.shape[:2], (0, 1))
        formula = "yxorc,rcio->yxo" if layer.is_depthwise else "yxirc,rcio->yxo"
        sums = np.einsum(formula, windows[:: layer.stride, :: layer.stride], weights)
        sums += layer.biases / 2 ** (layer.weight_bits + _core.VALUE_BITS)
        maps.append((sums.clip(0) if layer.has_relu else sums) + (maps[-layer.skip] if layer.skip else 0))
        read |= {number - layer.source, number - layer.skip if layer.skip else 0}
    return np.hstack([one.ravel() for number, one in enumerate(maps) if number not in read])


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("count", [1, 6, 7, 20])
def test_a_prediction_is_that_of_the_network_in_floats(grey, backend, name, count):
    rng = np.random.default_rng(count)
    layers, corners = random_layers(NETWORKS[name], rng), rng.integers(200, size=(count, 2))
    xyxy = np.c_[corners, corners + SIDE].astype(np.float32)
    classes = 76 if name == "two outputs" else 12
    moved, logits = _core.Predictor(WHOLE, [layers]).predict(_core.Pyramid(grey, False), xyxy, classes)
    for (x, y), box, own_moved, own_logits in zip(corners, xyxy, moved, logits, strict=True):
        centred = grey[y : y + SIDE, x : x + SIDE] - grey[y : y + SIDE, x : x + SIDE].mean().round()
        outputs = in_floats(layers, (centred / (np.abs(centred).mean() + 3))[..., None])
        assert own_logits == pytest.approx(outputs[4:], abs=0.04)
        offsets = (outputs[:4] / 4).clip([-1.5, -1.5, -0.45, -0.45], [0.45, 0.45, 1.5, 1.5])
        assert own_moved == pytest.approx(box + SIDE * offsets, abs=0.4)


def test_a_colour_patch_is_stretched_from_the_three_planes(backend):
    across, down = np.meshgrid(np.arange(100), np.arange(100))
    rgb = np.dstack([40 + 2 * across, 30 + down + across // 2, 200 - down]).astype(np.uint8)
    layers = random_layers([(16, 16, LAST)], np.random.default_rng(0), channels=4)
    predictor = _core.Predictor(Patch(16, (0, 0, 16, 16)), [layers])
    logits = predictor.predict(_core.Pyramid(rgb, True), np.float32([[20, 24, 36, 72]]), 12)[1][0]
    red, green, blue = rgb[25:72:3, 20:36].astype(float).transpose(2, 0, 1)
    total = red + green + blue + 48
    grey = 0.299 * red + 0.587 * green + 0.114 * blue - 128
    planes = np.dstack([grey, 256 * (red - green) / total, 128 * (red + green - 2 * blue) / total, 0 * red]) / 64
    assert logits == pytest.approx(in_floats(layers, planes)[4:], abs=0.03)


@pytest.mark.parametrize(
    "shapes",
    [
        [],
        [(32, 10, {})],
        [(32, 16, {"stride": 0})],
        [(3, 16, {})],
        [(34, 16, {})],
        [(4, 16, {"padding": 3})],
        [(4, 16, {"skip": 1})],
        [(4, 16, {}), (1, 16, {"skip": 3})],
        [(4, 16, {"source": 0})],
        [(4, 16, {}), (3, 32, {"is_depthwise": True})],
        [(2, 2048, {})],
    ],
)
def test_layers_that_do_not_fit_are_refused(shapes):
    with pytest.raises(ValueError, match="layer"):
        _core.Predictor(WHOLE, [random_layers(shapes, np.random.default_rng(0))])


@pytest.mark.parametrize("largest", [1e-3, 0.3, 7.9, 8, 200])
def test_quantising_keeps_each_weight_within_a_share_of_its_outputs_largest(largest):
    weights = np.random.default_rng(0).uniform(-1, 1, (3, 3, 4, 16)) * np.linspace(largest / 4, largest, 16)
    layer = Layer.quantised(weights, np.zeros(16))
    errors = np.abs(layer.whole_weights / 2**layer.weight_bits - weights).max(axis=(0, 1, 2))
    assert (errors <= np.abs(weights).max(axis=(0, 1, 2)) / 200 + 2**-16).all()


@pytest.mark.parametrize("shift", [(-0.15, 0, 1), (0.1, 0.12, 1), (0, 0, 0.75), (0, -0.1, 1.3)])
def test_the_face_model_corrects_a_box(face, grey, shift):
    (true,) = face(grey).xyxy
    size = true[2:] - true[:2]
    centre = true[:2] + size * np.add(shift[:2], 0.5)
    off = np.r_[centre - size * shift[2] / 2, centre + size * shift[2] / 2].astype(np.float32)[None]
    stage = face._refiner.stages[-1]
    moved, logits = _core.Predictor(stage.patch, stage.networks).predict(_core.Pyramid(grey, False), off, 1)
    assert iou(off, true[None]) < 0.75 < 0.82 < iou(moved, true[None])
    assert logits[0, 0] > 0


def test_no_face_is_followed_far_beyond_the_sizes_asked_for(face, crowd):
    for limits in ({"min_size": 130}, {"min_size": 105}, {"max_size": 35}, {"max_size": 60}):
        xyxy = face(np.pad(crowd, 200), threshold=0, **limits).xyxy
        sides = (xyxy[:, 2:] - xyxy[:, :2]).min(axis=1)
        assert all(limits.get("min_size", 0) / 1.31 <= side <= limits.get("max_size", np.inf) * 1.31 for side in sides)


def test_a_reviewed_model_is_migrated_with_all_its_weights(grey):
    """Its networks are random, and tiny. The box is the one that its own release gave without a second look."""
    migrated = hv.load(FIXTURES / "reviewed_v1.hv")
    found = migrated(grey, threshold=0)
    assert migrated.kind == "refined"
    assert found.xyxy[0] == pytest.approx([134.92, 88.31, 173.82, 136.14], abs=0.2)
    assert found.confidence[0] == pytest.approx(0.274, abs=0.003)
    np.testing.assert_array_equal(hv.load(migrated.to_bytes())(grey, threshold=0).xyxy, found.xyxy)
