"""A detector of one or many decision trees over channel features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest import _core
from haarvest._detection.channels import Window
from haarvest._detection.container import Arrays
from haarvest._detection.scanning import ClassModel, ScanningDetector
from haarvest._util.words import counted

_DRAWN = 24


@dataclass(frozen=True, eq=False)
class Forest(ClassModel):
    """One class's trees. A window's score is the sum of the leaves that it reaches.

    Attributes:
        features: Shape (feature, 5). Each is the channel, x, y, width and height of a rectangle of cells, and its value
            is that rectangle's mean, rounded down.
        splits: Shape (split, 3), tree after tree in preorder. Each has its feature, the highest value that goes left,
            and the number of leaves on its left.
        leaves: The leaves' scores, tree after tree, from the left.
        leaf_counts: The number of leaves in each tree.
        reject_thresholds: After each tree, a window whose running score is below this is rejected.
    """

    window: Window
    features: NDArray[np.int16]
    splits: NDArray[np.int32]
    leaves: NDArray[np.float32]
    leaf_counts: NDArray[np.int32]
    reject_thresholds: NDArray[np.float32]

    def stored(self) -> dict[str, Any]:
        return {
            "window": self.window.stored(),
            "object_box": list(self.object_box),
            "min_size": self.min_size,
            "decision": self.postprocessing.stored(),
            "features": self.features,
            "splits": self.splits,
            "leaves": self.leaves,
            "leaf_counts": self.leaf_counts,
            "floors": self.reject_thresholds,
        }

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        arrays = (stored[key] for key in ("features", "splits", "leaves", "leaf_counts", "floors"))
        return cls(Window.restored(stored["window"]), *arrays, **cls._common(stored))


class ForestDetector(ScanningDetector):
    kind = "forest"
    _header_key = "forests"
    _forests: tuple[Forest, ...]

    def __init__(self, header: Mapping[str, Any], arrays: Arrays) -> None:
        super().__init__(header, arrays)
        forests = self._restore(Forest, lambda one: one.window.pixel_shape)
        self._set(
            _scanner=_core.forest_scanner(forests, header["levels_per_octave"]),
            _forests=forests,
            uses_colour=forests[0].window.colour,
        )

    def facts(self) -> dict[str, str]:
        facts = super().facts()
        for name, forest in zip(self.classes, self._forests, strict=True):
            trees, window = len(forest.leaf_counts), forest.window
            facts[f"class {name}"] = (
                f"{counted(trees, 'tree')} with {len(forest.leaves)} leaves, "
                f"in a window of {_core.CELL * window.width}×{_core.CELL * window.height} px "
                f"with {len(window.channel_names)} channels"
            )
        return facts

    def draw_features(self) -> Image.Image:
        """Draw the features that split nearest the roots, and most often."""
        from haarvest._detection.feature_drawing import Panel, draw_sheet

        sections = {}
        for name, forest, mean in zip(self.classes, self._forests, self._means, strict=True):
            feature, _, left = forest.splits[: (forest.leaf_counts - 1).sum()].T
            uses, panels = np.bincount(feature), []
            for index in np.argsort(-np.bincount(feature, left), kind="stable")[: min(_DRAWN, np.count_nonzero(uses))]:
                channel, *rect = forest.features[index].tolist()
                x, y, width, height = (_core.CELL * side for side in rect)
                title = counted(uses[index], "split")
                panels.append(Panel(title, [(1, x, y, width, height)], [forest.window.channel_names[channel]]))
            sections[name] = (mean, panels)
        return draw_sheet(sections)
