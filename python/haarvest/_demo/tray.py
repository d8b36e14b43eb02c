"""A tray of nuts and bolts, for training from one example."""

import numpy as np
from numpy.random import Generator
from PIL import Image

from haarvest._demo.canvas import Box, Canvas, shaded

NUTS, BOLTS = 36, 12

_COLUMNS, _ROWS, _CELL = 8, 6, 80
_BRASS, _STEEL, _MAT = (206, 168, 84), (184, 192, 202), (44, 74, 98)


def tray(rng: Generator) -> tuple[Image.Image, list[Box], list[Box]]:
    """Draw the tray, and return the boxes of its nuts and of its bolts. The first bolt is upright."""
    canvas = Canvas(_COLUMNS * _CELL, _ROWS * _CELL)
    canvas.gradient(shaded(_MAT, 1.15), shaded(_MAT, 0.85), 0, canvas.height)
    boxes = []
    for number, cell in enumerate(rng.permutation(_COLUMNS * _ROWS).tolist()):
        is_nut, light = number < NUTS, rng.uniform(0.88, 1.08)
        sprite = _nut(rng.uniform(0, 60), light) if is_nut else _bolt(rng.uniform(0, 360) * (number > NUTS), light)
        x, y = _CELL * (np.array(divmod(cell, _COLUMNS)[::-1]) + 0.5) + rng.uniform(-1, 1, 2) * (17 if is_nut else 6)
        shadow = Image.new("RGBA", sprite.size, shaded(_MAT, 0.55))
        shadow.putalpha(sprite.getchannel("A"))
        canvas.paste(shadow, x + 1.5, y + 2)
        boxes.append(canvas.paste(sprite, x, y))
    return canvas.photographed(rng), boxes[:NUTS], boxes[NUTS:]


def _nut(angle: float, light: float) -> Image.Image:
    part = Canvas(40, 40, "RGBA")
    part.regular_polygon(20, 20, 19, 6, shaded(_BRASS, 0.78 * light), angle)
    part.ellipse(20, 20, 15.5, shaded(_BRASS, light))
    part.ellipse(20.4, 20.5, 10.5, shaded(_BRASS, 1.2 * light))
    part.ellipse(19.8, 19.7, 10, shaded(_BRASS, 0.55 * light))
    part.ellipse(20, 20, 8, shaded(_MAT, 0.7))
    return part.image


def _bolt(angle: float, light: float) -> Image.Image:
    part = Canvas(28, 60, "RGBA")
    part.rectangle(8, 10, 12, 49, shaded(_STEEL, 0.85 * light), 2)
    part.rectangle(11, 10, 4, 48, shaded(_STEEL, 1.15 * light))
    for y in range(26, 57, 4):
        part.polygon([(7, y + 1.5), (21, y), (21, y + 1.3), (7, y + 2.8)], shaded(_STEEL, 0.5 * light))
    for left, width, face in ((1, 26, 0.7), (7, 14, 1.1)):
        part.rectangle(left, 1, width, 11, shaded(_STEEL, face * light), 1.5)
    return part.image.rotate(angle, Image.Resampling.BICUBIC, expand=True)
