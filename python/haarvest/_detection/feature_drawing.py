"""Draws features over the mean object, with positive rectangles in green and negative ones in red."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

_COLOURS = {1: (0, 200, 83), -1: (255, 45, 45)}
_COLUMNS, _SIDE, _GAP, _LINE = 8, 128, 12, 15
_MOST_SECTIONS = 50


class Panel(NamedTuple):
    title: str
    rects: Sequence[tuple[int, float, float, float, float]]
    """Each has a sign, x, y, width and height, in the mean object's pixels."""
    notes: Sequence[str] = ()
    """These say what the first rectangles measure."""


def draw_panel(mean: NDArray[Any], panel: Panel, side: int = _SIDE) -> Image.Image:
    zoom = side / max(mean.shape)
    size = (max(1, round(mean.shape[1] * zoom)), max(1, round(mean.shape[0] * zoom)))
    image = Image.fromarray(mean.astype("uint8")).resize(size, Image.Resampling.BICUBIC).convert("RGB")
    pen = ImageDraw.Draw(image, "RGBA")
    for sign, x, y, width, height in panel.rects:
        left, top = x * zoom, y * zoom
        edges = (left, top, left + max(width * zoom - 1, 0), top + max(height * zoom - 1, 0))
        pen.rectangle(edges, (*_COLOURS[sign], 90), _COLOURS[sign], 2)
    return image


def draw_sheet(sections: Mapping[str, tuple[NDArray[Any], Sequence[Panel]]]) -> Image.Image:
    """Draw each class's name, and then its panels in rows."""
    shown = list(sections.items())[:_MOST_SECTIONS]
    pitch_x, pitch_y, heading = _SIDE + _GAP, _SIDE + 3 * _LINE + _GAP, 2 * _LINE
    heights = [heading + pitch_y * -(-len(panels) // _COLUMNS) for _, (_, panels) in shown]
    sheet = Image.new("RGB", (_COLUMNS * pitch_x + _GAP, sum(heights) + _GAP), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    top = _GAP
    for (name, (mean, panels)), height in zip(shown, heights, strict=True):
        pen.text((_GAP, top), name[:100], "black", ImageFont.load_default(18))
        for index, panel in enumerate(panels):
            x, y = _GAP + index % _COLUMNS * pitch_x, top + heading + index // _COLUMNS * pitch_y
            image = draw_panel(mean, panel)
            pen.text((x, y), panel.title, "#555555", font)
            sheet.paste(image, (x, y + _LINE))
            for line, (note, (sign, *_)) in enumerate(zip(panel.notes[:2], panel.rects, strict=False), 1):
                pen.text((x, y + image.height + line * _LINE), note, "#00753a" if sign > 0 else "#c41c1c", font)
        top += height
    return sheet
