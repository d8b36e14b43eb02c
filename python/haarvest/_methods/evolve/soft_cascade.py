"""One class's evolved soft cascade, as plain arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.channels import Window
from haarvest._detection.scanning import ClassModel

NEVER_REJECTS = -16000
"""This is the lowest reject threshold that a learner can have."""


class WeakLearners(NamedTuple):
    """Weak learners, each of which sorts a window into a bin by its features and adds that bin's score.

    Attributes:
        rects: Shape (learner, feature, 2, 5). A feature has a positive and a negative rectangle, and each of those has
            a channel, x, y, width and height.
        binnings: Shape (learner, feature, 2). A feature's bins start at the first value, and the second is their
            number per 65536.
        tables: Shape (learner, 64). These are the bins' scores.
        reject_thresholds: Shape (learner,). A window whose running score is below this is rejected.
    """

    rects: NDArray[np.int16]
    binnings: NDArray[np.int16]
    tables: NDArray[np.int8]
    reject_thresholds: NDArray[np.int16]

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
            self.rects[start:stop],
            self.binnings[start:stop],
            self.tables[start:stop],
            self.reject_thresholds[start:stop],
        )


class BoxRegression(NamedTuple):
    """A linear correction of boxes from rectangles' means. `weights` ends with a row for the intercept."""

    rects: NDArray[np.int16] = np.zeros((0, 5), np.int16)
    weights: NDArray[np.int16] = np.zeros((0, 4), np.int16)


@dataclass(frozen=True, eq=False)
class SoftCascade(ClassModel):
    """One class's weak learners, each followed by a reject threshold.

    Attributes:
        dense_rounds: Windows that survive this many rounds are packed into full vectors for the rest.
        skips_odd_rows: Whether to leave out the odd rows of windows, which only add votes to what the even rows find.
    """

    window: Window
    learners: WeakLearners
    dense_rounds: int
    regression: BoxRegression = field(default_factory=BoxRegression)
    skips_odd_rows: bool = False

    def stored(self) -> dict[str, Any]:
        return {
            "window": self.window.stored(),
            "object_box": list(self.object_box),
            "min_size": self.min_size,
            "dense_rounds": self.dense_rounds,
            "skips_odd_rows": self.skips_odd_rows,
            "decision": self.postprocessing.stored(),
            "rects": self.learners.rects,
            "binnings": self.learners.binnings,
            "tables": self.learners.tables,
            "floors": self.learners.reject_thresholds,
            "box_rects": self.regression.rects,
            "box_weights": self.regression.weights,
        }

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(
            Window.restored(stored["window"]),
            WeakLearners(stored["rects"], stored["binnings"], stored["tables"], stored["floors"]),
            stored["dense_rounds"],
            BoxRegression(stored["box_rects"], stored["box_weights"]),
            stored.get("skips_odd_rows", False),
            **cls._common(stored),
        )


def scanner_of(cascades: Sequence[SoftCascade], levels_per_octave: int) -> _core.Scanner:
    """Build a scanner. It raises ValueError, TypeError or OverflowError unless every index and size is sound."""
    return _core.evolved_scanner(cascades, levels_per_octave)
