"""Haar features as the kernels take them: rows of the cells across and down, x, y, a cell's size, and a sign."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Features = NDArray[np.int16]
Rectangle = tuple[int, float, float, float, float]
"""A rectangle has a sign, x, y, width and height."""

KINDS = {"two-across": (2, 1), "two-down": (1, 2), "three-across": (3, 1), "three-down": (1, 3), "four": (2, 2)}
_CELLS = np.array(list(KINDS.values()))
_SIGNS_OF_CELLS = {1: (1,), 2: (1, -1), 3: (-1, 1, -1)}


def in_pixels(fractions: NDArray[np.floating], size: tuple[int, int]) -> Features:
    """Convert rows of a kind's index, x, y, width and height in fractions of the window, and a sign."""
    cells, window = _CELLS[fractions[..., 0].astype(np.intp)], np.array(size)
    wanted = (fractions[..., 3:5] * window / cells).round()
    cell_size = wanted.clip(1, window // cells)
    corner = (fractions[..., 1:3] * window).round().clip(max=window - cell_size * cells)
    return np.concatenate([cells, corner, cell_size, fractions[..., 5:]], axis=-1).astype(np.int16)


def all_features(size: tuple[int, int]) -> Features:
    """List every feature that fits the window. Those that cover the same rows are adjacent."""

    def spans(length: int, counts: Iterable[int]) -> Features:
        fitting = [(n, start, step) for n in counts for start in range(length) for step in range(1, length // n + 1)]
        return np.array([(n, start, step) for n, start, step in fitting if start + n * step <= length], np.int16)

    parts = []
    for rows in (1, 2, 3):
        across, down = spans(size[0], [n for n, own in KINDS.values() if own == rows]), spans(size[1], [rows])
        features = np.ones((len(down), len(across), 7), np.int16)
        features[..., 0:6:2], features[..., 1:6:2] = across, down[:, None]
        parts.append(features.reshape(-1, 7))
    return np.concatenate(parts)


def cells_of(feature: Features) -> list[Rectangle]:
    """List each cell, with the sign that it counts by."""
    across, down, x, y, width, height, sign = feature.tolist()
    return [
        (sign * row_sign * column_sign, x + column * width, y + row * height, width, height)
        for row, row_sign in enumerate(_SIGNS_OF_CELLS[down])
        for column, column_sign in enumerate(_SIGNS_OF_CELLS[across])
    ]


def outlines_of(features: Features) -> list[Rectangle]:
    """List each whole feature, with its sign."""
    return [(sign, x, y, across * w, down * h) for across, down, x, y, w, h, sign in features.tolist()]
