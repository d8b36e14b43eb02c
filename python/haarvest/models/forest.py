"""A detector of one or many decision trees over channel features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest import _core
from haarvest.models.container import Arrays
from haarvest.models.scanning import Decision, ScanningDetector
from haarvest.models.soft_cascade import Window

_ARRAYS = ("features", "splits", "leaves", "leaf_counts", "floors")
_DRAWN = 24


@dataclass(frozen=True, eq=False)
class Forest:
    """One class. A window's score is the sum of the leaves that it reaches."""

    window: Window
    object_box: tuple[float, float, float, float]
    """In pixels from the window's corner."""
    min_size: float
    features: NDArray[np.int16]
    """(feature, 5): channel, x, y, width and height of a rectangle of cells. Its value is its mean, rounded down."""
    splits: NDArray[np.int32]
    """(split, 3), tree after tree in preorder: the feature, the highest value that goes left, and the leaves there."""
    leaves: NDArray[np.float32]
    """Tree after tree, from the left."""
    leaf_counts: NDArray[np.int32]
    floors: NDArray[np.float32]
    """(tree): a window whose running score is below this is rejected."""
    decision: Decision = field(default_factory=Decision)


class ForestDetector(ScanningDetector):
    kind = "forest"
    _forests: tuple[Forest, ...]

    def __init__(self, header: Mapping[str, Any], arrays: Arrays) -> None:
        super().__init__(header, arrays)
        forests = tuple(
            Forest(
                Window(**one["window"]),
                tuple(one["object_box"]),
                one["min_size"],
                decision=Decision(**one["decision"]),
                **{key: arrays[f"{number}/{key}"] for key in _ARRAYS},
            )
            for number, one in enumerate(header["forests"])
        )
        self._adopt(forests, (one.window.pixel_shape for one in forests), "forests")
        self._set(
            _scanner=_core.forest_scanner(forests, header["levels_per_octave"], False),
            _forests=forests,
            uses_colour=forests[0].window.colour,
        )

    @classmethod
    def of(cls, header: Mapping[str, Any], forests: Sequence[Forest], means: Sequence[NDArray[np.uint8]]) -> Self:
        """`means` has each class's mean window, in grey."""
        stored = [
            {
                "window": one.window._asdict(),
                "object_box": list(one.object_box),
                "min_size": one.min_size,
                "decision": one.decision._asdict(),
            }
            for one in forests
        ]
        arrays = {f"{number}/{key}": getattr(one, key) for number, one in enumerate(forests) for key in _ARRAYS}
        arrays |= {f"{number}/mean": mean for number, mean in enumerate(means)}
        return cls({**header, "forests": stored}, arrays)

    def facts(self) -> dict[str, str]:
        facts = super().facts()
        for name, forest in zip(self.classes, self._forests, strict=True):
            trees, window = len(forest.leaf_counts), forest.window
            facts[f"class {name}"] = (
                f"{trees} tree{'s' * (trees > 1)} with {len(forest.leaves)} leaves, "
                f"in a window of {_core.CELL * window.width}×{_core.CELL * window.height} px "
                f"with {len(window.channel_names)} channels"
            )
        return facts

    def draw_features(self) -> Image.Image:
        """The features that split nearest the roots, and most often."""
        from haarvest.models.feature_sheet import Panel, draw_sheet

        sections = {}
        for number, (name, forest) in enumerate(zip(self.classes, self._forests, strict=True)):
            feature, _, left = forest.splits[: (forest.leaf_counts - 1).sum()].T
            uses, panels = np.bincount(feature), []
            for index in np.argsort(-np.bincount(feature, left), kind="stable")[: min(_DRAWN, np.count_nonzero(uses))]:
                channel, *rect = forest.features[index].tolist()
                x, y, width, height = (_core.CELL * side for side in rect)
                title = f"{uses[index]} split{'s' * int(uses[index] > 1)}"
                panels.append(Panel(title, [(1, x, y, width, height)], [forest.window.channel_names[channel]]))
            sections[name] = (self._arrays[f"{number}/mean"], panels)
        return draw_sheet(sections)
