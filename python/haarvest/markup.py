"""Pieces of HTML, for reports and notebooks. Users' text stays text."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

from PIL import Image


def table(rows: Iterable[Sequence[str]], header: Sequence[str] = ()) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    head = f"<thead>{line('th', header)}</thead>" if header else ""
    return f"<table>{head}<tbody>{''.join(line('td', row) for row in rows)}</tbody></table>"


def embedded(image: Image.Image, kind: str, description: str) -> str:
    """An <img> that holds the picture itself, as "png" or "jpeg"."""
    content = io.BytesIO()
    image.save(content, kind, quality=85)
    encoded = base64.b64encode(content.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/{kind};base64,{encoded}">'
