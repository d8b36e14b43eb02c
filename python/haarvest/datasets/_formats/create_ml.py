"""Read Apple's Create ML, as labelImg and Roboflow also write it. Each box is a centre and a size."""

from typing import Any

from haarvest.datasets._entries import Box, Entry, numbered, read_items, text_of
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats.shapes import from_centre


def read_create_ml(files: DatasetFiles, file: str, content: Any) -> list[Entry]:
    images = content if isinstance(content, list) else [content]

    def read_image(where: str, image: dict[str, Any]) -> list[Entry]:
        entry = Entry(str(image.get("imagefilename") or image["image"]), file, where, split=files.split_of_file(file))
        if len(images) == 1 and files.has_image(file):
            entry.image_name, entry.split = files.own_image(entry.image_name, file), None
        annotations = image["annotation" if "annotation" in image else "annotations"]
        for place, annotation in numbered(f"{where}, annotation", annotations):
            with entry.reading_box(place):
                xyxy = from_centre(annotation["coordinates"][key] for key in ("x", "y", "width", "height"))
                entry.boxes.append(Box(xyxy, text_of(annotation.get("label")), place))
        return [entry]

    return read_items(file, numbered(f"{file}, image", images), read_image)
