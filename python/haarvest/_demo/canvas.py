"""Drawing with smooth edges, and making the result look photographed."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFilter

type Box = tuple[int, int, int, int]
type Colour = str | tuple[int, ...]

SCALE = 3  # Pillow draws jagged edges, so all is drawn this many times too large and then reduced.


class Canvas:
    """An image to draw on, in the pixels of the finished image. A colour with alpha is blended."""

    def __init__(self, width: int, height: int, mode: str = "RGB") -> None:
        self.width, self.height = width, height
        self.image = Image.new(mode, (width * SCALE, height * SCALE))
        self._pen = ImageDraw.Draw(self.image, "RGBA")

    def gradient(self, top: Colour, bottom: Colour, y1: float, y2: float) -> None:
        size = self.image.width, round((y2 - y1) * SCALE)
        first, last = (Image.new("RGB", size, colour) for colour in (top, bottom))
        self.image.paste(Image.composite(last, first, Image.linear_gradient("L").resize(size)), (0, round(y1 * SCALE)))

    def rectangle(self, x: float, y: float, width: float, height: float, colour: Colour, radius: float = 0) -> None:
        self._pen.rounded_rectangle(_scaled([x, y, x + width, y + height]), radius * SCALE, colour)

    def ellipse(self, x: float, y: float, radius: float, colour: Colour, aspect: float = 1) -> None:
        self._pen.ellipse(_scaled([x - radius * aspect, y - radius, x + radius * aspect, y + radius]), colour)

    def polygon(self, corners: ArrayLike, colour: Colour) -> None:
        self._pen.polygon(_scaled(corners), colour)

    def regular_polygon(self, x: float, y: float, radius: float, sides: int, colour: Colour, turn: float = 0) -> None:
        self._pen.regular_polygon(_scaled([x, y, radius]), sides, turn, colour)

    def text(self, x: float, y: float, text: str, size: float, colour: Colour) -> None:
        place = x * SCALE, y * SCALE
        self._pen.text(place, text, colour, anchor="mm", font_size=size * SCALE, stroke_width=size * SCALE / 36)

    def paste(self, sprite: Image.Image, x: float, y: float) -> Box:
        """Paste a transparent image that was drawn at `SCALE` with its centre here, and return its tight box."""
        sprite = sprite.crop(sprite.getchannel("A").point(lambda alpha: 255 * (alpha > 127)).getbbox())
        left, top = round(x * SCALE - sprite.width / 2), round(y * SCALE - sprite.height / 2)
        self.image.paste(sprite, (left, top), sprite)
        x1, y1, x2, y2 = (round(edge / SCALE) for edge in (left, top, left + sprite.width, top + sprite.height))
        return x1, y1, x2, y2

    def photographed(self, rng: Generator, light: Sequence[float] = (1, 1, 1)) -> Image.Image:
        """Return the image at its own size, tinted, with a little blur, uneven light and noise."""
        image = self.image.reduce(SCALE).filter(ImageFilter.GaussianBlur(rng.uniform(0.2, 0.5)))
        shade = Image.fromarray(rng.uniform(0.92, 1.06, (3, 4)).astype(np.float32)).resize(image.size)
        pixels = np.asarray(image) * np.asarray(shade)[..., None] * light
        pixels += rng.normal(0, 1.2, (self.height, self.width, 1))
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def shaded(colour: Sequence[int], factor: float) -> tuple[int, ...]:
    return tuple(min(round(value * factor), 255) for value in colour)


def pick[Item](rng: Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def _scaled(values: ArrayLike) -> list[float]:
    return [float(value) * SCALE for value in np.ravel(values)]
