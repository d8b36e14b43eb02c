"""The report's thumbnails of misses and false alarms."""

from collections.abc import Sequence
from html import escape

from PIL import Image, ImageDraw

from haarvest._image.reading import DecodedImage, read_image
from haarvest._report.markup import embedded
from haarvest.errors import PictureError
from haarvest.evaluation._mistakes import Mistake

_SIDE = 200
_CONTEXT = 1.8  # A thumbnail's side is this many times that of its box.
_LABEL_COLOUR = "#2ee68a"


def gallery(mistakes: Sequence[Mistake], colour: str, crops: bool) -> str:
    """Make a thumbnail of each mistake, with its box in `colour` among the labelled boxes."""
    thumbnails = {}
    for example in dict.fromkeys(mistake.example for mistake in mistakes):
        try:
            decoded = read_image(example.image, example.order)
        except PictureError:  # The file has gone since it was scored.
            continue
        for place, mistake in enumerate(mistakes):
            if mistake.example is example:
                thumbnails[place] = embedded(_thumbnail(decoded, mistake, colour, crops), "jpeg", mistake.class_name)
    figures = []
    for place, mistake in enumerate(mistakes):
        name = escape(mistake.example.name.replace("\\", "/").rpartition("/")[2])
        score = f"{mistake.confidence:.2f}" if mistake.confidence else "not seen"
        where = ", ".join(f"{value:.0f}" for value in mistake.xyxy)
        figures.append(
            f'<figure title="{name} at {where}">{thumbnails.get(place, "")}'
            f"<figcaption><b>{escape(mistake.class_name)}</b> {score}<br>{name}</figcaption></figure>"
        )
    return f'<div class="gallery">{"".join(figures)}</div>'


def _thumbnail(decoded: DecodedImage, mistake: Mistake, colour: str, crops: bool) -> Image.Image:
    x1, y1, x2, y2 = mistake.xyxy
    side = min(max(x2 - x1, y2 - y1, 8) * (1 if crops else _CONTEXT), max(decoded.width, decoded.height))
    left, top, scale = (x1 + x2 - side) / 2, (y1 + y2 - side) / 2, _SIDE / side
    column, row = max(round(left), 0), max(round(top), 0)
    part = decoded.pixels[row : max(round(top + side), 0), column : max(round(left + side), 0)]
    canvas = Image.new("RGB", (_SIDE, _SIDE), "#20242b")
    if part.size:
        size = max(round(part.shape[1] * scale), 1), max(round(part.shape[0] * scale), 1)
        canvas.paste(Image.fromarray(part).resize(size), (round((column - left) * scale), round((row - top) * scale)))
    if not crops:
        pen = ImageDraw.Draw(canvas)
        boxes = [(box, _LABEL_COLOUR, 1) for box in mistake.example.xyxy[~mistake.example.ignore].tolist()]
        for box, outline, width in [*boxes, (mistake.xyxy, colour, 3)]:
            corners = [(value - origin) * scale for value, origin in zip(box, (left, top) * 2, strict=True)]
            pen.rectangle([min(max(value, -9), _SIDE + 9) for value in corners], outline=outline, width=width)
    return canvas
