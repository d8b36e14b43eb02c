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
_MIN_STRETCH = 4  # Values are read by their bit depth unless stretching gives this many times the contrast.
_QUANTILES = 50  # Stretching is linear within each of this many equal shares of the pixels.
_MAX_QUANTILE_LEVELS = 64  # No share takes more levels from the others, so a hot spot or a cold sky hides nothing.
_MAX_NOISE_LEVELS = 5  # Stretching stops when noise reaches this many grey levels, so an empty frame stays empty.
_NORMALISED_LIMIT = 4  # Floats that were normalised for a neural network lie within this distance of zero.
_LIGHT_INK = 224  # Content that is lighter than this would vanish on white.


def to_8_bits(array: NDArray[Any], name: str) -> NDArray[np.uint8]:
    """Map integers or floats to 0..255 by their bit depth, or stretch them if that would leave too few levels.

    Args:
        array: An image of shape (rows, columns) or (rows, columns, channels). NaN becomes black.
        name: What to call the image in an error.
    """
    array, is_float = np.asarray(array), array.dtype.kind == "f"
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

    is_negative = low < -_OVERSHOOT * (high - low)
    loses_detail = np.count_nonzero(np.diff(values)) > 1.5 * np.count_nonzero(np.diff(np.floor(values * gain + offset)))
    knots = np.unique(values[np.linspace(0, len(values) - 1, _QUANTILES + 1).astype(int)])
    stretch, steps = _stretch(np.diff(knots), max(gain, _MAX_NOISE_LEVELS / noise) if noise else math.inf)
    if low < high and (is_negative or (loses_detail and stretch > _MIN_STRETCH * gain)):
        # Levels that are left over go below and above in proportion, so that dark stays dark and light stays light.
        darkest = (255 - steps.sum()) * min(max(low, 0) / white, 1)
        curve, offset = darkest + np.append(0, steps.cumsum()), 0.5
        if array.dtype == np.uint16:  # A look-up table keeps up with a camera's frames.
            table = np.interp(np.arange(1 << 16), knots, curve) + offset
            return np.asarray(table.astype(np.uint8).take(array))
        levels = np.interp(array, knots, curve)
    else:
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


def _stretch(widths: NDArray[np.float64], max_gain: float) -> tuple[float, NDArray[np.float64]]:
    """Share 255 levels among ranges of these widths. Return the gain, and the levels of each range.

    All ranges get the same gain, except the few widest, which are compressed.
    """
    ascending = np.sort(widths)
    compressed = range(min(len(widths), 255 // _MAX_QUANTILE_LEVELS + 1))
    gains = [(255 - count * _MAX_QUANTILE_LEVELS) / ascending[: len(widths) - count].sum() for count in compressed]
    gain = min(max(gains, default=0), max_gain)
    steps = widths * gain
    is_wide = steps > _MAX_QUANTILE_LEVELS
    steps[is_wide] = steps[is_wide].clip(max=(255 - steps[~is_wide].sum()) / max(int(is_wide.sum()), 1))
    return gain, steps


def _typical_values(array: NDArray[Any], name: str) -> tuple[NDArray[np.float64], float]:
    """Return a sorted sample of the values without faulty pixels, and the mean difference between neighbours."""
    step = min(math.isqrt(array.size // _SAMPLES) + 1, *array.shape[:2])
    left, middle, right = (
        array[::step, i : max(array.shape[1] - 2, 0) + i : step].astype(np.float64) for i in range(3)
    )
    # The median of three neighbours takes no notice of a hot pixel or column.
    sample = np.clip(middle, np.minimum(left, right), np.maximum(left, right))
    values = np.sort(sample[np.isfinite(sample)])
    if not values.size or values[0] == values[-1]:  # The sample may have missed a small object.
        values = np.sort(array[np.isfinite(array)]).astype(np.float64)
    if not values.size:
        raise PictureError(f"{name} holds only nan or infinite values")
    # The two extreme values are where no-data borders and saturated areas lie, however large they are.
    inner = values[(values > values[0]) & (values < values[-1])]
    if not inner.size or inner[0] == inner[-1]:
        return values, 0.0
    differences = np.abs(left.clip(inner[0], inner[-1]) - middle.clip(inner[0], inner[-1]))
    differences = np.sort(differences[np.isfinite(differences)])
    without_edges = differences[: len(differences) * 19 // 20]
    return inner, float(without_edges.mean()) if without_edges.size else 0.0
