"""Portraits of people who do not exist, for trying face recognition."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from haarvest._demo.canvas import Canvas, shaded

WIDTH, HEIGHT = 112, 128


class Person(NamedTuple):
    """The colours of a face and its measures, in pixels. `eyes`, `nose` and `mouth` are half widths."""

    skin: tuple[int, int, int]
    hair: tuple[int, int, int]
    hair_length: float
    aspect: float
    eyes: float
    brow_slope: float
    nose: float
    mouth: float
    has_beard: bool = False
    has_glasses: bool = False


PEOPLE = {
    "ada": Person((238, 196, 168), (84, 48, 30), 46, 0.74, 12.5, -1.5, 4, 8),
    "grace": Person((166, 112, 80), (30, 24, 24), 22, 0.8, 14.5, 2.5, 6.5, 12),
    "alan": Person((226, 178, 142), (112, 72, 40), 0, 0.78, 12, 0.5, 5, 9, has_beard=True),
    "edsger": Person((232, 190, 164), (150, 150, 154), 0, 0.72, 13.5, -3, 5.5, 10, has_glasses=True),
    "stranger": Person((198, 148, 106), (150, 62, 30), 8, 0.86, 16, -4, 3.5, 6.5),
}


def portrait(rng: Generator, person: Person) -> Image.Image:
    """Draw the person, with a pose, smile and light that differ each time."""
    canvas, skin, hair = Canvas(WIDTH, HEIGHT), person.skin, person.hair
    wall = rng.integers(170, 225, 3).tolist()
    canvas.gradient(shaded(wall, 1.08), shaded(wall, 0.85), 0, HEIGHT)
    (x, y), half = rng.uniform((53, 58), (59, 62)), 38 * person.aspect
    canvas.rectangle(x - half - 4, y - 45, 2 * half + 8, 50 + person.hair_length, hair, 26)
    canvas.ellipse(x, y + 78, 32, tuple(rng.integers(40, 170, 3).tolist()), 1.7)
    canvas.rectangle(x - 11, y + 24, 22, 30, shaded(skin, 0.74), 9)
    for depth in np.linspace(0, 1, 12):
        canvas.ellipse(x, y - depth, 38 - 16 * depth**2, shaded(skin, 0.82 + 0.2 * depth), person.aspect)
    canvas.ellipse(x + 2 * person.brow_slope, y - 33, 10, hair, 2.3)
    if person.has_beard:
        canvas.ellipse(x, y + 25, 14, hair, 1.35)
    x += rng.uniform(-1.5, 1.5)  # The face is turned a little.
    for side in (-1, 1):
        _eye(canvas, person, x + side * person.eyes, y - 5, side)
        canvas.ellipse(x + side * person.nose * 0.6, y + 11.5, 1.3, shaded(skin, 0.5), 1.5)
    canvas.polygon([(x + 1.5, y - 4), (x + person.nose, y + 10), (x + 1.5, y + 9)], shaded(skin, 0.84))
    across, smile = np.linspace(-1, 1, 15), rng.uniform(0.5, 3)
    for thickness, colour in ((3, (176, 92, 88)), (0.8, (84, 36, 36))):
        edges = [
            np.c_[x + person.mouth * across, y + 21 + (smile + d) * (1 - across**2)] for d in (-thickness, thickness)
        ]
        canvas.polygon([*edges[0], *edges[1][::-1]], colour)
    return canvas.photographed(rng, [rng.uniform(0.9, 1.05)] * 3)


def _eye(canvas: Canvas, person: Person, x: float, y: float, side: int) -> None:
    if person.has_glasses:
        canvas.rectangle(x - side * person.eyes / 2 - 7, y - 2, 14, 1.5, (40, 40, 48))
        canvas.ellipse(x, y, 8.5, (40, 40, 48), 1.15)
        canvas.ellipse(x, y, 7, person.skin, 1.2)
    canvas.ellipse(x, y - 0.5, 5.5, (60, 30, 20, 46), 1.5)
    canvas.ellipse(x, y - 0.7, 3.2, (50, 32, 28), 1.9)
    canvas.ellipse(x, y + 0.2, 2.6, (236, 232, 226), 2)
    canvas.ellipse(x, y, 2.7, (52, 38, 30))
    inner, outer = (x - 6 * side, y - 8), (x + 7 * side, y - 8 + person.brow_slope)
    canvas.polygon([inner, (x, y - 8.5), outer, (x, y - 11.5), (inner[0], y - 10.5)], shaded(person.hair, 0.7))
