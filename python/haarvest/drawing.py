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
    for (x1, y1, x2, y2), label, number in boxes:
        colour = _PALETTE[number % len(_PALETTE)]
        pen.rectangle((x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)), outline=colour, width=line)
        tag = _tag(label, colour, 8 + 3 * line)
        canvas.paste(tag, (int(max(0, min(x1, canvas.width - tag.width))), int(max(0, y1 - tag.height + 1))))


@lru_cache(512)
def _tag(label: str, colour: str, size: int) -> Image.Image:
    """Setting text takes far longer than pasting it, and labels repeat."""
    _, _, width, height = _font(size).getbbox(label)
    tag = Image.new("RGB", (int(width) + 3, int(height) + 2), colour)
    ImageDraw.Draw(tag).text((1, 0), label, "black", _font(size))
    return tag
