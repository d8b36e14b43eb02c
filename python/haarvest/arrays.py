"""Users' arrays as 8-bit grey or RGB pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from haarvest.errors import PictureError, SettingError

Pixels = NDArray[np.uint8]
"""Shape (rows, columns) for grey or (rows, columns, 3) for RGB, with any strides."""

_MAX_CHANNELS = 4
_OVERSHOOT = 0.25  # How far past its range a float picture may go, as after cubic resizing.


def colour_step(order: str) -> int:
    """The step along the last axis that gives red, green, blue."""
    step = {"rgb": 1, "bgr": -1}.get(str(order).lower())
    if step is None:
        raise SettingError(f"order must be 'rgb' or 'bgr', not {order!r}")
    return step


def is_one_picture(array: NDArray[Any]) -> bool:
    """As against a stack of pictures."""
    return array.ndim < 3 or (array.ndim == 3 and array.shape[2] <= _MAX_CHANNELS)


def to_pixels(array: NDArray[Any], order: str = "rgb", name: str = "the array") -> Pixels:
    """An array of 1, 3 or 4 channels and any usual type as `Pixels`. 8-bit arrays are not copied."""
    step = colour_step(order)
    shape = array.shape
    if array.ndim == 3 and shape[2] in (1, 3, 4):
        array = array[..., 0] if shape[2] == 1 else array[..., :3][..., ::step]
    elif array.ndim == 3 and shape[0] in (1, 3, 4):
        raise PictureError(f"{name} has shape {shape}, with its channels first; pass array.transpose(1, 2, 0)")
    elif array.ndim != 2:
        raise PictureError(f"{name} has shape {shape}; a picture is (rows, columns) or (rows, columns, 1, 3 or 4)")
    if not array.size:
        raise PictureError(f"{name} has shape {shape}, so it holds no pixels")
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "b":
        return np.where(array, np.uint8(255), np.uint8(0))
    if array.dtype.kind in "iu":
        return _from_integers(array, name)
    if array.dtype.kind == "f":
        return _from_floats(array, name)
    raise PictureError(f"{name} holds {array.dtype}; a picture holds uint8, uint16, or floats in 0..1")


def _from_integers(array: NDArray[Any], name: str) -> Pixels:
    low, high = int(array.min()), int(array.max())
    if low < 0 or high > 65535:
        raise PictureError(f"{name} holds whole numbers from {low} to {high}; scale them to 0..255 or 0..65535")
    # Cameras store 10, 12 or 14 bits in 16, so the brightest pixel tells the depth. A dark picture that was widened
    # from 8 bits gives itself away by its low bytes.
    bits = max(8, (high.bit_length() + 1) // 2 * 2)
    if 8 < bits < 16 and any(high % step == 0 and not (array % step).any() for step in (256, 257)):
        bits = 16
    pixels: Pixels = (array >> (bits - 8)).astype(np.uint8)
    return pixels


def _from_floats(array: NDArray[Any], name: str) -> Pixels:
    low, high = float(array.min()), float(array.max())
    white = 1 if high <= 2 else 255
    if not -_OVERSHOOT * white <= low <= high <= (1 + _OVERSHOOT) * 255:
        raise PictureError(f"{name} holds floats from {low:g} to {high:g}; scale them to 0..1")
    scaled = np.multiply(array, 255 / white, dtype=np.float32)
    pixels: Pixels = np.rint(scaled.clip(0, 255, out=scaled), out=scaled).astype(np.uint8)
    return pixels
