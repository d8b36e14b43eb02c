"""Labelled boxes on a picture."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from PIL import Image, ImageDraw, ImageFont

_PALETTE = ("#00e676", "#ffb300", "#40c4ff", "#ff80ab", "#eeff41", "#b388ff", "#ff8a65", "#64ffda", "#ffffff")
_font = lru_cache(8)(ImageFont.load_default)


def draw_boxes(canvas: Image.Image, boxes: Iterable[tuple[Sequence[float], str, int]]) -> None:
    """Draw each (xyxy, label, colour number) on an RGB image."""
    pen = ImageDraw.Draw(canvas)
    line = max(1, round(max(canvas.size) / 400))
    font = _font(8 + 3 * line)
    for (x1, y1, x2, y2), label, number in boxes:
        colour = _PALETTE[number % len(_PALETTE)]
        pen.rectangle((x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)), outline=colour, width=line)
        _, _, width, height = pen.textbbox((0, 0), label, font)
        left, top = max(0, min(x1, canvas.width - width - 2)), max(0, y1 - height - 1)
        pen.rectangle((left, top, left + width + 2, top + height + 1), fill=colour)
        pen.text((left + 1, top), label, "black", font)
