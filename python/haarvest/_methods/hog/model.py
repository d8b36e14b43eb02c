"""Histograms of oriented gradients, and a detector that slides a linear template over them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest import _core
from haarvest._detection.container import Arrays
from haarvest._detection.scanning import ClassModel, ScanningDetector
from haarvest._image.reading import ImageLike
from haarvest._methods.haar.parts import grey_pixels
from haarvest._util.validation import whole_number

CELL_SIZES = (2, 64)
"""These are the smallest and the largest side of a cell, in pixels."""


def hog(image: ImageLike, cell_size: int = 8, signed: bool = False, order: str = "rgb") -> NDArray[np.float32]:
    """Compute an image's histograms of oriented gradients.

    This follows Dalal and Triggs, "Histograms of oriented gradients for human detection" (2005). Unlike the paper's,
    the gradients are those of the grey image, not of its strongest colour. Blocks are 2×2 cells and start a cell apart.

    Args:
        image: Any image that a detector takes. Pixels beyond the last whole cell are left out.
        cell_size: A cell's side in pixels, from 2 to 64.
        signed: Whether to use 18 bins over 360°, in place of 9 over 180°.
        order: The channel order of an array: `"rgb"`, or `"bgr"` for OpenCV's.

    Returns:
        An array whose axes are the block's row and column, the cell's row and column within the block, and the
        orientation. Bin `i` is centred on gradients that point `20 i + 10` degrees clockwise from the right.

    Raises:
        PictureError: The image cannot be read.
        SettingError: The cell size is out of range.

    Example:
        >>> hog(np.zeros((24, 24), np.uint8), cell_size=6).shape
        (3, 3, 2, 2, 9)
    """
    cell_size = whole_number("cell_size", cell_size, *CELL_SIZES)
    pixels = grey_pixels(image, order)
    down, across = (max(side // cell_size - 1, 0) for side in pixels.shape)
    blocks = np.empty((down, across, bin_count(signed), 2, 2), np.uint16)
    if blocks.size:
        _core.hog_extract(pixels[None], cell_size, bool(signed), 0, blocks.reshape(1, -1), 1)
    return np.ascontiguousarray(blocks.transpose(0, 1, 3, 4, 2), np.float32) / np.float32(_core.HOG_UNIT)


def bin_count(signed: bool) -> int:
    return 18 if signed else 9


@dataclass(frozen=True, eq=False)
class Template(ClassModel):
    """One class's linear template. A window's score is `unit × (weights · blocks) + bias`.

    Attributes:
        weights: Shape (block row, block column, value). A block's values go by bin, cell row and cell column.
        reject_threshold: Windows that score less are rejected.
    """

    weights: NDArray[np.int16]
    unit: float
    bias: float
    reject_threshold: float

    def stored(self) -> dict[str, Any]:
        return {
            "weights": self.weights,
            "unit": self.unit,
            "bias": self.bias,
            "floor": self.reject_threshold,
            "object_box": list(self.object_box),
            "min_size": self.min_size,
            "decision": self.postprocessing.stored(),
        }

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["weights"], stored["unit"], stored["bias"], stored["floor"], **cls._common(stored))

    def by_cell(self) -> NDArray[np.float64]:
        """Return each cell's mean weight in the blocks that it lies in, by cell row, cell column and bin."""
        down, across = self.weights.shape[:2]
        weights = self.weights.reshape(down, across, -1, 2, 2)
        sums, counts = np.zeros((down + 1, across + 1, weights.shape[2])), np.zeros((down + 1, across + 1, 1))
        for y, x in np.ndindex(2, 2):
            sums[y : y + down, x : x + across] += weights[..., y, x]
            counts[y : y + down, x : x + across] += 1
        return sums / counts


class HogDetector(ScanningDetector):
    kind = "hog"
    _header_key = "templates"
    _templates: tuple[Template, ...]

    def __init__(self, header: Mapping[str, Any], arrays: Arrays) -> None:
        super().__init__(header, arrays)
        templates = self._restore(Template, self._window_shape)
        self._set(
            _scanner=_core.hog_scanner(templates, header["cell_size"], header["signed"], header["levels_per_octave"]),
            _templates=templates,
            uses_colour=False,
        )

    def facts(self) -> dict[str, str]:
        facts, cell = super().facts(), self._header["cell_size"]
        facts["cells"] = f"{cell}×{cell} px, with {bin_count(self._header['signed'])} orientations"
        for name, template in zip(self.classes, self._templates, strict=True):
            height, width = self._window_shape(template)
            facts[f"class {name}"] = (
                f"a template of {template.weights.size} weights, in a window of {width}×{height} px"
            )
        return facts

    def draw_features(self) -> Image.Image:
        from haarvest._methods.hog.drawing import draw_templates

        return draw_templates(zip(self.classes, self._means, (one.by_cell() for one in self._templates), strict=True))

    def _window_shape(self, template: Template) -> tuple[int, ...]:
        return tuple((blocks + 1) * self._header["cell_size"] for blocks in template.weights.shape[:2])
