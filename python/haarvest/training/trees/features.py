"""The features that trees choose from: the means of each channel in squares that tile the window."""

import math

import numpy as np
from numpy.typing import NDArray

from haarvest.models.soft_cascade import Window

_SHAPES = ((2, 2), (4, 4))
_MOST_PLACES = 144  # For one shape in one channel.


def squares_in(window: Window) -> NDArray[np.int16]:
    """Rows of channel, x, y, width and height, in cells."""
    zoom = 1 if window.width * window.height <= 4 * _MOST_PLACES else 2
    rects = [
        (x, y, width, height)
        for width, height in (zoom * np.array(_SHAPES)).tolist()
        for y in _starts(window.height, height, 2 * zoom)
        for x in _starts(window.width, width, 2 * zoom)
    ]
    return np.array([(channel, *rect) for channel in range(len(window.channel_names)) for rect in rects], np.int16)


def _starts(room: int, side: int, step: int) -> list[int]:
    starts: list[int] = (
        np.linspace(0, room - side, max(0, math.ceil((room - side) / step) + 1) * (room >= side))
        .round()
        .astype(int)
        .tolist()
    )
    return starts


def means_of(descriptions: NDArray[np.uint16], window: Window, rects: NDArray[np.int16]) -> NDArray[np.uint16]:
    """Rounded down, as in a scan. Each description holds a window's wrapping integrals, by row, channel and column."""
    channel, x, y, width, height = rects.T.astype(np.intp)

    def corner(x: NDArray[np.intp], y: NDArray[np.intp]) -> NDArray[np.uint16]:
        return descriptions.take((y * len(window.channel_names) + channel) * (window.width + 1) + x, axis=1)

    sums = corner(x + width, y + height) - corner(x, y + height) - corner(x + width, y) + corner(x, y)
    return sums // (width * height).astype(np.uint16)
