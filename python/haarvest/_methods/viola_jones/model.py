"""The model of `viola-jones`: for each class, a cascade in OpenCV's form."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest._detection import options
from haarvest._detection.container import Arrays
from haarvest._detection.detector import Detector
from haarvest._detection.feature_drawing import Panel, draw_sheet
from haarvest._detection.rotation import Rows, best_first
from haarvest._image.arrays import Pixels
from haarvest._methods.haar.features import cells_of
from haarvest._methods.haar.model import HaarEnsemble
from haarvest._methods.opencv_cascade.model import MIDPOINT_NEIGHBOURS, CascadeDetector
from haarvest._util import validation

_DRAWN = 24


def cascade_arrays(stages: HaarEnsemble) -> Arrays:
    """Convert stumps of one positive feature each to the arrays of a `CascadeDetector`.

    A finite reject threshold ends a stage.
    """
    features, (thresholds, _, _, reject_thresholds) = stages.features[:, 0], stages.numbers.T
    rects, weights = np.zeros((len(features), 3, 4), np.int32), np.zeros((len(features), 3), np.float32)
    # As in OpenCV, the whole feature counts -1, and its positive cells enough to make up for that.
    for own_rects, own_weights, feature in zip(rects, weights, features, strict=True):
        cells = cells_of(feature)
        positive = [place for sign, *place in cells if sign > 0]
        own_rects[: len(positive) + 1] = [[*feature[2:4], *feature[:2] * feature[4:6]], *positive]
        own_weights[0], own_weights[1 : len(positive) + 1] = -1, len(cells) / len(positive)
    ends = np.flatnonzero(np.isfinite(reject_thresholds))
    return {
        "window": np.array(stages.window, np.int32),
        "stage_sizes": np.diff(ends, prepend=-1).astype(np.int32),
        "stage_thresholds": reject_thresholds[ends],
        "tree_sizes": np.ones(len(features), np.int32),
        "nodes": np.array([(0, -1, number) for number in range(len(features))], np.int32),
        "leaves": stages.numbers[:, 1:3].flatten(),
        "thresholds": thresholds.copy(),
        "subsets": np.zeros((0, 8), np.int32),
        "rects": rects.reshape(-1, 4),
        "weights": weights,
        "tilted": np.zeros(len(features), np.uint8),
    }


def cascade_of(arrays: Arrays) -> CascadeDetector:
    return CascadeDetector({"method": "viola-jones", "classes": ["object"], "threshold": 0.5}, arrays)


def confidence_of(windows: int) -> float:
    """Return the threshold that keeps the boxes in which at least so many windows agree."""
    return (windows - 1e-3) / (windows - 1e-3 + MIDPOINT_NEIGHBOURS)


class ViolaJonesDetector(Detector):
    """Boxes and confidences are those of the exported cascade; the model adds a working point and a smallest size."""

    kind = "viola-jones"
    _cascades: tuple[CascadeDetector, ...]
    min_sizes: tuple[float, ...]
    """Each class has its own smallest size."""

    def __init__(self, header: Mapping[str, Any], arrays: Arrays) -> None:
        super().__init__(header, arrays)
        if len(header["min_sizes"]) != len(self.classes):
            raise ValueError("it needs one smallest size for each class")
        cascades, min_sizes = [], []
        for number, min_size in enumerate(header["min_sizes"]):
            own = self.arrays_of(number)
            cascades.append(cascade_of(own))
            min_sizes.append(validation.number("min_size", min_size, cascades[-1].min_size / options.MAX_ENLARGEMENT))
            if (own["tree_sizes"] != 1).any() or len(own["subsets"]) or own["tilted"].any():
                raise ValueError("it holds more than stumps on upright Haar features")
            if own["mean"].shape != cascades[-1].object_sizes[0][::-1]:
                raise ValueError("its mean object has the wrong size")
        self._set(
            _cascades=tuple(cascades),
            uses_colour=False,
            object_sizes=tuple(cascade.object_sizes[0] for cascade in cascades),
            min_sizes=tuple(min_sizes),
            min_size=min(min_sizes),
        )

    @classmethod
    def of(
        cls, header: Mapping[str, Any], cascades: Sequence[HaarEnsemble], means: Sequence[NDArray[np.uint8]]
    ) -> Self:
        """Assemble a detector from each class's calibrated cascade and its mean window."""
        arrays = {
            f"{number}/{name}": array
            for number, (stages, mean) in enumerate(zip(cascades, means, strict=True))
            for name, array in {**cascade_arrays(stages), "mean": mean}.items()
        }
        # The threshold is a whole number of windows, so that OpenCV's minNeighbors can give the same boxes.
        windows = max(2, round(float(np.median([stages.postprocessing.calibration.midpoint for stages in cascades]))))
        header = {**header, "threshold": confidence_of(windows)}
        return cls({**header, "min_sizes": [stages.min_size for stages in cascades]}, arrays)

    def arrays_of(self, class_id: int) -> Arrays:
        prefix = f"{class_id}/"
        return {name.removeprefix(prefix): one.copy() for name, one in self._arrays.items() if name.startswith(prefix)}

    def opencv_call(self, class_id: int) -> str:
        """Return the call with which OpenCV, given the class's exported cascade, has this model's working point."""
        windows = MIDPOINT_NEIGHBOURS * self.threshold / max(1 - self.threshold, 1e-7)
        neighbours = max(math.ceil(windows) - 1, 1)
        size = self._cascades[class_id].window_of(self.min_sizes[class_id])
        return f"detectMultiScale(image, 1.1, {neighbours}, minSize={size})"

    def facts(self) -> dict[str, str]:
        facts = super().facts()
        for number, name in enumerate(self.classes):
            sizes, (width, height) = self._arrays[f"{number}/stage_sizes"], self.object_sizes[number]
            facts[f"class {name}"] = (
                f"{len(sizes)} stages with {sizes.sum()} stumps, in a window of {width}×{height} px"
            )
        return facts

    def draw_features(self) -> Image.Image:
        sections = {}
        for number, name in enumerate(self.classes):
            own, panels = self.arrays_of(number), []
            stages = np.repeat(np.arange(len(own["stage_sizes"])), own["stage_sizes"])
            for stump, feature in enumerate(own["nodes"][:_DRAWN, 2].tolist()):
                side = 1 if own["leaves"][2 * stump + 1] > 0 else -1
                weighted = zip(own["weights"][feature], own["rects"][3 * feature :][:3].tolist(), strict=True)
                rects = [(side if weight > 0 else -side, x, y, w, h) for weight, (x, y, w, h) in weighted if weight]
                panels.append(Panel(f"stage {stages[stump] + 1}", rects))
            sections[name] = (own["mean"], panels)
        return draw_sheet(sections)

    def _find(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        return best_first(self._of_all(CascadeDetector._find, pixels, min_size, max_size, threads))

    def _windows(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        return self._of_all(CascadeDetector._windows, pixels, min_size, max_size, threads)

    def _crop_confidences(self, pixels: Pixels) -> list[float]:
        return [cascade._crop_confidences(pixels)[0] for cascade in self._cascades]

    def _of_all(
        self, scan: Callable[..., Rows], pixels: Pixels, min_size: float | None, max_size: float | None, threads: int
    ) -> Rows:
        parts = []
        for number, (cascade, own) in enumerate(zip(self._cascades, self.min_sizes, strict=True)):
            parts.append(scan(cascade, pixels, min_size or min(own, max_size or own), max_size, threads))
            parts[-1]["class_id"] = number
        return np.concatenate(parts)
