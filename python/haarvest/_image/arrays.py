"""Users' arrays as 8-bit grey or RGB pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest._image.tone import flatten, to_8_bits
from haarvest.errors import PictureError, SettingError

Pixels = NDArray[np.uint8]
"""An image of shape (rows, columns) for grey or (rows, columns, 3) for RGB, with any strides."""

_MAX_CHANNELS = 4


def colour_step(order: str) -> int:
    """Return the step along the last axis that gives red, green, blue."""
    step = {"rgb": 1, "bgr": -1}.get(str(order).lower())
    if step is None:
        raise SettingError(f"order must be 'rgb' or 'bgr', not {order!r}")
    return step


def is_one_image(array: NDArray[Any]) -> bool:
    """Whether the array is one image, and not a stack of images."""
    return array.ndim < 3 or (array.ndim == 3 and array.shape[2] <= _MAX_CHANNELS)


def to_pixels(array: NDArray[Any], order: str = "rgb", name: str = "the array") -> Pixels:
    """Convert an array of 1, 3 or 4 channels and any usual type. Opaque 8-bit arrays are not copied."""
    step = colour_step(order)
    shape, alpha = array.shape, None
    if array.ndim == 3 and shape[2] in (1, 3, 4):
        alpha = array[..., 3] if shape[2] == 4 else None
        colours = array[..., 0] if shape[2] == 1 else array[..., :3][..., ::step]
    elif array.ndim == 3 and shape[0] in (1, 3, 4):
        raise PictureError(f"{name} has shape {shape}, with its channels first; pass array.transpose(1, 2, 0)")
    elif array.ndim != 2:
        raise PictureError(f"{name} has shape {shape}; a picture is (rows, columns) or (rows, columns, 1, 3 or 4)")
    else:
        colours = array
    if not array.size:
        raise PictureError(f"{name} has shape {shape}, so it holds no pixels")
    if array.dtype.kind == "b":
        colours = np.where(colours, np.uint8(255), np.uint8(0))
    elif array.dtype.kind not in "iuf":
        raise PictureError(f"{name} holds {array.dtype}; a picture holds integers or floats")
    elif array.dtype != np.uint8:
        colours = to_8_bits(colours, name)
    if alpha is None or _is_padded(array):
        return colours
    return np.asarray(flatten(Image.fromarray(colours), alpha))


def _is_padded(array: NDArray[Any]) -> bool:
    """Whether the fourth channel is the same everywhere, as in the frames of cameras and screen grabbers."""
    if array.dtype == np.uint8 and array.strides[2] == 1:
        words = array.view("<u4")  # The fourth byte is the highest, and whole words are compared many times faster.
        return int(words.min()) >> 24 == int(words.max()) >> 24
    return bool(array[..., 3].min() == array[..., 3].max())
