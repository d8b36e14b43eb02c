"""The model of `evolve-classic`: for each class, a weighted vote of detectors that are signed sums of features."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest import _core
from haarvest.models.container import Arrays
from haarvest.models.feature_sheet import Panel, draw_sheet
from haarvest.models.haar import Features, outlines_of
from haarvest.models.scanning import Decision, ScanningDetector

LEVELS_PER_OCTAVE = 4
_DRAWN = 24


class Vote(NamedTuple):
    window: tuple[int, int]
    object_box: tuple[float, float, float, float]
    """In pixels from the window's corner."""
    min_size: float
    features: Features
    """(detector, feature, 7)."""
    numbers: NDArray[np.float32]
    """(detector, 4): the threshold, the votes below and above it, and the running vote that a window needs to go on."""
    decision: Decision = Decision()


class VoteDetector(ScanningDetector):
    kind = "vote"
    _votes: tuple[Vote, ...]

    def __init__(self, header: Mapping[str, Any], arrays: Arrays) -> None:
        super().__init__(header, arrays)
        votes = tuple(
            Vote(
                tuple(one["window"]),
                tuple(one["object_box"]),
                one["min_size"],
                arrays[f"{number}/features"],
                arrays[f"{number}/numbers"],
                Decision(**one["decision"]),
            )
            for number, one in enumerate(header["votes"])
        )
        self._adopt(votes, (one.window[::-1] for one in votes), "votes")
        self._set(
            _scanner=_core.vote_scanner(votes, header["levels_per_octave"], False),
            _votes=votes,
            uses_colour=False,
        )

    @classmethod
    def of(cls, header: Mapping[str, Any], votes: Sequence[Vote], means: Sequence[NDArray[np.uint8]]) -> Self:
        """`means` has each class's mean window."""
        arrays: dict[str, Any] = {}
        described = []
        for number, (vote, mean) in enumerate(zip(votes, means, strict=True)):
            arrays |= {f"{number}/features": vote.features, f"{number}/numbers": vote.numbers, f"{number}/mean": mean}
            place = {"window": list(vote.window), "object_box": list(vote.object_box), "min_size": vote.min_size}
            described.append(place | {"decision": vote.decision._asdict()})
        return cls({**header, "levels_per_octave": LEVELS_PER_OCTAVE, "votes": described}, arrays)

    def facts(self) -> dict[str, str]:
        return super().facts() | {
            f"class {name}": "{} detectors of {} features, in a window of {}×{} px".format(
                *vote.features.shape[:2], *vote.window
            )
            for name, vote in zip(self.classes, self._votes, strict=True)
        }

    def draw_features(self) -> Image.Image:
        sections = {}
        for number, (name, vote) in enumerate(zip(self.classes, self._votes, strict=True)):
            panels = [Panel(f"round {n}", outlines_of(own)) for n, own in enumerate(vote.features[:_DRAWN], 1)]
            sections[name] = (self._arrays[f"{number}/mean"], panels)
        return draw_sheet(sections)
