"""An evolved cascade whose few boxes are then judged and corrected by two small networks."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.container import Arrays
from haarvest._methods.evolve.model import EvolvedDetector


class Layer(NamedTuple):
    """A convolution without padding, in whole numbers."""

    weights: NDArray[np.int16]
    """(row, column, input, output)."""
    biases: NDArray[np.int32]
    stride: int

    @classmethod
    def rounded(cls, weights: NDArray[np.floating], biases: NDArray[np.floating], stride: int) -> Self:
        whole = np.rint(weights * 2.0**_core.REVIEW_WEIGHT_BITS)
        if not np.abs(whole).max() <= np.iinfo(np.int16).max:
            raise OverflowError(f"a weight of {np.abs(weights).max()} does not fit 16 bits")
        # The kernel rounds down, which the half makes up for.
        biases = (biases * 2.0**_core.REVIEW_VALUE_BITS + 0.5) * 2.0**_core.REVIEW_WEIGHT_BITS
        return cls(np.ascontiguousarray(whole, np.int16), np.rint(biases).astype(np.int32), stride)


class Weighing(NamedTuple):
    first_gate: float = 0.1
    second_gate: float = 0.15
    """The new strengths that earn a box each of the careful network's looks."""
    strength_power: float = 0.3
    odds_weight: float = 0.5
    """The new strength is `strength ** strength_power * exp(odds_weight * log odds)`."""


class Review(NamedTuple):
    networks: Sequence[Sequence[Layer]]
    """The quick one and the careful one."""
    framing: Sequence[float]
    """Where a box lies in the patch that they see, in its pixels."""
    weighing: Weighing = Weighing()

    def stored(self) -> tuple[dict[str, Any], Arrays]:
        strides = [[layer.stride for layer in layers] for layers in self.networks]
        arrays = {
            f"review/{number}/{depth}/{name}": getattr(layer, name)
            for number, layers in enumerate(self.networks)
            for depth, layer in enumerate(layers)
            for name in ("weights", "biases")
        }
        return {"strides": strides, "framing": list(self.framing), "weighing": self.weighing._asdict()}, arrays

    @classmethod
    def restored(cls, header: Mapping[str, Any], arrays: Arrays) -> Self:
        def layer(prefix: str, stride: int) -> Layer:
            return Layer(arrays[f"{prefix}/weights"], arrays[f"{prefix}/biases"], stride)

        networks = [
            [layer(f"review/{number}/{depth}", stride) for depth, stride in enumerate(strides)]
            for number, strides in enumerate(header["strides"])
        ]
        return cls(networks, header["framing"], Weighing(**header["weighing"]))


class ReviewedDetector(EvolvedDetector):
    kind = "reviewed"
    _review: Review

    def __init__(self, header: Mapping[str, Any], arrays: Arrays) -> None:
        super().__init__(header, arrays)
        review = Review.restored(header["review"], arrays)
        self._set(_review=review, _scanner=self._scanner.reviewed_by(_core.Review(*review)))

    @classmethod
    def joining(cls, proposer: EvolvedDetector, review: Review) -> Self:
        """The proposer has one class, and its decision is the one that follows the review."""
        header, arrays = review.stored()
        return cls(proposer.info | {"review": header}, {**proposer._arrays, **arrays})

    @property
    def _detail(self) -> float:
        x1, y1, x2, y2 = self._review.framing
        return max(super()._detail, min(x2 - x1, y2 - y1))

    def facts(self) -> dict[str, str]:
        quick, careful = (sum(layer.weights.size for layer in layers) for layers in self._review.networks)
        side = _core.REVIEW_SIDE
        return super().facts() | {"review": f"networks of {quick:,} and {careful:,} weights, on {side}×{side} px"}
