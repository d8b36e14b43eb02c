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
VERSION = 2
"""Version 2 added `model_labelled` to annotations."""


def pack(classes: Sequence[str], labels: Mapping[str, Label]) -> bytes:
    whole = as_coco(classes, labels, has_own_keys=True)
    trained = {number for number, name in enumerate(sorted(labels), 1) if labels[name].trains}
    aside: dict[str, Any] = {"version": VERSION}
    for part, key in (("images", "id"), ("annotations", "image_id")):
        aside[part] = [one for one in whole[part] if one[key] not in trained]
        whole[part] = [one for one in whole[part] if one[key] in trained]
    return json.dumps(whole | {"studio": aside}).encode()


def as_coco(classes: Sequence[str], labels: Mapping[str, Label], *, has_own_keys: bool = False) -> dict[str, Any]:
    """Return the content of a COCO file. The studio's own keys are those that it needs to go on editing."""
    names = dict.fromkeys([*classes, *(box.name for label in labels.values() for box in label.boxes)])
    categories = {name: number for number, name in enumerate(names, 1)}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, (name, label) in enumerate(sorted(labels.items()), 1):
        images.append({"id": number, "file_name": name, "width": label.size[0], "height": label.size[1]})
        if has_own_keys:
            images[-1] |= {flag: True for flag in ("finished", "held_out", "copied", "crop") if getattr(label, flag)}
            images[-1] |= {} if label.original is None else {"original": label.original}
        for box in label.boxes:
            x1, y1, x2, y2 = box.xyxy
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": categories[box.name],
                    "bbox": [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)],
                    "area": round((x2 - x1) * (y2 - y1), 2),
                    "iscrowd": int(box.crowd),
                    "ignore": int(box.ignore),
                    **({"key": box.id} if has_own_keys else {}),
                    **({"model_labelled": True} if box.model_labelled else {}),
                }
            )
    return {
        "info": {"description": "Labels from haarvest studio"},
        "categories": [{"id": number, "name": name} for name, number in categories.items()],
        "images": images,
        "annotations": annotations,
    }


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
                ignore, is_models = crowd or bool(note.get("ignore")), bool(note.get("model_labelled"))
                box = Box(key, xyxy, names[note["category_id"]], ignore, crowd, is_models)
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
