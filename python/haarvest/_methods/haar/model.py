"""The model of `evolve-classic`: for each class, a weighted vote of detectors that are signed sums of features."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest import _core
from haarvest._detection.container import Arrays
from haarvest._detection.feature_drawing import Panel, draw_sheet
from haarvest._detection.scanning import Decision, ScanningDetector, StoredByField
from haarvest._methods.haar.features import Features, outlines_of

LEVELS_PER_OCTAVE = 4
_DRAWN = 24


@dataclass(frozen=True, eq=False)
class Vote(StoredByField):
    window: tuple[int, int]
    object_box: tuple[float, float, float, float]
    """In pixels from the window's corner."""
    min_size: float
    features: Features
    """(detector, feature, 7)."""
    numbers: NDArray[np.float32]
    """(detector, 4): the threshold, the votes below and above it, and the running vote that a window needs to go on."""
    decision: Decision = field(default_factory=Decision)


class VoteDetector(ScanningDetector):
    kind = "vote"
    _listed_as = "votes"
    _votes: tuple[Vote, ...]

    def __init__(self, header: Mapping[str, Any], arrays: Arrays) -> None:
        super().__init__(header, arrays)
        votes = self._restore(Vote, lambda one: one.window[::-1])
        self._set(
            _scanner=_core.vote_scanner(votes, header["levels_per_octave"], False),
            _votes=votes,
            uses_colour=False,
        )

    def facts(self) -> dict[str, str]:
        return super().facts() | {
            f"class {name}": "{} detectors of {} features, in a window of {}×{} px".format(
                *vote.features.shape[:2], *vote.window
            )
            for name, vote in zip(self.classes, self._votes, strict=True)
        }

    def draw_features(self) -> Image.Image:
        sections = {}
        for name, vote, mean in zip(self.classes, self._votes, self._means, strict=True):
            panels = [Panel(f"round {n}", outlines_of(own)) for n, own in enumerate(vote.features[:_DRAWN], 1)]
            sections[name] = (mean, panels)
        return draw_sheet(sections)
