"""Apple's Create ML, as labelImg and Roboflow also write it: a list of pictures, with each box's centre and size."""

from typing import Any

from haarvest.datasets._entries import Box, Entry, text_of
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats.shapes import from_centre


def read_create_ml(layout: DatasetFiles, file: str, images: list[dict[str, Any]]) -> list[Entry]:
    entries = []
    is_of_one_picture = len(images) == 1 and layout.has_image(file)
    for place, image in enumerate(images, 1):
        named = str(image.get("imagefilename") or image["image"])
        entry = Entry(named, file, f"{file}, image {place}", part=layout.split_of_file(file))
        if is_of_one_picture:
            entry.picture, entry.part = layout.own_image(named, file), None
        entries.append(entry)
        for count, note in enumerate(image["annotation" if "annotation" in image else "annotations"], 1):
            where = f"{entry.where}, annotation {count}"
            with entry.reading_box(where):
                xyxy = from_centre(note["coordinates"][key] for key in ("x", "y", "width", "height"))
                entry.boxes.append(Box(xyxy, text_of(note.get("label")), where))
    return entries
