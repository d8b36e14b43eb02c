"""Convolutional layers in the integers that the extension runs, and their keys in a file."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.container import Arrays

_MOST_WEIGHT_BITS = 15  # With more, a large activation's sum would not fit 32 bits.


class Layer(NamedTuple):
    """One convolution. The extension reads these fields by name.

    Attributes:
        weights: Shape (row, column, input, output). They are stored in 8 bits where that is exact enough.
        scales: Each output's weights are multiplied by its scale, which gives them in units of `2 ** -weight_bits`.
        biases: These have the unit of a weight times an activation.
        is_depthwise: Whether each channel is filtered alone. The weights then have one input.
        source: The layer reads the map this many layers back.
        skip: The map this many layers back is added after the ReLU. Zero adds none.
    """

    weights: NDArray[np.signedinteger]
    scales: NDArray[np.int16]
    biases: NDArray[np.int32]
    weight_bits: int
    stride: int = 1
    padding: int = 0
    is_depthwise: bool = False
    has_relu: bool = True
    source: int = 1
    skip: int = 0

    @classmethod
    def quantised(cls, weights: NDArray[np.floating], biases: NDArray[np.floating], **fields: Any) -> Self:
        """Round real weights to 8 bits, with a scale for each output."""
        largest = np.abs(weights).max(axis=(0, 1, 2)).astype(np.float64)
        bits = min(_MOST_WEIGHT_BITS, 14 - int(np.frexp(largest.max())[1]))
        scales = np.ceil(largest * 2.0**bits / 127).clip(1)
        # The kernel rounds down, which the half makes up for.
        whole_biases = np.rint((biases.astype(np.float64) * 2.0**_core.VALUE_BITS + 0.5) * 2.0**bits)
        return cls(
            np.ascontiguousarray(np.rint(weights * 2.0**bits / scales), np.int8),
            scales.astype(np.int16),
            whole_biases.clip(-(2**30), 2**30).astype(np.int32),
            bits,
            **fields,
        )

    @property
    def whole_weights(self) -> NDArray[np.int16]:
        return self.weights.astype(np.int16) * self.scales


Network = Sequence[Layer]
"""Its output joins the maps that no later layer reads."""

_KEYS = {
    "weight_bits": "weight_bits",
    "stride": "stride",
    "padding": "padding",
    "depthwise": "is_depthwise",
    "relu": "has_relu",
    "source": "source",
    "skip": "skip",
}


def stored_network(network: Network, prefix: str) -> tuple[list[dict[str, Any]], Arrays]:
    """Return the network's entry in a header, and its arrays."""
    arrays = {
        f"{prefix}/{depth}/{key}": array
        for depth, layer in enumerate(network)
        for key, array in (("weights", layer.weights), ("scales", layer.scales), ("biases", layer.biases))
    }
    return [{key: getattr(layer, name) for key, name in _KEYS.items()} for layer in network], arrays


def restored_network(entries: Sequence[Mapping[str, Any]], arrays: Arrays, prefix: str) -> Network:
    """Build the network from what `stored_network` returned."""
    return [
        Layer(
            arrays[f"{prefix}/{depth}/weights"],
            arrays[f"{prefix}/{depth}/scales"],
            arrays[f"{prefix}/{depth}/biases"],
            **{name: entry[key] for key, name in _KEYS.items()},
        )
        for depth, entry in enumerate(entries)
    ]
