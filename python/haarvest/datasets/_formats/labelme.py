"""Read LabelMe's JSON file for one image, which may hold the image too."""

import base64
import math
from typing import Any

from haarvest.datasets._entries import Box, Entry, parse_flag, parse_number, size_or_none, text_of
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import shapes
from haarvest.errors import DataError


def read_labelme(files: DatasetFiles, file: str, content: dict[str, Any]) -> list[Entry]:
    named = files.own_image(text_of(content.get("imagePath")), file)
    entry = Entry(named, file, file, labelled_size=size_or_none(content.get("imageWidth"), content.get("imageHeight")))
    if content.get("imageData"):
        try:
            files.find(named, file)
        except DataError:
            entry.image_name, entry.image = file, base64.b64decode(content["imageData"])
    groups: dict[object, int] = {}
    for place, shape in enumerate(content["shapes"], 1):
        where = f"{file}, shape {place}"
        with entry.reading_box(where):
            name, flags = text_of(shape.get("label")), shape.get("flags") or {}
            marks = flags.get("ignore"), flags.get("difficult"), shape.get("difficult")
            ignore = name == "__ignore__" or any(map(parse_flag, marks))
            box = Box(_corners(shape.get("shape_type"), shape["points"]), name, where, ignore)
            shapes.add_to_group(entry.boxes, groups, shape.get("group_id"), box)
    return [entry]


def _corners(kind: str | None, points: Any) -> shapes.Corners:
    if kind in ("point", "points", "line", "linestrip"):
        raise shapes.no_box(kind)
    if kind == "circle":
        centre, edge = ([parse_number(value) for value in point] for point in points)
        return shapes.around_ellipse([*centre, *[math.dist(centre, edge)] * 2])
    return shapes.around_points(points)
