"""COCO: one JSON file of images, categories and annotations."""

from typing import Any

from haarvest.datasets._entries import Box, Entry, from_xywh, parse_flag, size_or_none
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import shapes
from haarvest.errors import DataError


def read_coco(layout: DatasetFiles, file: str, content: dict[str, Any]) -> list[Entry]:
    names = {str(category["id"]): str(_name_of(category)) for category in content.get("categories") or ()}
    order, part = list(names.values()), layout.split_of_file(file)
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
            crowd = parse_flag(note.get("iscrowd"))
            ignore = crowd or parse_flag(note.get("ignore"))
            entry.boxes.append(Box(_corners(note), names.get(category, category), where, ignore, crowd))
    return [*entries.values(), strays] if strays.problems else list(entries.values())


def _name_of(category: dict[str, Any]) -> Any:
    return category["id"] if category.get("name") in (None, "") else category["name"]


def _corners(note: dict[str, Any]) -> shapes.Corners:
    if not note.get("bbox") and (outlines := note.get("segmentation")):
        if isinstance(outlines, dict):
            raise ValueError("it is a run-length mask with no bbox")
        return shapes.around_points(outlines)
    attributes = note.get("attributes")  # CVAT gives a rotated box upright, with its angle here.
    return shapes.around_rotated(from_xywh(note["bbox"]), isinstance(attributes, dict) and attributes.get("rotation"))
