"""The default detector: an evolved soft cascade for each class."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest.models.container import Arrays
from haarvest.models.scanning import ScanningDetector
from haarvest.models.soft_cascade import SoftCascade, scanner_of


class EvolvedDetector(ScanningDetector):
    kind = "evolved"
    _cascades: tuple[SoftCascade, ...]

    def __init__(self, header: Mapping[str, Any], arrays: Arrays) -> None:
        super().__init__(header, arrays)
        cascades = tuple(SoftCascade.restored(one, arrays, str(i)) for i, one in enumerate(header["cascades"]))
        self._adopt(cascades, (one.window.pixel_shape for one in cascades), "cascades")
        self._set(
            _scanner=scanner_of(cascades, header["levels_per_octave"]),
            _cascades=cascades,
            uses_colour=cascades[0].window.colour,
        )

    @classmethod
    def of(cls, header: Mapping[str, Any], cascades: Sequence[SoftCascade], means: Sequence[NDArray[np.uint8]]) -> Self:
        """`means` has each class's mean window, in grey."""
        stored = [cascade.stored(str(number)) for number, cascade in enumerate(cascades)]
        arrays = {key: array for _, own in stored for key, array in own.items()}
        arrays |= {f"{number}/mean": mean for number, mean in enumerate(means)}
        return cls({**header, "cascades": [own for own, _ in stored]}, arrays)

    def facts(self) -> dict[str, str]:
        facts = super().facts()
        for name, cascade in zip(self.classes, self._cascades, strict=True):
            rounds, features = cascade.learners.rects.shape[:2]
            facts[f"class {name}"] = (
                f"{rounds} weak learners of {features} feature{'s' * (features > 1)}, "
                f"in a window of {2 * cascade.window.width}×{2 * cascade.window.height} px "
                f"with {len(cascade.window.channel_names)} channels"
            )
        return facts

    def draw_features(self) -> Image.Image:
        from haarvest.models.feature_sheet import Panel, draw_sheet

        sections = {}
        for number, (name, cascade) in enumerate(zip(self.classes, self._cascades, strict=True)):
            channels, panels = cascade.window.channel_names, []
            for round_number, features in enumerate(cascade.learners.rects[:24].tolist(), 1):
                for pair in features:
                    signed = [(sign, rect) for sign, rect in zip((1, -1), pair, strict=True) if rect[3]]
                    rects = [(sign, 2 * x, 2 * y, 2 * width, 2 * height) for sign, (_, x, y, width, height) in signed]
                    panels.append(Panel(f"round {round_number}", rects, [channels[rect[0]] for _, rect in signed]))
            sections[name] = (self._arrays[f"{number}/mean"], panels[:24])
        return draw_sheet(sections)
