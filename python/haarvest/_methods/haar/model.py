"""The model of `evolve-classic`: for each class, a weighted vote of detectors that are signed sums of features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest import _core
from haarvest._detection.container import Arrays
from haarvest._detection.feature_drawing import Panel, draw_sheet
from haarvest._detection.scanning import ClassModel, ScanningDetector
from haarvest._methods.haar.features import Features, outlines_of

LEVELS_PER_OCTAVE = 4
_DRAWN = 24


@dataclass(frozen=True, eq=False)
class HaarEnsemble(ClassModel):
    """One class's weak detectors, each of which is a signed sum of Haar features that casts a weighted vote.

    Attributes:
        window: The window's width and height in pixels.
        features: Shape (detector, feature, 7).
        numbers: Shape (detector, 4). Each detector has its threshold, its votes below and above that, and the reject
            threshold that the running vote must then reach.
    """

    window: tuple[int, int]
    features: Features
    numbers: NDArray[np.float32]

    def stored(self) -> dict[str, Any]:
        return {
            "window": list(self.window),
            "object_box": list(self.object_box),
            "min_size": self.min_size,
            "decision": self.postprocessing.stored(),
            "features": self.features,
            "numbers": self.numbers,
        }

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(tuple(stored["window"]), stored["features"], stored["numbers"], **cls._common(stored))


class HaarDetector(ScanningDetector):
    kind = "vote"
    _header_key = "votes"
    _ensembles: tuple[HaarEnsemble, ...]

    def __init__(self, header: Mapping[str, Any], arrays: Arrays) -> None:
        super().__init__(header, arrays)
        ensembles = self._restore(HaarEnsemble, lambda one: one.window[::-1])
        self._set(
            _scanner=_core.haar_scanner(ensembles, header["levels_per_octave"], False),
            _ensembles=ensembles,
            uses_colour=False,
        )

    def facts(self) -> dict[str, str]:
        return super().facts() | {
            f"class {name}": "{} detectors of {} features, in a window of {}×{} px".format(
                *ensemble.features.shape[:2], *ensemble.window
            )
            for name, ensemble in zip(self.classes, self._ensembles, strict=True)
        }

    def draw_features(self) -> Image.Image:
        sections = {}
        for name, ensemble, mean in zip(self.classes, self._ensembles, self._means, strict=True):
            panels = [Panel(f"round {n}", outlines_of(own)) for n, own in enumerate(ensemble.features[:_DRAWN], 1)]
            sections[name] = (mean, panels)
        return draw_sheet(sections)
