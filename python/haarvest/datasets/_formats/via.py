"""The VGG Image Annotator (VIA) 1 and 2: projects, and JSON and CSV exports."""

import json
import math
from typing import Any

from haarvest.datasets._entries import Box, Entry, empty_as_background, from_xywh, parse_number, text_of
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import shapes

Fields = dict[str, Any]

SHAPE_COLUMN = "region_shape_attributes"
_CLASS_ATTRIBUTES = ("class", "class_name", "label", "category", "type", "name")


def read_via(layout: DatasetFiles, file: str, content: Fields) -> list[Entry]:
    regions_of: dict[str, list[Fields]] = {}
    for image in content.get("_via_img_metadata", content).values():
        regions = image["regions"]
        regions_of.setdefault(str(image["filename"]), []).extend(
            regions.values() if isinstance(regions, dict) else regions
        )
    return _entries(layout, file, regions_of)


def read_via_rows(layout: DatasetFiles, file: str, rows: list[dict[str, str]]) -> list[Entry]:
    regions_of: dict[str, list[Fields]] = {}
    for row in rows:
        regions = regions_of.setdefault(row.get("#filename") or row["filename"], [])
        if shape := json.loads(row[SHAPE_COLUMN] or "{}"):
            attributes = json.loads(row.get("region_attributes") or "{}")
            regions.append({"shape_attributes": shape, "region_attributes": attributes})
    return _entries(layout, file, regions_of)


def _entries(layout: DatasetFiles, file: str, regions_of: dict[str, list[Fields]]) -> list[Entry]:
    """VIA has no classes, only attributes that its user names."""
    keys = [*{key: 0 for own in regions_of.values() for region in own for key in region.get("region_attributes", ())}]
    class_key = next(
        (key for usual in _CLASS_ATTRIBUTES for key in keys if key.lower() == usual), keys[0] if keys else ""
    )
    entries, part = [], layout.split_of_file(file)
    for picture, regions in regions_of.items():
        entries.append(entry := Entry(picture, file, file, part=part))
        for place, region in enumerate(regions, 1):
            where = f"{file}, region {place} of {picture}"
            with entry.reading_box(where):
                name = region.get("region_attributes", {}).get(class_key, "")
                if isinstance(name, dict):  # Checkboxes.
                    name = " ".join(sorted(option for option, is_ticked in name.items() if is_ticked))
                entry.boxes.append(Box(_corners(region["shape_attributes"]), text_of(name), where))
    if len(keys) > 1:
        entries[0].problems.append(f"{file}: of the attributes {', '.join(keys)}, {class_key} is taken as the class")
    return empty_as_background(entries)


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
