"""LabelMe: a JSON file for each picture, which may hold the picture too."""

import base64
import math
from typing import Any

from haarvest.datasets._entries import Box, Entry, parse_flag, parse_number, size_or_none, text_of
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import shapes
from haarvest.errors import DataError


def read_labelme(layout: DatasetFiles, file: str, content: dict[str, Any]) -> list[Entry]:
    named = layout.own_image(text_of(content.get("imagePath")), file)
    entry = Entry(named, file, file, labelled_size=size_or_none(content.get("imageWidth"), content.get("imageHeight")))
    if content.get("imageData"):
        try:
            layout.find(named, file)
        except DataError:
            entry.picture, entry.image = file, base64.b64decode(content["imageData"])
    for place, shape in enumerate(content["shapes"], 1):
        where = f"{file}, shape {place}"
        with entry.reading_box(where):
            name, flags = text_of(shape.get("label")), shape.get("flags") or {}
            marks = flags.get("ignore"), flags.get("difficult"), shape.get("difficult")
            ignore = name == "__ignore__" or any(map(parse_flag, marks))
            entry.boxes.append(Box(_corners(shape.get("shape_type"), shape["points"]), name, where, ignore))
    return [entry]


def _corners(kind: str | None, points: Any) -> shapes.Corners:
    if kind in ("point", "points", "line", "linestrip"):
        raise shapes.no_box(kind)
    if kind == "circle":
        centre, edge = ([parse_number(value) for value in point] for point in points)
        return shapes.around_ellipse([*centre, *[math.dist(centre, edge)] * 2])
    return shapes.around_points(points)
