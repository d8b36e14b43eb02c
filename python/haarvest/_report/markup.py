"""Pieces of HTML, for reports and notebooks. Users' text stays text."""

import base64
import math
import re
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from PIL import Image

from haarvest._core import __version__
from haarvest._image.encoding import encoded

# A folder's name may hold spaces, so a path is taken to end at a file's suffix or at a colon and a space.
_FOLDER = r"(?:(?!\.[A-Za-z]\w{1,3}[\s,:;')]|: )[^\\/\n])*[^\s\\/'\"(]"
_ABSOLUTE_FOLDERS = re.compile(rf"(?<![^\s'\"(\[=])(?:\w+:|~)?[\\/]+(?!\s)(?:{_FOLDER}[\\/]+)*")


def without_folders(text: str) -> str:
    """Shorten each absolute path or URL to its last name, since a report is shared and folders name people."""
    return _ABSOLUTE_FOLDERS.sub("", text)


def format_figure(value: float) -> str:
    """Write a count in full, a rate to three places, and NaN as a dash."""
    return str(value) if isinstance(value, int) else "-" if math.isnan(value) else f"{value:.3f}"


def document(title: str, subtitle: str, body: str) -> str:
    """Make a report's whole page. Like `section`, it takes HTML, so the caller escapes users' text."""
    style = Path(__file__).with_suffix(".css").read_text("utf-8")
    text = (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{title} · haarvest</title><style>{style}</style></head>"
        f'<body><main><header><p class="brand">haarvest report</p><h1>{title}</h1><p>{subtitle}</p></header>'
        f"{body}<p>Made by haarvest {__version__}</p></main></body></html>"
    )
    return text.encode(errors="replace").decode()  # File names may hold bytes that are not text.


def section(title: str, note: str, content: str) -> str:
    return f"<section><h2>{title}</h2><p>{note}</p>{content}</section>"


def table(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    head = f"<thead>{line('th', header)}</thead>" if header else ""
    return f"<table>{head}<tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"


def embedded(image: Image.Image, kind: str, description: str) -> str:
    """Make an <img> that holds the image itself, as "png" or "jpeg"."""
    content = base64.b64encode(encoded(image, kind)).decode()
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{content}">'
