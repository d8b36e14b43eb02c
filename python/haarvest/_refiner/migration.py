"""Opens models of the kind `reviewed`, whose two networks become the stages of a refiner."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from haarvest._detection.container import Arrays
from haarvest._detection.postprocessing import Postprocessing
from haarvest._methods import detector_class
from haarvest._refiner.model import Patch, RefinedDetector, Refiner, Stage
from haarvest._refiner.network import Layer, Network

# The format fixed these numbers without storing them.
_SIDE, _WEIGHT_BITS, _VOTING_IOU, _FIRST_LOGIT_SHARE = 32, 12, 0.55, 0.2
# The networks gave a logit, a shift across and down, a growth, and a further shift across for a turned head.
# These rows lead from those to the offsets of the four edges and the logit.
_TO_EDGES = np.array(
    [[0, 0, 0, 0, 1], [1, 0, 1, 0, 0], [0, 1, 0, 1, 0], [-0.5, -0.5, 0.5, 0.5, 0], [1, 0, 1, 0, 0]],
)


def from_reviewed(header: Mapping[str, Any], arrays: Arrays) -> RefinedDetector:
    """Return the model as a refined detector."""
    review, (cascade,) = header["review"], header["cascades"]
    patch, weighing = Patch(_SIDE, tuple(review["framing"]), is_standardised=True), review["weighing"]
    power, weight = weighing["strength_power"], weighing["odds_weight"]
    # The second network expects a face's features in the middle, so only its own box takes the further shift.
    first = _network(arrays, "review/0", review["strides"][0], _TO_EDGES[:4])
    # It saw each patch in a mirror. Mirrored kernels do the same, once the left and right edges have changed places.
    second = _network(arrays, "review/1", review["strides"][1], _TO_EDGES[:, [2, 1, 0, 3, 4]] * (-1, 1, -1, 1, 1))
    second = [layer._replace(weights=np.ascontiguousarray(layer.weights[:, ::-1])) for layer in second]
    stages = [
        Stage(patch, [first], 0, 0, 1, power, weight, _FIRST_LOGIT_SHARE * weight / power),
        Stage(patch, [second], weighing["first_gate"], 0, _VOTING_IOU, power, (1 - _FIRST_LOGIT_SHARE) * weight, 0),
    ]
    shared = {key: value for key, value in header.items() if key not in ("review", "cascades", "levels_per_octave")}
    proposer = detector_class("evolved")(
        {key: value for key, value in header.items() if key != "review"},
        {key: array for key, array in arrays.items() if not key.startswith("review/")},
    )
    return RefinedDetector.joining(
        shared, proposer, Refiner(stages, [Postprocessing.restored(cascade["decision"])], 1.0)
    )


def _network(arrays: Arrays, prefix: str, strides: Sequence[int], to_edges: np.ndarray) -> Network:
    layers = []
    for depth, stride in enumerate(strides):
        weights, biases = arrays[f"{prefix}/{depth}/weights"], arrays[f"{prefix}/{depth}/biases"]
        layers.append(Layer(weights, np.ones(len(biases), np.int16), biases, _WEIGHT_BITS, stride))
    last = layers.pop()
    mixing = np.zeros((len(last.biases), len(last.biases)))
    mixing[: len(to_edges), :5] = to_edges
    # One bit fewer leaves room for the sums.
    weights, biases = (np.rint(array @ mixing / 2) for array in (last.weights, last.biases))
    mixed = last._replace(
        weights=weights.clip(-32767, 32767).astype(np.int16),
        biases=biases.clip(-(2**30), 2**30).astype(np.int32),
        weight_bits=_WEIGHT_BITS - 1,
        has_relu=False,
    )
    return [*layers, mixed]
