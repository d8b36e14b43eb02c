"""Draw a sample of labelled images on one sheet, so that misread labels show at a glance."""

import math
from collections.abc import Mapping
from itertools import chain, zip_longest
from pathlib import PurePosixPath

from PIL import Image

from haarvest._image.drawing import draw_boxes, label_image
from haarvest._image.reading import read_image
from haarvest.datasets import Dataset, Example
from haarvest.errors import PictureError, warn

_COLUMNS, _MOST_TILES = 5, 20
_TILE_WIDTH, _CAPTION_HEIGHT, _GAP = 320, 20, 8
_LONGEST_LABEL, _LONGEST_CAPTION = 24, 44
_BACKDROP = "#202020"
_IGNORED_COLOUR = -1


def contact_sheet(splits: Mapping[str, Dataset]) -> Image.Image:
    """Return a grid of images with their boxes. Splits, classes and backgrounds take turns to fill it."""
    classes = list(dict.fromkeys(name for dataset in splits.values() for name in dataset.classes))
    turns = zip_longest(*([(split, example) for example in _sample(dataset)] for split, dataset in splits.items()))
    chosen = [one for one in chain.from_iterable(turns) if one][:_MOST_TILES]
    chosen.sort(key=lambda one: list(splits).index(one[0]))
    aspects = sorted(example.size[1] / example.size[0] for _, example in chosen if example.size)
    height = round(_TILE_WIDTH * min(max(aspects[len(aspects) // 2], 0.3), 1.5))
    across, down = _TILE_WIDTH + _GAP, _CAPTION_HEIGHT + height + _GAP
    columns, rows = min(len(chosen), _COLUMNS), math.ceil(len(chosen) / _COLUMNS)
    sheet = Image.new("RGB", (columns * across + _GAP, rows * down + _GAP), _BACKDROP)
    for place, (split, example) in enumerate(chosen):
        x, y = _GAP + place % _COLUMNS * across, _GAP + place // _COLUMNS * down
        state = "" if len(example.xyxy) else " (background)"
        try:
            sheet.paste(_tile(example, splits[split].classes, classes, height), (x, y + _CAPTION_HEIGHT))
        except PictureError as error:
            warn(str(error))
            state = " (unreadable)"
        text = _shortened(f"{split}{state}: {PurePosixPath(example.name).name}", _LONGEST_CAPTION)
        caption = label_image(text, "#e0e0e0", 13)
        sheet.paste(caption.crop((0, 0, min(caption.width, _TILE_WIDTH), caption.height)), (x, y))
    return sheet


def _sample(dataset: Dataset) -> list[Example]:
    """Return images of each class and of background in turn, spread evenly over the dataset."""
    groups: dict[int | None, list[Example]] = {}
    for example in dataset.examples:
        for group in set(example.class_id.tolist()) or [None]:
            groups.setdefault(group, []).append(example)
    spread = [own[:: max(1, len(own) // _MOST_TILES)] for own in groups.values()]
    # Taking every eighth and then those between keeps the first few far apart.
    shuffled = [[one for start in (0, 4, 2, 6, 1, 5, 3, 7) for one in own[start::8]] for own in spread]
    return list(dict.fromkeys(one for one in chain.from_iterable(zip_longest(*shuffled)) if one))[:_MOST_TILES]


def _tile(example: Example, names: tuple[str, ...], classes: list[str], height: int) -> Image.Image:
    assert example.size
    scale = min(_TILE_WIDTH / example.size[0], height / example.size[1])
    pixels = read_image(example.image, example.order, max_shrink=max(1, 1 / scale)).pixels
    width, height = (max(1, round(side * scale)) for side in example.size)
    tile = Image.fromarray(pixels).convert("RGB").resize((width, height))
    boxes = []
    for xyxy, number, ignore in zip((example.xyxy * scale).tolist(), example.class_id, example.ignore, strict=True):
        name = "ignored" if ignore else names[number]
        boxes.append((xyxy, _shortened(name, _LONGEST_LABEL), _IGNORED_COLOUR if ignore else classes.index(name)))
    draw_boxes(tile, boxes)
    return tile


def _shortened(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[: length - 3]}..."
