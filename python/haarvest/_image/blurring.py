"""Hiding the contents of boxes, so that they cannot be made out or restored."""

import math
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from haarvest._image.arrays import to_pixels
from haarvest._image.canvas import Canvas, clear_transparent, read_canvas
from haarvest._image.decoding import naming_errors, open_image, with_all_bits
from haarvest._image.reading import ImageLike, name_of
from haarvest._util.validation import choice, number
from haarvest.errors import SettingError

Style = Literal["blur", "pixelate", "fill"]

MARGIN = 0.25
"""Each edge of a box moves out by this share of its side. That covers the box's own error, the ears and the hair."""
_MAX_MARGIN = 10
_CELLS, _LEAST_CELL = 4, 4  # A region keeps at most this many means along a side, each of at least this many pixels.
_SAMPLES = 64  # A mean is taken over about this many pixels along a side, however large the region.
_BAND = 256  # A region is painted this many rows at a time, to save memory.


def blurred(
    image: ImageLike, xyxy: ArrayLike, *, style: Style = "blur", margin: float = MARGIN, order: str = "rgb"
) -> Any:
    """Implement `Detections.blur`. An array gives an array of its own type, and any other image a Pillow image."""
    regions = widened(xyxy, checked_margin(style, margin))
    if isinstance(image, Image.Image):
        with naming_errors(name_of(image)):
            canvas = Canvas(with_all_bits(image, name_of(image)), image)
        hide(canvas.pixels, regions, style, canvas.black)
        return canvas.image()
    if hasattr(image, "__array__") or hasattr(image, "__array_interface__"):
        pixels = np.array(image, order="C")
        to_pixels(pixels, order)  # This refuses what is no picture.
        black: list[float] | float = 0
        if pixels.shape[2:] == (4,):
            black = [0, 0, 0, pixels[..., 3].max()]
            if pixels[..., 3].any():  # Otherwise the fourth channel is padding.
                clear_transparent(pixels)
        hide(pixels, regions, style, black)
        return pixels
    with open_image(image, name_of(image)) as file:
        canvas = read_canvas(file, name_of(image))
    hide(canvas.upright_pixels, regions, style, canvas.black)
    return canvas.image(upright=True)


def checked_margin(style: str, margin: float) -> float:
    """Refuse an unknown style or an impossible margin."""
    choice("style", style, get_args(Style))
    return number("margin", margin, 0, _MAX_MARGIN)


def widened(xyxy: ArrayLike, margin: float) -> NDArray[np.float64]:
    """Return the regions that hide these boxes."""
    corners = np.asarray(xyxy, np.float64).reshape(-1, 2, 2)
    if not np.isfinite(corners).all():
        raise SettingError("a box with a nan or infinite edge cannot be hidden")
    near, far = corners.min(axis=1), corners.max(axis=1)
    return np.hstack([near - margin * (far - near), far + margin * (far - near)])


def hide(pixels: NDArray[Any], regions: NDArray[np.float64], style: Style, black: ArrayLike = 0) -> None:
    """Overwrite every pixel that a region touches, in an array of any type, with or without channels.

    A blur by convolution can be undone, and a fixed radius is too weak for a large face. So a region is reduced to a
    few means, and painted again from those alone.
    """
    planes = pixels if pixels.ndim == 3 else pixels[..., None]
    whole = np.hstack([np.floor(regions[:, :2]), np.ceil(regions[:, 2:])]).clip(0, planes.shape[1::-1] * 2)
    for x1, y1, x2, y2 in sorted(whole.astype(int).tolist(), key=lambda box: box[2] - box[0]):
        region = planes[y1:y2, x1:x2]
        if style == "fill":
            region[:] = black
        elif region.size:
            _repaint(region, style)


def _repaint(region: NDArray[Any], style: Style) -> None:
    height, width, channels = region.shape
    cell = max(height / _CELLS, width / _CELLS, _LEAST_CELL)
    rows, columns = max(1, round(height / cell)), max(1, round(width / cell))
    sample = region[:: math.ceil(height / _SAMPLES), :: math.ceil(width / _SAMPLES)].astype(np.float32)
    if region.dtype.kind == "f":
        sample[~np.isfinite(sample)] = 0
    means = _averaging(rows, len(sample)) @ sample.reshape(len(sample), -1)
    means = _averaging(columns, sample.shape[1]) @ means.reshape(rows, -1, channels)
    lines = (_painting(columns, width, style) @ means).reshape(rows, -1)
    if region.dtype.kind != "f":
        lines = lines.clip(sample.min(), sample.max()).round()
    down = _painting(rows, height, style)
    for top in range(0, height, _BAND):
        band = down[top : top + _BAND] @ lines
        region[top : top + _BAND] = (band if region.dtype.kind == "f" else band.round()).reshape(-1, width, channels)


def _gaussians(cells: int, length: int) -> NDArray[np.float32]:
    """Return each cell's weight for each pixel along a side, with a deviation of half a cell."""
    distances = (np.arange(length) + 0.5) * cells / length - (np.arange(cells)[:, None] + 0.5)
    weights: NDArray[np.float32] = np.exp(-2 * distances**2).astype(np.float32)
    return weights


@lru_cache(512)
def _averaging(cells: int, length: int) -> NDArray[np.float32]:
    """A plain mean has sharp edges, and would give fine detail away as they move over a face from frame to frame."""
    weights = _gaussians(cells, length)
    return weights / weights.sum(axis=1, keepdims=True)


@lru_cache(512)
def _painting(cells: int, length: int, style: Style) -> NDArray[np.float32]:
    if style == "pixelate":
        return np.eye(cells, dtype=np.float32)[np.arange(length) * cells // length]
    weights = _gaussians(cells, length)
    return (weights / weights.sum(axis=0)).T
