"""The studio's labels as one COCO file.

`images` and `annotations` hold just what is trained on. The rest waits under `studio`, where other readers do not
look, so that finishing a picture is one atomic write.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from haarvest._studio.label import Box, Label
from haarvest._util import validation
from haarvest.datasets._entries import from_xywh
from haarvest.errors import DataError

NAME = "haarvest-train.json"
VERSION = 1


def pack(classes: Sequence[str], labels: Mapping[str, Label]) -> bytes:
    names = dict.fromkeys([*classes, *(box.name for label in labels.values() for box in label.boxes)])
    categories = {name: number for number, name in enumerate(names, 1)}
    trained: dict[str, list[Any]] = {"images": [], "annotations": []}
    aside: dict[str, list[Any]] = {"images": [], "annotations": []}
    count = 0
    for number, (name, label) in enumerate(sorted(labels.items()), 1):
        part = trained if label.trains else aside
        flags: dict[str, Any] = {
            flag: True for flag in ("finished", "held_out", "copied", "crop") if getattr(label, flag)
        }
        if label.original is not None:
            flags["original"] = label.original
        part["images"].append(
            {"id": number, "file_name": name, "width": label.size[0], "height": label.size[1]} | flags
        )
        for box in label.boxes:
            x1, y1, x2, y2 = box.xyxy
            count += 1
            part["annotations"].append(
                {
                    "id": count,
                    "image_id": number,
                    "category_id": categories[box.name],
                    "bbox": [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)],
                    "area": round((x2 - x1) * (y2 - y1), 2),
                    "iscrowd": int(box.crowd),
                    "ignore": int(box.ignore),
                    "key": box.id,
                }
            )
    listed = [{"id": number, "name": name} for name, number in categories.items()]
    info = {"description": "Labels from haarvest studio"}
    return json.dumps({"info": info, "categories": listed, **trained, "studio": {"version": VERSION, **aside}}).encode()


def unpack(content: bytes, file: str) -> tuple[list[str], dict[str, Label]]:
    try:
        whole = json.loads(content)
        if whole["studio"]["version"] > VERSION:
            raise DataError(f"cannot read {file}: it is from a later version of haarvest; upgrade to open it")
        names = {category["id"]: str(category["name"]) for category in whole["categories"]}
        labels = {}
        for part in (whole, whole["studio"]):
            boxes: dict[int, list[Box]] = {image["id"]: [] for image in part["images"]}
            for note in part["annotations"]:
                xyxy = tuple(
                    round(validation.number("each edge of a box", edge), 2) for edge in from_xywh(note["bbox"])
                )
                key, crowd = str(note.get("key", note["id"])), bool(note.get("iscrowd"))
                box = Box(key, xyxy, names[note["category_id"]], crowd or bool(note.get("ignore")), crowd)
                boxes[note["image_id"]].append(box)
            for image in part["images"]:
                width, height = (
                    int(validation.number(f"each {side}", image[side], 1, 1e9)) for side in ("width", "height")
                )
                labels[str(image["file_name"])] = Label(
                    (width, height),
                    tuple(boxes[image["id"]]),
                    finished=part is whole or bool(image.get("finished")),
                    held_out=bool(image.get("held_out")),
                    copied=bool(image.get("copied")),
                    crop=bool(image.get("crop")),
                    original=None if image.get("original") is None else tuple(map(tuple, image["original"])),
                )
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise DataError(f"cannot read {file} as the studio's labels: {cause}. Mend it, or move it away") from None
    return [name for name in names.values() if name], labels
