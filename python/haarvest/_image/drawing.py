"""Drawing boxes, lines and labels on an image."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from PIL import Image, ImageColor, ImageDraw, ImageFont

Matrix = tuple[float, ...] | None

_PALETTE = ("#00e676", "#ffb300", "#40c4ff", "#ff80ab", "#eeff41", "#b388ff", "#ff8a65", "#64ffda", "#ffffff")
WHITE = -1
_FONT_FOLDERS = (
    *("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts"),
    *("/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"),
    os.environ.get("WINDIR", "C:/Windows") + "/Fonts",
)
_STYLED_FONT = re.compile(r"bold|italic|oblique|light|thin|black|condensed|mono|serif|math", re.IGNORECASE)
_FAR = 1e6  # Pillow walks along the whole of a line, also outside the image.
_NO_CHARACTER = "\U0010ffff"  # No font has this, so each draws its sign for a missing glyph.


class Pen:
    """Draws on an RGB image, or on the planes of a video frame. A colour is a number, such as a class's or a track's.

    Args:
        *layers: The image, or the planes. Coordinates are in the pixels of the first.
        matrices: For each plane, the weights of R, G, B and 1 in it.
    """

    def __init__(self, *layers: Image.Image, matrices: Sequence[Matrix] = (None,)) -> None:
        self._layers = [
            (layer, ImageDraw.Draw(layer), layer.width / layers[0].width, matrix)
            for layer, matrix in zip(layers, matrices, strict=True)
        ]
        self.thick = max(1, round(max(layers[0].size) / 400))
        self.thin = max(1, self.thick // 3)

    def box(self, xyxy: Sequence[float], colour: int, width: int) -> None:
        for _, pen, scale, matrix in self._layers:
            x1, y1, x2, y2 = (edge * scale for edge in xyxy)
            edges = x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)
            pen.rectangle(edges, outline=_ink(colour, matrix), width=math.ceil(width * scale))

    def polygon(self, points: Sequence[Sequence[float]], colour: int, width: int) -> None:
        """Draw a closed outline, or a line if there are two points."""
        for _, pen, scale, matrix in self._layers:
            path = [min(max(value * scale, -_FAR), _FAR) for point in (*points, points[0]) for value in point]
            pen.line(path, _ink(colour, matrix), math.ceil(width * scale))

    def dot(self, x: float, y: float, colour: int) -> None:
        for _, pen, scale, matrix in self._layers:
            pen.circle((x * scale, y * scale), (1 + self.thin) * scale, _ink(colour, matrix))

    def label(self, x: float, y: float, text: str, colour: int, size: int | None = None) -> None:
        """Set text whose lower left corner is here, or as near as the image allows."""
        for layer, _, scale, matrix in self._layers:
            tag = _tag(text, colour, size or 8 + 3 * self.thick, matrix, round(1 / scale))
            left, top = min(x * scale, layer.width - tag.width), min(y * scale + 1, layer.height) - tag.height
            layer.paste(tag, (int(max(0, left)), int(max(0, top))))

    def caption(self, x: float, y: float, text: str) -> None:
        self.label(x, y, text, WHITE, 10 + 5 * self.thick)


def draw_boxes(canvas: Image.Image, boxes: Iterable[tuple[Sequence[float], str, int]]) -> None:
    """Draw each (xyxy, label, colour number) on an RGB image."""
    pen = Pen(canvas)
    for xyxy, label, colour in boxes:
        pen.box(xyxy, colour, pen.thick)
        pen.label(xyxy[0], xyxy[1], label, colour)


@lru_cache(1024)
def _ink(colour: int, matrix: Matrix) -> Any:
    rgb = ImageColor.getrgb(_PALETTE[colour % len(_PALETTE)])
    return round(math.sumprod((*rgb, 1), matrix)) if matrix else rgb


def _tag(text: str, colour: int, size: int, matrix: Matrix, reduction: int) -> Image.Image:
    tag = label_image(text, _PALETTE[colour % len(_PALETTE)], size)
    return tag.convert("L", matrix).reduce(reduction) if matrix else tag


@lru_cache(512)  # Setting text takes far longer than pasting it, and labels repeat.
def label_image(label: str, colour: str, size: int) -> Image.Image:
    """Set a label in black on `colour`, with the system's fonts for what Pillow's own font lacks."""
    runs = []
    for is_ascii, characters in groupby(unicodedata.normalize("NFC", " ".join(label.split())), str.isascii):
        text = "".join(characters)
        path = None if is_ascii else _font_file_for(text)
        # Where no font has the characters, escapes at least tell two classes apart.
        runs.append((text if path else text.encode("ascii", "backslashreplace").decode(), _font(path, size)))
    boxes = [font.getbbox(text, anchor="ls") for text, font in runs]
    baseline = max([size, *(-box[1] for box in boxes)])
    width = sum(font.getlength(text) for text, font in runs)
    tag = Image.new("RGB", (int(width) + 3, baseline + max([0, *(box[3] for box in boxes)]) + 2), colour)
    pen, x = ImageDraw.Draw(tag), 1
    for text, font in runs:
        pen.text((x, baseline), text, "black", font, anchor="ls")
        x += font.getlength(text)
    return tag


@lru_cache(32)
def _font(path: Path | None, size: int) -> Any:
    return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)


@lru_cache(1024)
def _font_file_for(text: str) -> Path | None:
    """Find the first installed font that has every character of the text."""
    for path in _font_files():
        with suppress(OSError, ValueError):  # Some fonts are damaged, or come in fixed sizes only.
            font = ImageFont.truetype(path, 16, layout_engine=ImageFont.Layout.BASIC)
            missing = bytes(font.getmask(_NO_CHARACTER))
            if all(bytes(font.getmask(character)) != missing for character in set(text) if not character.isspace()):
                return path
    return None


@cache
def _font_files() -> list[Path]:
    """List the installed fonts with plain styles first, and among those the largest, which cover the most scripts."""
    found = (path for folder in _FONT_FOLDERS for path in Path(os.path.expanduser(folder)).rglob("*"))  # noqa: PTH111
    fonts = [path for path in found if path.suffix.lower() in (".ttf", ".ttc", ".otf") and path.is_file()]
    return sorted(fonts, key=lambda path: (bool(_STYLED_FONT.search(path.name)), -path.stat().st_size, path))
