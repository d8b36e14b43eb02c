"""The default detector: an evolved soft cascade for each class."""

from collections.abc import Mapping
from typing import Any

from PIL import Image

from haarvest._detection.container import Arrays
from haarvest._detection.scanning import ScanningDetector
from haarvest._methods.evolve.soft_cascade import SoftCascade, scanner_of
from haarvest._util.words import counted


class EvolvedDetector(ScanningDetector):
    kind = "evolved"
    _header_key = "cascades"
    _cascades: tuple[SoftCascade, ...]

    def __init__(self, header: Mapping[str, Any], arrays: Arrays) -> None:
        super().__init__(header, arrays)
        cascades = self._restore(SoftCascade, lambda one: one.window.pixel_shape)
        self._set(
            _scanner=scanner_of(cascades, header["levels_per_octave"]),
            _cascades=cascades,
            uses_colour=cascades[0].window.colour,
        )

    def facts(self) -> dict[str, str]:
        facts = super().facts()
        for name, cascade in zip(self.classes, self._cascades, strict=True):
            rounds, features = cascade.learners.rects.shape[:2]
            facts[f"class {name}"] = (
                f"{rounds} weak learners of {counted(features, 'feature')}, "
                f"in a window of {2 * cascade.window.width}×{2 * cascade.window.height} px "
                f"with {len(cascade.window.channel_names)} channels"
            )
        return facts

    def draw_features(self) -> Image.Image:
        from haarvest._detection.feature_drawing import Panel, draw_sheet

        sections = {}
        for name, cascade, mean in zip(self.classes, self._cascades, self._means, strict=True):
            channels, panels = cascade.window.channel_names, []
            for round_number, features in enumerate(cascade.learners.rects[:24].tolist(), 1):
                for pair in features:
                    signed = [(sign, rect) for sign, rect in zip((1, -1), pair, strict=True) if rect[3]]
                    rects = [(sign, 2 * x, 2 * y, 2 * width, 2 * height) for sign, (_, x, y, width, height) in signed]
                    panels.append(Panel(f"round {round_number}", rects, [channels[rect[0]] for _, rect in signed]))
            sections[name] = (mean, panels[:24])
        return draw_sheet(sections)
