"""One class's evolved cascade, as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.container import Arrays
from haarvest._detection.scanning import Decision

NEVER_REJECTS = -16000
"""The lowest floor that a learner can have."""


class Window(NamedTuple):
    """A window's size in cells of 2×2 pixels, and its channels."""

    width: int
    height: int
    signed: bool
    colour: bool

    @property
    def pixel_shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return _core.CELL * self.height, _core.CELL * self.width

    @property
    def channel_names(self) -> list[str]:
        edges = ["vertical edge", "horizontal edge", "rising diagonal", "falling diagonal"]
        edges = [f"{edge} {sign}" for sign in "+-" for edge in edges] if self.signed else edges
        return ["intensity", "magnitude", *edges, *(["red-green", "yellow-blue"] if self.colour else [])]


class Learners(NamedTuple):
    """Weak learners. Each sorts a window into a bin by its features, and adds that bin's score."""

    rects: NDArray[np.int16]
    """(learner, feature, 2, 5): channel, x, y, width and height of the positive and the negative rectangle."""
    binnings: NDArray[np.int16]
    """(learner, feature, 2): the value at which the bins start, and the bins per 65536."""
    tables: NDArray[np.int8]
    """(learner, 64): each bin's score."""
    floors: NDArray[np.int16]
    """(learner): a window whose running score is below this is rejected."""

    @classmethod
    def blank(cls, count: int, features: int) -> Self:
        return cls(
            np.zeros((count, features, 2, 5), np.int16),
            np.zeros((count, features, 2), np.int16),
            np.zeros((count, 64), np.int8),
            np.full(count, NEVER_REJECTS, np.int16),
        )

    def put(self, number: int, learner: Self) -> None:
        for own, new in zip(self, learner, strict=True):
            np.asarray(own)[number : number + 1] = new

    def part(self, start: int, stop: int) -> Self:
        return type(self)(
            self.rects[start:stop], self.binnings[start:stop], self.tables[start:stop], self.floors[start:stop]
        )


class Regression(NamedTuple):
    """A linear correction of boxes from rectangles' means. `weights` ends with a row for the intercept."""

    rects: NDArray[np.int16] = np.zeros((0, 5), np.int16)
    weights: NDArray[np.int16] = np.zeros((0, 4), np.int16)


@dataclass(frozen=True, eq=False)
class SoftCascade:
    window: Window
    object_box: tuple[float, float, float, float]
    """In pixels from the window's corner."""
    min_size: float
    learners: Learners
    dense_rounds: int
    """Windows that survive this many rounds are packed into full vectors for the rest."""
    decision: Decision = field(default_factory=Decision)
    regression: Regression = field(default_factory=Regression)
    skips_odd_rows: bool = False
    """They only add evidence to what the even rows find."""

    @property
    def frame(self) -> _core.Frame:
        return _core.Frame(*self.window)

    def stored(self, prefix: str) -> tuple[dict[str, Any], Arrays]:
        """Its part of a model file's header, and its arrays."""
        header = {
            "window": self.window._asdict(),
            "object_box": list(self.object_box),
            "min_size": self.min_size,
            "dense_rounds": self.dense_rounds,
            "skips_odd_rows": self.skips_odd_rows,
            "decision": self.decision._asdict(),
        }
        arrays = self.learners._asdict() | {f"box_{key}": array for key, array in self.regression._asdict().items()}
        return header, {f"{prefix}/{key}": array for key, array in arrays.items()}

    @classmethod
    def restored(cls, header: Mapping[str, Any], arrays: Arrays, prefix: str) -> Self:
        return cls(
            Window(**header["window"]),
            tuple(header["object_box"]),
            header["min_size"],
            Learners(*(arrays[f"{prefix}/{key}"] for key in Learners._fields)),
            header["dense_rounds"],
            Decision(**header["decision"]),
            Regression(*(arrays[f"{prefix}/box_{key}"] for key in Regression._fields)),
            header.get("skips_odd_rows", False),
        )


def scanner_of(cascades: Sequence[SoftCascade], levels_per_octave: int) -> _core.Scanner:
    """Raises ValueError, TypeError or OverflowError unless every rectangle, index and size is sound."""
    return _core.evolved_scanner(cascades, levels_per_octave)
