"""The one rule that turns deep or transparent pixels into opaque 8-bit ones."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageStat

from haarvest.errors import PictureError

_WHITES = (1, 255, 1023, 4095, 16383, 65535)  # Cameras store 10, 12 or 14 bits in 16. Only floats end at 1.
_OVERSHOOT = 0.1  # Cubic resizing takes floats about this far past their range.
_SAMPLES = 1 << 14  # More samples find the range more exactly, and take longer to sort.
_TAIL_PERCENT = 2  # A hot spot up to this share of the image does not set its range.
_NOISE_SPAN = 8  # Values that span fewer times their noise than this are an empty background.
_MIN_LEVELS = 64  # An image that would get fewer grey levels than this is stretched.
_MAX_NOISE_LEVELS = 6  # Stretching stops when noise reaches this many grey levels, so an empty frame stays empty.
_NORMALISED_LIMIT = 4  # Floats that were normalised for a neural network lie within this distance of zero.
_LIGHT_INK = 224  # Content that is lighter than this would vanish on white.


def to_8_bits(array: NDArray[Any], name: str) -> NDArray[np.uint8]:
    """Map integers or floats to 0..255 by their bit depth, or stretch them if that would leave too few levels.

    Args:
        array: An image of shape (rows, columns) or (rows, columns, channels). NaN becomes black.
        name: What to call the image in an error.
    """
    is_float = array.dtype.kind == "f"
    if not is_float and array.min() >= 0 and array.max() <= 255:
        return array.astype(np.uint8)
    values, noise = _typical_values(array, name)
    low, high = float(values[0]), float(values[-1])
    if is_float and -_NORMALISED_LIMIT < low < -2 * _OVERSHOOT and high < _NORMALISED_LIMIT:
        # Each channel may have had its own mean and deviation, so the colours cannot be restored.
        raise PictureError(f"{name} holds floats from {low:.3g} to {high:.3g}, as if normalised; scale them to 0..1")
    white = _white(high, is_float)
    if white > 255 and any(not (values % step).any() for step in (256, 257)):
        white = max(white, 65535)  # A dark image that was widened from 8 bits stays as dark as it was.
    # Deep integers are truncated, as by a shift, and the other ranges are rounded.
    gain, offset = (255 / white, 0.5) if white <= 255 else (256 / (white + 1), 0.0)

    span = high - low
    loses_detail = span * gain < _MIN_LEVELS and np.count_nonzero(np.diff(values)) > span * gain + 2
    if span and (loses_detail or low < -_OVERSHOOT * span):
        gain = min(255 / span, max(gain, _MAX_NOISE_LEVELS / noise if noise else math.inf))
        # Levels that are left over go below and above in proportion, so that dark stays dark and light stays light.
        position = min(max(low, 0) / max(white - span, span), 1)
        array, offset = np.subtract(array, low, dtype=np.float64), 0.5 + (255 - span * gain) * position
    with np.errstate(over="ignore"):  # A no-data value can be the largest float.
        levels = np.multiply(array, gain, dtype=np.result_type(array.dtype, np.float32))
    levels += offset
    pixels: NDArray[np.uint8] = np.fmin(np.fmax(levels, 0, out=levels), 255, out=levels).astype(np.uint8)
    return pixels


def flatten(image: Image.Image, alpha: NDArray[Any] | Image.Image) -> Image.Image:
    """Composite an L or RGB image on white, or on black if what it shows is itself nearly white."""
    if isinstance(alpha, np.ndarray):
        if alpha.dtype != np.uint8:
            opaque = _white(float(np.nan_to_num(alpha).max()), alpha.dtype.kind in "fb")
            alpha = np.rint(np.nan_to_num(alpha / opaque).clip(0, 1) * 255).astype(np.uint8)
        alpha = Image.fromarray(alpha)
    if alpha.getextrema() == (255, 255):
        return image
    brightness = 255 * ImageStat.Stat(ImageChops.multiply(image.convert("L"), alpha)).sum[0]
    is_light = brightness > _LIGHT_INK * ImageStat.Stat(alpha).sum[0]
    return Image.composite(image, Image.new(image.mode, image.size, "black" if is_light else "white"), alpha)


def _white(high: float, is_float: bool) -> float:
    """The top of the smallest usual range that holds `high`."""
    slack, whites = (1 + _OVERSHOOT, _WHITES) if is_float else (1, _WHITES[1:])
    return next((white for white in whites if high <= white * slack), high)


def _typical_values(array: NDArray[Any], name: str) -> tuple[NDArray[np.float64], float]:
    """A sorted sample of the values without outliers, and the mean difference between neighbouring pixels."""
    step = min(math.isqrt(array.size // _SAMPLES) + 1, *array.shape[:2])
    sample = array[::step, ::step].astype(np.float64)
    values = np.sort(sample[np.isfinite(sample)])
    if not values.size or values[0] == values[-1]:  # The sample may have missed a small object.
        values = np.sort(array[np.isfinite(array)]).astype(np.float64)
    if not values.size:
        raise PictureError(f"{name} holds only nan or infinite values")
    # The two extreme values are where no-data borders and dead or saturated pixels lie, however many there are.
    inner = values[(values > values[0]) & (values < values[-1])]
    if not inner.size or inner[0] == inner[-1]:
        return values, 0.0
    low, high = np.percentile(inner, (_TAIL_PERCENT, 100 - _TAIL_PERCENT))
    neighbours = array[::step, 1::step].astype(np.float64).clip(low, high)
    differences = np.abs(sample[:, : neighbours.shape[1]].clip(low, high) - neighbours)
    differences = differences[np.isfinite(differences)]
    noise, span = float(differences.mean()) if differences.size else 0.0, high - low
    if span <= _NOISE_SPAN * noise:  # On an empty background, the outliers are the objects.
        return inner, noise
    return inner[(inner >= low - span) & (inner <= high + span)], noise
