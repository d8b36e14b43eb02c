"""Faces described by the directions of their edges, which change little with the light."""

import math

import numpy as np

from haarvest.recognition._algebra import normalized
from haarvest.recognition._gallery import HEIGHT, WIDTH, Floats, Patches
from haarvest.recognition._lighting import blurred, gaussian, tan_triggs

ORIENTATIONS, COARSE_CELL = 8, 4
COARSE_SHAPE = (ORIENTATIONS, HEIGHT // COARSE_CELL, WIDTH // COARSE_CELL)
COARSE_LENGTH, FINE_LENGTH = math.prod(COARSE_SHAPE), ORIENTATIONS * HEIGHT * WIDTH // 4
MIRROR = np.arange(COARSE_LENGTH).reshape(COARSE_SHAPE)[[4, 3, 2, 1, 0, 7, 6, 5], :, ::-1].ravel()
"""This says where each coarse feature lies in those of the face's mirror image."""

_SHADING = 0.4  # More weight shows more of a face's form, but also more of the light.
_DARK = 4  # Adding this many grey levels before the logarithm calms the noise in shadows.
_CONTRAST_REACH = 3  # Slopes are divided by the contrast within this many pixels. Fewer flatten shadows' edges more.


def edges(patches: Patches) -> Floats:
    """Return the channels of the lines and marks that Tan-Triggs leaves, in the shape (faces, 8, rows, columns)."""
    return _channels(*_slopes(tan_triggs(patches)))


def with_shading(split: Floats, patches: Patches) -> Floats:
    """Add to `edges` the slopes of the brightness itself, which show a face's form, but change with the light."""
    x, y = _slopes(np.log(patches + np.float32(_DARK)))
    contrast = blurred(np.maximum(abs(x), abs(y)), _CONTRAST_REACH)
    strength = _SHADING * ORIENTATIONS * split.mean(axis=(1, 2, 3))[:, None, None]
    gain = strength / (contrast + 0.1 * contrast.mean(axis=(1, 2), keepdims=True) + 1e-6)
    both = _channels(x * gain, y * gain)
    both += split
    return both


def _slopes(images: Floats) -> tuple[Floats, Floats]:
    x, y = np.zeros((2, *images.shape), np.float32)
    np.subtract(images[:, :, 2:], images[:, :, :-2], out=x[:, :, 1:-1])
    np.subtract(images[:, 2:], images[:, :-2], out=y[:, 1:-1])
    return x, y


def _channels(x: Floats, y: Floats) -> Floats:
    """Split each gradient between the two nearest of eight directions."""
    size_x, size_y = abs(x), abs(y)
    split = np.empty((len(x), ORIENTATIONS, HEIGHT, WIDTH), np.float32)
    turns = (x, y, -x, -y, x)
    for quarter, size in enumerate((size_y, size_x, size_y, size_x)):
        np.subtract(turns[quarter], size, out=split[:, 2 * quarter])
        smaller = np.minimum(turns[quarter], turns[quarter + 1])
        np.multiply(smaller, np.float32(2**0.5), out=split[:, 2 * quarter + 1])
    return np.maximum(split, 0, out=split)


def fine(split: Floats) -> Floats:
    """Pool over 2×2 pixels. This keeps the skin's small marks, which outlast any light but need exact alignment."""
    rows = split[:, :, ::2] + split[:, :, 1::2]
    return normalized(np.sqrt(rows[..., ::2] + rows[..., 1::2]).reshape(len(split), -1))


def coarse(split: Floats, across: float = 0, down: float = 0) -> Floats:
    """Pool softly over larger cells, which forgives changes of pose and expression."""
    sigma = 0.44 * COARSE_CELL
    pooled = gaussian(HEIGHT, sigma, COARSE_CELL, down) @ split @ gaussian(WIDTH, sigma, COARSE_CELL, across).T
    return normalized(np.sqrt(pooled).reshape(len(split), COARSE_LENGTH))
