"""The features that trees choose from: the means of each channel in squares that tile the window."""

import math

import numpy as np
from numpy.typing import NDArray

from haarvest._detection.channels import Window

_MOST_FINE_CELLS = 24 * 24  # A larger window gets squares of twice the side, which bounds the time to fit.


def squares_in(window: Window) -> NDArray[np.int16]:
    """Return rows of channel, x, y, width and height, in cells."""
    step = 2 if window.width * window.height <= _MOST_FINE_CELLS else 4
    rects = [
        (x, y, side, side)
        for side in (step, 2 * step)
        if side <= min(window.width, window.height)
        for y in _starts(window.height - side, step)
        for x in _starts(window.width - side, step)
    ]
    return np.array([(channel, *rect) for channel in range(len(window.channel_names)) for rect in rects], np.int16)


def _starts(last: int, step: int) -> NDArray[np.float64]:
    """Return positions from 0 to `last`, at most `step` apart."""
    return np.linspace(0, last, math.ceil(last / step) + 1).round()


def means_of(descriptors: NDArray[np.uint16], window: Window, rects: NDArray[np.int16]) -> NDArray[np.uint16]:
    """Return the rectangles' means, rounded down as in a scan.

    A descriptor holds a window's wrapping integrals, by row, channel and column.
    """
    channel, x, y, width, height = rects.T.astype(np.intp)
    row = len(window.channel_names) * (window.width + 1)
    first = y * row + channel * (window.width + 1) + x
    a, b, c, d = (descriptors.take(first + step, axis=1) for step in (0, width, height * row, height * row + width))
    means: NDArray[np.uint16] = (a - b - c + d) // (width * height).astype(np.uint16)
    return means
