"""Read the projects and the JSON and CSV exports of the VGG Image Annotator (VIA) 1 and 2."""

import json
import math
import re
from typing import Any

from haarvest.datasets._entries import (
    Box,
    Entry,
    empty_as_background,
    from_xywh,
    numbered,
    parse_number,
    read_items,
    text_of,
)
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import shapes
from haarvest.datasets._names import class_field

Fields = dict[str, Any]

SHAPE_COLUMN = "region_shape_attributes"
_UNDEFINED = re.compile(r'(?<=":)\s*undefined(?=\s*[,}])')  # VIA's CSV has this for an attribute that was never set.


def read_via(files: DatasetFiles, file: str, content: Any) -> list[Entry]:
    if isinstance(content, dict):
        content = [content] if "regions" in content else content.get("_via_img_metadata", content).values()
    attributes: dict[str, Fields] = {}

    def read_image(where: str, image: Fields) -> list[Entry]:
        entry, regions = Entry(str(image["filename"]), file, where), image["regions"]
        for place, region in numbered(f"{where}, region", regions.values() if isinstance(regions, dict) else regions):
            with entry.reading_box(place):
                attributes[place] = dict(region.get("region_attributes") or {})
                entry.boxes.append(Box(_corners(region["shape_attributes"]), "", place))
        return [entry]

    return _with_classes(files, file, read_items(file, numbered(f"{file}, image", content), read_image), attributes)


def read_via_rows(files: DatasetFiles, file: str, rows: list[tuple[str, dict[str, str]]]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    attributes: dict[str, Fields] = {}
    for where, row in rows:
        name = row.get("#filename") or row.get("filename", "")
        entry = entries.setdefault(name, Entry(name, file, where))
        with entry.reading_box(where):
            if not name:
                raise KeyError("filename")
            if shape := _cell(row[SHAPE_COLUMN]):
                attributes[where] = _cell(row.get("region_attributes", ""))
                entry.boxes.append(Box(_corners(shape), "", where))
    return _with_classes(files, file, list(entries.values()), attributes)


def _cell(text: str) -> Fields:
    try:
        return dict(json.loads(_UNDEFINED.sub("null", text) or "{}"))
    except json.JSONDecodeError as error:
        raise ValueError(f"a cell holds broken JSON: {error.msg}") from None


def _with_classes(files: DatasetFiles, file: str, entries: list[Entry], attributes: dict[str, Fields]) -> list[Entry]:
    """Name the boxes. VIA has no classes, only attributes that its user defines."""
    fields: dict[str, list[str]] = {}
    for own in attributes.values():
        for key, value in own.items():
            fields.setdefault(key, []).append(_text(value))
    chosen = next(iter(fields)) if len(fields) == 1 else class_field(fields)
    for entry in entries:
        entry.split = files.split_of_file(file)
        entry.boxes = [box._replace(name=_text(attributes[box.where].get(chosen or ""))) for box in entry.boxes]
    if len(fields) > 1:
        entries[0].problems.append(
            f"{file}: of the attributes {', '.join(fields)}, {chosen or 'none'} is taken as the class"
        )
    return empty_as_background(entries)


def _text(value: Any) -> str:
    """Checkboxes give the options that are ticked."""
    return (
        " ".join(sorted(key for key, ticked in value.items() if ticked)) if isinstance(value, dict) else text_of(value)
    )


def _corners(shape: Fields) -> shapes.Corners:
    match shape["name"]:
        case "rect":
            return from_xywh(shape[key] for key in ("x", "y", "width", "height"))
        case "circle":
            return shapes.around_ellipse(shape[key] for key in ("cx", "cy", "r", "r"))
        case "ellipse":
            degrees = math.degrees(parse_number(shape.get("theta", 0)))
            return shapes.around_ellipse((shape[key] for key in ("cx", "cy", "rx", "ry")), degrees)
        case "polygon" | "polyline":  # Outlines are often drawn with the polyline tool.
            return shapes.around_points(zip(shape["all_points_x"], shape["all_points_y"], strict=True))
    raise shapes.no_box(shape["name"])
