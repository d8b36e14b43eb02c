"""COCO and LabelMe."""

import base64
import json
import math
from typing import Any

from haarvest.datasets.entries import Box, Entry, around, flag, from_xywh, number, size_or_none
from haarvest.datasets.formats import NotLabelsError
from haarvest.datasets.layout import Layout
from haarvest.datasets.storage import stem_of
from haarvest.errors import DataError


def read_json(layout: Layout, file: str) -> list[Entry]:
    try:
        content = json.loads(layout.storage.read(file))
    except json.JSONDecodeError as error:
        raise DataError(f"{file}, line {error.lineno}: broken JSON: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"{file}: broken JSON: {error}") from None
    keys = content.keys() if isinstance(content, dict) else set()
    try:
        if "shapes" in keys:
            return [_labelme(layout, file, content)]
        if {"images", "annotations"} <= keys and not file.rpartition("/")[2].startswith("captions_"):
            return _coco(file, content, layout.part_of_file(file))
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        cause = f"an item has no {error}" if isinstance(error, KeyError) else str(error)
        raise DataError(f"{file}: it is not laid out as {'LabelMe' if 'shapes' in keys else 'COCO'}: {cause}") from None
    raise NotLabelsError(f"{file}: it has neither COCO's images and annotations nor LabelMe's shapes")


def _coco(file: str, content: dict[str, Any], part: str | None) -> list[Entry]:
    names = {str(category["id"]): str(_name_of(category)) for category in content.get("categories") or ()}
    order = list(names.values())
    strays = Entry(file=file, part=part)
    entries: dict[str, Entry] = {}
    for place, image in enumerate(content["images"], 1):
        where = f"{file}, image {place}"
        if not isinstance(image, dict) or "id" not in image or not image.get("file_name"):
            strays.problems.append(f"{where}: it has no id or no file_name, so it is skipped")
        elif str(image["id"]) in entries:
            raise DataError(f"{where}: the id {image['id']} is used twice, so its boxes could belong to either picture")
        else:
            size = size_or_none(image.get("width"), image.get("height"))
            entry = Entry(str(image["file_name"]), file, where, part=part, labelled_size=size, class_order=order)
            entries[str(image["id"])] = entry
    for place, note in enumerate(content["annotations"], 1):
        where = f"{file}, annotation {place}"
        entry = entries.get(str(note.get("image_id")), strays) if isinstance(note, dict) else strays
        with entry.reading_box(where):
            if entry is strays:
                raise ValueError("its image_id is not among the images")
            category = str(note["category_id"] if names else note.get("category_id", ""))
            if names and category not in names:
                raise ValueError(f"its category_id {category} is not among the categories")
            if not note.get("bbox") and note.get("segmentation"):
                xyxy = around(value for outline in note["segmentation"] for value in outline)
            else:
                xyxy = from_xywh(note["bbox"])
            crowd = flag(note.get("iscrowd"))
            entry.boxes.append(
                Box(xyxy, names.get(category, category), where, crowd or flag(note.get("ignore")), crowd)
            )
    return [*entries.values(), strays] if strays.problems else list(entries.values())


def _name_of(category: dict[str, Any]) -> Any:
    return category["id"] if category.get("name") in (None, "") else category["name"]


def _labelme(layout: Layout, file: str, content: dict[str, Any]) -> Entry:
    named = str(content.get("imagePath") or "").replace("\\", "/")
    if not named or (stem_of(named) != stem_of(file) and layout.has_picture(file)):
        named = stem_of(file)
    entry = Entry(named, file, file, labelled_size=size_or_none(content.get("imageWidth"), content.get("imageHeight")))
    if content.get("imageData"):
        try:
            layout.find(named, file)
        except DataError:
            entry.picture, entry.image = file, base64.b64decode(content["imageData"])
    for place, shape in enumerate(content["shapes"], 1):
        where = f"{file}, shape {place}"
        with entry.reading_box(where):
            kind, points = shape.get("shape_type") or "polygon", shape["points"]
            if kind in ("point", "points", "line", "linestrip"):
                raise ValueError(f"a {kind} has no area")
            if kind == "circle":
                centre, edge = ([number(value) for value in point] for point in points)
                radius = math.dist(centre, edge)
                points = [[value - radius for value in centre], [value + radius for value in centre]]
            name, flags = "" if shape.get("label") is None else str(shape["label"]), shape.get("flags") or {}
            ignore = name == "__ignore__" or any(
                map(flag, (flags.get("ignore"), flags.get("difficult"), shape.get("difficult")))
            )
            entry.boxes.append(Box(around(value for point in points for value in point), name, where, ignore))
    return entry
