"""OpenCV's Haar and LBP cascades as ordinary detectors."""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from PIL import Image

from haarvest import _core
from haarvest._detection import container
from haarvest._detection.detector import Detector
from haarvest._detection.rotation import Rows, best_first
from haarvest._image.arrays import Pixels
from haarvest.errors import ModelError

_SCALE_FACTOR = 1.1
MIDPOINT_NEIGHBOURS = 4  # A box of this many windows has confidence 0.5. It is the fewest that OpenCV keeps by default.
_NO_LIMIT = 2**31 - 1
# An object only gathers the windows that a scan would give it if it is large, and has room around it.
_CROP_ZOOM, _CROP_MARGIN = 3, 0.2


def parse_xml(content: bytes, name: str) -> _core.Cascade:
    """Build the engine for the content of the cascade file called `name`."""
    try:
        if b"<html" in content[:2048].lower():
            raise ValueError("it is an HTML page, not a cascade; download the raw file instead")
        if b"<opencv_storage" not in content:
            raise ValueError("it is not an OpenCV cascade in XML, or is cut short" if content else "it is empty")
        return _core.Cascade.from_xml(content)
    except ValueError as error:
        raise ModelError(f"cannot load {name}: {error}") from None


class CascadeDetector(Detector):
    """A staged cascade. Its arrays are the fields of `Model` in rust/core/src/opencv/model.rs.

    They hold int32 or float32, apart from `tilted`, which holds uint8.
    """

    kind = "cascade"
    _engine: _core.Cascade

    def __init__(self, header: Mapping[str, Any], arrays: container.Arrays) -> None:
        super().__init__(header, arrays)
        if len(self.classes) != 1:
            raise ValueError("a cascade has one class")
        engine = _core.Cascade(dict(arrays))
        self._set(_engine=engine, uses_colour=False, object_sizes=(engine.window,), min_size=min(engine.window))

    @classmethod
    def from_xml(cls, content: bytes, name: str) -> Self:
        arrays = parse_xml(content, name).arrays()
        method = "opencv-lbp" if len(arrays["subsets"]) else "opencv-haar"
        return cls({"method": method, "classes": ["object"], "threshold": 0.5}, arrays)

    def facts(self) -> dict[str, str]:
        return super().facts() | {
            "window": "{}x{} px".format(*self._engine.window),
            "stages": f"{self._engine.stages}, with {len(self._arrays['tree_sizes'])} trees",
        }

    def _find(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        return best_first(self._scan(pixels, min_size, max_size, threads, neighbours=0))

    def _windows(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        # A lone window counts for little, so the groups join them, with the confidences that a call gives.
        return np.concatenate([self._scan(pixels, min_size, max_size, threads, neighbours) for neighbours in (None, 0)])

    def _crop_confidences(self, pixels: Pixels) -> list[float]:
        width, height = (side * _CROP_ZOOM for side in self._engine.window)
        fitted = Image.fromarray(pixels).convert("L").resize((width, height), Image.Resampling.BILINEAR)
        padded = np.pad(np.asarray(fitted), [[round(side * _CROP_MARGIN)] for side in (height, width)], "edge")
        rows = self._find(padded, min(width, height) / (1 + 2 * _CROP_MARGIN), None, 1)
        return [float(rows["confidence"].max(initial=0))]

    def _scan(
        self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int, neighbours: int | None
    ) -> Rows:
        height, width = pixels.shape[:2]
        smallest = min_size or min(self.min_size, max_size or math.inf)
        zoom = max(self.min_size / smallest, 1)
        if zoom > 1:
            size = round(width * zoom), round(height * zoom)
            pixels = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))
        low, high = self.window_of(smallest * zoom), self.window_of((max_size or math.inf) * zoom)
        if low[0] > pixels.shape[1] or low[1] > pixels.shape[0]:  # The engine would fall back on the nearest size.
            return np.zeros(0, _core.DETECTION)
        boxes, counts, sums = self._engine.detect(pixels, _SCALE_FACTOR, neighbours, low, high, True, threads)
        # The windows that agree rank a box; its best margin in the last stage adds less than one more, to break ties.
        with np.errstate(invalid="ignore"):  # Leaves and thresholds may be infinite or NaN.
            margins = np.nan_to_num(sums - self._arrays["stage_thresholds"][-1]).clip(0)
        support = counts + margins / (1 + margins)
        rows = np.zeros(len(boxes), _core.DETECTION)
        scales = (width / pixels.shape[1], height / pixels.shape[0]) * 2
        rows["xyxy"] = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]) * scales
        rows["box_score"], rows["confidence"] = support, support / (support + MIDPOINT_NEIGHBOURS)
        return rows

    def window_of(self, shorter_side: float) -> tuple[int, int]:
        width, height = (round(min(side * shorter_side / self.min_size, _NO_LIMIT)) for side in self._engine.window)
        return width, height
