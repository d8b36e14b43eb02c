"""Read Edge Impulse's bounding_boxes.labels, and the info.labels of its exports."""

from typing import Any

from haarvest.datasets._entries import Box, Entry, empty_as_background, from_xywh, numbered, read_items, text_of
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._splits import split_named


def read_edge_impulse(files: DatasetFiles, file: str, content: dict[str, Any]) -> list[Entry]:
    def read_sample(where: str, sample: dict[str, Any]) -> list[Entry]:
        entry = Entry(str(sample["path"]), file, where, split=split_named(text_of(sample.get("category"))))
        if not isinstance(sample.get("boundingBoxes"), list):
            entry.problems, entry.incomplete = (
                [f"{where}: {entry.image_name} has no boundingBoxes, so it is left out"],
                True,
            )
            return [entry]
        for place, box in numbered(f"{where}, box", sample["boundingBoxes"]):
            with entry.reading_box(place):
                xyxy = from_xywh(box[key] for key in ("x", "y", "width", "height"))
                entry.boxes.append(Box(xyxy, text_of(box.get("label")), place))
        return [entry]

    samples = content.get("files") or [
        {"path": path, "boundingBoxes": boxes} for path, boxes in content["boundingBoxes"].items()
    ]
    return empty_as_background(read_items(file, numbered(f"{file}, image", samples), read_sample))
