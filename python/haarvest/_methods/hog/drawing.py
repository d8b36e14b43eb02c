"""Draws HOG templates as the edges with positive weights and those with negative ones."""

import math
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

_SIDE, _GAP, _HEADING, _CAPTION = 288, 12, 26, 17
_MOST_SECTIONS = 50
_OVERSAMPLING = 3
_BIN = math.radians(20)


def draw_templates(sections: Iterable[tuple[str, NDArray[Any], NDArray[np.float64]]]) -> Image.Image:
    """Draw each class from its name, its mean window, and its weights by cell row, cell column and bin."""
    shown = list(islice(sections, _MOST_SECTIONS))
    pitch = _HEADING + _CAPTION + _SIDE + _GAP
    sheet = Image.new("RGB", (3 * (_SIDE + _GAP) + _GAP, len(shown) * pitch + _GAP), "white")
    pen = ImageDraw.Draw(sheet)
    for row, (name, mean, weights) in enumerate(shown):
        top = _GAP + row * pitch
        pen.text((_GAP, top), name[:100], "black", ImageFont.load_default(18))
        width, height = (max(1, side * _SIDE // max(mean.shape)) for side in mean.shape[::-1])
        weights = weights / max(np.abs(weights).max(), 1e-9)
        panels = {
            "mean object": Image.fromarray(mean.astype("uint8")),
            "edges for": _strokes(weights),
            "edges against": _strokes(-weights),
        }
        for column, (caption, panel) in enumerate(panels.items()):
            left = _GAP + column * (_SIDE + _GAP)
            pen.text((left, top + _HEADING), caption, "#555555", ImageFont.load_default(12))
            sheet.paste(panel.resize((width, height), Image.Resampling.BICUBIC), (left, top + _HEADING + _CAPTION))
    return sheet


def _strokes(weights: NDArray[np.float64]) -> Image.Image:
    """Draw a stroke along each orientation's edge, as bright as its weight is positive. Opposite signs share one."""
    down, across = weights.shape[:2]
    weights = weights.reshape(down, across, -1, 9).max(axis=2)
    cell = _OVERSAMPLING * _SIDE // max(down, across)
    image = Image.new("L", (across * cell, down * cell))
    pen = ImageDraw.Draw(image)
    faintest_first = np.argsort(weights, axis=None)[np.count_nonzero(weights <= 0) :]
    for row, column, number in zip(*np.unravel_index(faintest_first, weights.shape), strict=True):
        x, y, angle = (column + 0.5) * cell, (row + 0.5) * cell, (number + 0.5) * _BIN
        dx, dy = -0.47 * cell * math.sin(angle), 0.47 * cell * math.cos(angle)
        pen.line((x - dx, y - dy, x + dx, y + dy), round(255 * weights[row, column, number] ** 0.75), cell // 16 + 1)
    return image
