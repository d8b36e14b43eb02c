"""Read COCO's JSON file of images, categories and annotations. The studio saves its labels in this format."""

from typing import Any

from haarvest.datasets._entries import Box, Entry, Rank, failure, from_xywh, numbered, parse_flag, size_or_none
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import shapes
from haarvest.datasets._storage import name_of_file

STUDIO_LABELS = "haarvest-train.json"


def read_coco(files: DatasetFiles, file: str, content: dict[str, Any]) -> list[Entry]:
    categories = [one for one in content.get("categories") or () if isinstance(one, dict) and "id" in one]
    names = {_id(one["id"]): str(one["id"] if one.get("name") in (None, "") else one["name"]) for one in categories}
    order, split, unmatched = list(names.values()), files.split_of_file(file), Entry(file=file)
    # Label Studio gives a photo's stored size, but boxes in its upright pixels.
    has_sizes = not (isinstance(info := content.get("info"), dict) and info.get("contributor") == "Label Studio")
    if is_studios := name_of_file(file) == STUDIO_LABELS:  # Its ignored boxes of no class have an empty name.
        names |= {_id(one["id"]): "" for one in categories if one.get("name") == ""}
    entries: list[Entry] = []
    by_id: dict[str, Entry] = {}
    for where, image in numbered(f"{file}, image", content["images"]):
        if (
            not isinstance(image, dict)
            or "id" not in image
            or not (path := image.get("file_name") or image.get("coco_url"))
        ):
            entries.append(failure(file, f"{where}: it has no id or no file_name, so it is skipped"))
            continue
        entry = Entry(str(path), file, where, split=split, class_order=order)
        entry.labelled_size = size_or_none(image.get("width"), image.get("height")) if has_sizes else None
        if is_studios:
            entry.rank = Rank.STUDIO_COPY if image.get("copied") else Rank.STUDIO_EDIT
            if "original" in image:
                entry.original = [Box(box[:4], box[4], where) for box in image["original"] or ()]
        first = by_id.setdefault(_id(image["id"]), entry)
        if first.image_name != entry.image_name:
            entry.problems.append(f"{where}: {first.image_name} has the id {image['id']} too, so both are left out")
            first.incomplete = entry.incomplete = True
        if first is entry or entry.incomplete:
            entries.append(entry)
    ambiguous = {key for key, entry in by_id.items() if entry.incomplete}
    for where, annotation in numbered(f"{file}, annotation", content["annotations"]):
        image_id = _id(annotation.get("image_id")) if isinstance(annotation, dict) else ""
        if image_id in ambiguous:
            continue
        entry = by_id.get(image_id, unmatched)
        with entry.reading_box(where):
            if entry is unmatched:
                raise ValueError("its image_id is not among the images")
            xyxy, category = _corners(annotation), _id(annotation.get("category_id", ""))
            crowd = parse_flag(annotation.get("iscrowd"))
            if names and category not in names:
                entry.ignore_box(xyxy, where, f"its category_id {category} is not among the categories")
            else:
                ignore = crowd or parse_flag(annotation.get("ignore"))
                entry.boxes.append(Box(xyxy, names.get(category, category), where, ignore, crowd))
    # An image that is being edited in the studio waits there, whatever older files say about it.
    for image in content.get("studio", {}).get("images", ()) if is_studios else ():
        if not image.get("held_out") and not image.get("copied"):
            entries.append(Entry(image["file_name"], file, file, split=split, incomplete=True, rank=Rank.STUDIO_EDIT))
    return [*entries, unmatched] if unmatched.problems else entries


def _id(value: Any) -> str:
    """Tables that passed through pandas turn 7 into 7.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _corners(annotation: dict[str, Any]) -> shapes.Corners:
    if not any(annotation.get("bbox") or ()) and (outlines := annotation.get("segmentation")):
        if isinstance(outlines, dict):
            raise ValueError("it is a run-length mask with no bbox")
        return shapes.around_points(outlines if isinstance(outlines[0], list) else [outlines])
    attributes = annotation.get("attributes")  # CVAT gives a rotated box upright, with its angle here.
    angle = isinstance(attributes, dict) and attributes.get("rotation")
    return shapes.around_rotated(from_xywh(annotation["bbox"]), angle)
