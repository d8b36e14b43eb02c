"""Corrections for the light that falls on a face."""

from collections.abc import Callable
from functools import cache

import numpy as np

from haarvest.recognition._gallery import HEIGHT, WIDTH, Floats, Patches

_GAMMA, _ALPHA, _TAU = 0.2, 0.1, 10  # These are the paper's values.
_INNER, _OUTER = 0.5, 1.5  # Wider Gaussians keep more of the face's form, and more of its shadows.
_SATURATION = 1.25  # A lower level weakens shadows' edges, but also the face's strong lines.
_TINY = np.float32(1e-4)


def unchanged(patches: Patches) -> Floats:
    scaled: Floats = patches * np.float32(1 / 255)
    return scaled


def equalized(patches: Patches) -> Floats:
    """Replace each pixel by the share of its patch that is no brighter."""
    shares = [np.bincount(patch.ravel(), minlength=256).cumsum()[patch] for patch in patches]
    return np.array(shares, np.float32) / np.float32(HEIGHT * WIDTH)


def tan_triggs(patches: Patches) -> Floats:
    """Apply gamma, a difference of Gaussians and contrast equalisation (Tan and Triggs, 2010), to give -1..1.

    It departs from the paper in three ways: one grey level is added first, which calms the noise in shadows; the
    Gaussians are narrower, since patches are small; and the last step saturates sooner, so that shadows' edges count
    no more than the face's own.
    """
    levels = (patches + np.float32(1)) ** np.float32(_GAMMA)
    detail = blurred(levels, _INNER) - blurred(levels, _OUTER)
    # Both passes of the equalisation work on these powers, so they are taken once.
    powers = np.maximum(abs(detail), _TINY) ** np.float32(_ALPHA)
    first = powers.mean(axis=(1, 2), keepdims=True)
    both = np.minimum(powers, first * np.float32(_TAU**_ALPHA)).mean(axis=(1, 2), keepdims=True)
    corrected: Floats = np.tanh(detail / (_SATURATION * both ** (1 / _ALPHA)))
    return corrected


CORRECTIONS: dict[str, Callable[[Patches], Floats]] = {
    "tan-triggs": tan_triggs,
    "equalize": equalized,
    "none": unchanged,
}


@cache
def gaussian(size: int, sigma: float, step: int = 1, offset: float = 0) -> Floats:
    """Return the matrix that blurs a line and samples the centre of every `step` values, moved by `offset`."""
    centres = np.arange(0, size, step) + (step - 1) / 2 + offset
    weights = np.exp(-0.5 * ((np.arange(size) - centres[:, None]) / sigma) ** 2)
    weights[weights < 1e-6] = 0  # Subnormal numbers are slow.
    matrix: Floats = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    return matrix


def blurred(images: Floats, sigma: float) -> Floats:
    smooth: Floats = gaussian(HEIGHT, sigma) @ images @ gaussian(WIDTH, sigma).T
    return smooth
