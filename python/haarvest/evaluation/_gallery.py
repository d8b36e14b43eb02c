"""The report's images: close-ups of mistakes, and whole images with their boxes."""

from collections.abc import Sequence
from html import escape
from itertools import zip_longest

from PIL import Image, ImageDraw

from haarvest._image.reading import DecodedImage, read_image
from haarvest._report.markup import embedded
from haarvest._util.words import counted
from haarvest.errors import PictureError
from haarvest.evaluation._figures import WORST_KEPT, Measurement
from haarvest.evaluation._mistakes import Mistake, Sample, file_name

_SIDE, _WHOLE_SIDE = 200, 640
_CONTEXT = 1.8  # A thumbnail's side is this many times that of its box.
_MOST_BOXES, _MOST_CAPTIONS = 1000, 8  # These are for one whole image.
_RIGHT, _MISSED, _WRONG = "#2ee68a", "#ffb300", "#ff3d71"


def gallery(report: Measurement) -> str:
    """Show the report's sample images, and then close-ups of the worst mistakes of each kind in turn."""
    kinds = dict.fromkeys(one.kind for one in report.mistakes)
    by_kind = [[one for one in report.mistakes if one.kind == kind][:WORST_KEPT] for kind in kinds]
    worst = [one for turn in zip_longest(*by_kind) for one in turn if one][:WORST_KEPT]
    samples = {sample.example: sample for sample in report.samples}
    wholes, close_ups = [], {}
    for example in dict.fromkeys([*samples, *(one.example for one in worst)]):
        try:
            decoded = read_image(example.image, example.order)
        except PictureError:  # The file has gone since it was scored.
            continue
        if example in samples:
            wholes.append(_whole(decoded, samples[example], [one for one in report.mistakes if one.example is example]))
        for place, one in enumerate(worst):
            if one.example is example:
                close_ups[place] = embedded(thumbnail(decoded, one, report.crops), "jpeg", one.class_name)
    figures = "".join(_close_up(one, close_ups.get(place, "")) for place, one in enumerate(worst))
    legend = "".join(
        f'<span><i style="background:{colour}"></i>{meaning}</span>'
        for colour, meaning in ((_RIGHT, "right"), (_MISSED, "labelled, but not found"), (_WRONG, "found wrongly"))
    )
    return (f'<div class="samples">{"".join(wholes)}</div>' if wholes else "") + (
        f'<div class="gallery">{figures}</div><div class="legend">{legend * (not report.crops)}</div>' if worst else ""
    )


def thumbnail(decoded: DecodedImage, mistake: Mistake, crops: bool = False) -> Image.Image:
    """Cut out a mistake with its surroundings, and draw its boxes over the labelled ones."""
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
        boxes = [(box, "white", 1) for box in mistake.example.xyxy[~mistake.example.ignore].tolist()]
        for box, outline, width in [*boxes, *((one.xyxy, _colour(one), 3) for one in _parts(mistake))]:
            corners = [(value - origin) * scale for value, origin in zip(box, (left, top) * 2, strict=True)]
            pen.rectangle([min(max(value, -9), _SIDE + 9) for value in corners], outline=outline, width=width)
    return canvas


def _close_up(mistake: Mistake, image: str) -> str:
    name, found = escape(file_name(mistake.example)), mistake.instead or mistake
    where = ", ".join(f"{value:.0f}" for value in mistake.xyxy)
    what = escape(mistake.class_name + f" as {found.class_name}" * (mistake.kind == "wrong class"))
    score = f"{found.confidence:.2f}" if found.confidence else "not seen"
    return (
        f'<figure title="{what} in {name} at {where}">{image}'
        f"<figcaption><b>{mistake.kind}</b> {score}<br>{what}<br>{name}</figcaption></figure>"
    )


def _whole(decoded: DecodedImage, sample: Sample, mistakes: Sequence[Mistake]) -> str:
    """The boxes are laid over the image in HTML, so that the browser draws class names of any script."""
    image = Image.fromarray(decoded.pixels)
    image.thumbnail((_WHOLE_SIDE, _WHOLE_SIDE))
    wrong = [part for one in mistakes for part in _parts(one)]
    boxes = [(one.xyxy, _colour(one), _caption(one)) for one in wrong]
    boxes += [(xyxy, _RIGHT, name) for xyxy, name in sample.hits]
    marks = []
    for (x1, y1, x2, y2), colour, name in reversed(boxes[:_MOST_BOXES]):
        across, down = 100 / decoded.width, 100 / decoded.height
        inset = f"{y1 * down:.2f}% {100 - x2 * across:.2f}% {100 - y2 * down:.2f}% {x1 * across:.2f}%"
        caption = f"<b>{escape(name)}</b>" if name and len(boxes) <= _MOST_CAPTIONS else ""
        marks.append(f'<span style="inset:{inset};--box:{colour}">{caption}</span>')
    name = f"<b>{counted(len(mistakes), 'mistake')}</b> " * bool(mistakes) + escape(file_name(sample.example))
    return (
        f'<figure><div style="--aspect:{decoded.width / decoded.height:.3f}">{embedded(image, "jpeg", "")}'
        f"{''.join(marks)}</div><figcaption>{name}</figcaption></figure>"
    )


def _parts(mistake: Mistake) -> list[Mistake]:
    return [mistake, mistake.instead] if mistake.instead else [mistake]


def _caption(mistake: Mistake) -> str:
    """An object with a false alarm on it has none, since the two would cover each other."""
    return {"false alarm": mistake.class_name, "miss": f"missed {mistake.class_name}"}.get(mistake.kind, "")


def _colour(mistake: Mistake) -> str:
    return _WRONG if mistake.kind == "false alarm" else _MISSED
