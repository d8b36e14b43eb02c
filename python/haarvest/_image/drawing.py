"""Drawing labelled boxes on an image."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

_PALETTE = ("#00e676", "#ffb300", "#40c4ff", "#ff80ab", "#eeff41", "#b388ff", "#ff8a65", "#64ffda", "#ffffff")
_FONT_FOLDERS = (
    *("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts"),
    *("/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"),
    os.environ.get("WINDIR", "C:/Windows") + "/Fonts",
)
_STYLED_FONT = re.compile(r"bold|italic|oblique|light|thin|black|condensed|mono|serif|math", re.IGNORECASE)
_NO_CHARACTER = "\U0010ffff"  # No font has this, so each draws its sign for a missing glyph.


def draw_boxes(canvas: Image.Image, boxes: Iterable[tuple[Sequence[float], str, int]]) -> None:
    """Draw each (xyxy, label, colour number) on an RGB image."""
    pen = ImageDraw.Draw(canvas)
    line = max(1, round(max(canvas.size) / 400))
    for (x1, y1, x2, y2), label, number in boxes:
        colour = _PALETTE[number % len(_PALETTE)]
        pen.rectangle((x1, y1, max(x1, x2 - 1), max(y1, y2 - 1)), outline=colour, width=line)
        tag = label_image(label, colour, 8 + 3 * line)
        canvas.paste(tag, (int(max(0, min(x1, canvas.width - tag.width))), int(max(0, y1 - tag.height + 1))))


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
