"""Read Label Studio's JSON, JSON-MIN, CSV and storage files. Shapes are in percent of the image's sides."""

import json
from typing import Any
from urllib.parse import unquote

from haarvest.datasets._entries import Box, Entry, from_xywh, numbered, parse_number, read_items, text_of
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import shapes
from haarvest.datasets._storage import is_image_file

Fields = dict[str, Any]

SHORT_FORM_KEY = "annotation_id"
"""JSON-MIN and CSV have this in each task."""
_CLASS_KEYS = ("choices", "taxonomy", "text")
# A result with nothing but these describes the whole image. Anything else is a region, understood or not.
_NOT_SHAPES = {*_CLASS_KEYS, "rating", "number", "datetime", "ranker", "selected"}


def read_label_studio(files: DatasetFiles, file: str, content: Any) -> list[Entry]:
    return _read_tasks(
        files, file, list(numbered(f"{file}, task", content if isinstance(content, list) else [content]))
    )


def read_label_studio_rows(files: DatasetFiles, file: str, rows: list[tuple[str, dict[str, str]]]) -> list[Entry]:
    return _read_tasks(files, file, rows)


def _read_tasks(files: DatasetFiles, file: str, tasks: list[tuple[str, Any]]) -> list[Entry]:
    latest: dict[object, list[Entry]] = {}

    def read_task(where: str, task: Fields) -> list[Entry]:
        if isinstance(task.get("task"), dict):  # A storage file is one annotation, with its task inside.
            task = {"data": task["task"]["data"], "annotations": [task]}
        is_short = not isinstance(task.get("data"), dict)
        if is_short:
            task = {key: json.loads(cell) if text_of(cell).startswith('[{"') else cell for key, cell in task.items()}
        images = _images(task if is_short else task["data"])
        regions = _short_regions(task) if is_short else _full_regions(task)
        entries = {
            key: Entry(image, file, where, split=files.split_of_file(file), normalised=True, incomplete=regions is None)
            for key, image in images.items()
        }
        for entry in entries.values() if regions is None else ():
            entry.problems.append(f"{where}: {entry.image_name} has no annotation, so it is left out")
        labelled = set()
        for place, region in numbered(f"{where}, region", regions or ()):
            labelled.add(key := _image_key(region, list(images)))
            with entries[key].reading_box(place):
                entries[key].boxes.append(Box(_corners(region), _class_name(region), place))
        # A task's other images may be there only to be looked at, so they are not background.
        kept = [entry for key, entry in entries.items() if key in labelled or len(entries) == 1 or regions is None]
        # The short forms repeat a task for each annotator.
        task_id = (text_of(task.get("id")), *images.values()) if is_short else where
        if regions is not None or task_id not in latest:
            latest[task_id] = kept
        return []

    failures = read_items(file, tasks, read_task)
    return [entry for entries in latest.values() for entry in entries] + failures


def _images(data: Fields) -> dict[tuple[str, int], str]:
    """Return a task's images by their field and their place in its list. A local file's link ends in ?d=path."""
    links = {
        (key, index): unquote(link.rpartition("?d=")[2].partition("?")[0])
        for key, value in data.items()
        for index, link in enumerate(value if isinstance(value, list) else [value])
        if isinstance(link, str)
    }
    images = {key: link for key, link in links.items() if is_image_file(link)}
    if not (images := images or {key: link for key, link in links.items() if key[0] == "image"}):
        raise ValueError("its data names no picture (Label Studio's video labels are not read)")
    return images


def _image_key(region: Fields, keys: list[tuple[str, int]]) -> tuple[str, int]:
    """A region names its image's tag, which usually has the name of the data's field."""
    fields = list(dict.fromkeys(field for field, _ in keys))
    field = fields[0] if len(fields) == 1 else region.get("to_name")
    if (key := (text_of(field), region.get("item_index") or 0)) not in keys:
        raise ValueError(
            f"it has several pictures, and its regions do not say which of {', '.join(fields)} they are on"
        )
    return key


def _full_regions(task: Fields) -> list[Fields] | None:
    """Return the regions of the ground truth, or else of the last annotation. Results with one id make one region."""
    annotations = task["completions" if "completions" in task else "annotations"]
    done = [one for one in annotations if not one.get("was_cancelled") and not one.get("skipped")]
    if not done:
        return None
    regions: dict[object, Fields] = {}
    for place, result in enumerate(max(reversed(done), key=lambda one: bool(one.get("ground_truth")))["result"]):
        if result.get("value", {}).keys() - _NOT_SHAPES or result.get("id") in regions:
            regions.setdefault(result.get("id", place), {}).update(result, **result.get("value", {}))
    return list(regions.values())


def _short_regions(task: Fields) -> list[Fields] | None:
    if task.get(SHORT_FORM_KEY) in (None, "") or task.get("was_cancelled") in (True, "True"):
        return None
    results = (one for value in task.values() if isinstance(value, list) for one in value if isinstance(one, dict))
    regions: dict[str, Fields] = {}
    for one in results:
        if one.keys() & {"x", "points", "rle", "original_width"}:
            # There are no ids here, so a shape and its label are matched by their coordinates.
            regions.setdefault(repr([one.get(key) for key in ("x", "y", "width", "height", "points")]), {}).update(one)
    return list(regions.values())


def _class_name(region: Fields) -> str:
    """Return the region's label, or else its choice, the leaf of its taxonomy, or its text."""
    keys = [*(key for key in region if key.endswith("labels")), *_CLASS_KEYS]
    name = next((region[key] for key in keys if region.get(key)), "")
    name = name[0] if isinstance(name, list) else name
    return text_of(name[-1] if isinstance(name, list) else name)


def _corners(region: Fields) -> shapes.Corners:
    """Return the box in fractions. A rotation keeps a shape only in pixels, so it needs the image's proportions."""
    rotation = parse_number(region.get("rotation") or 0)
    aspect = parse_number(region["original_width"]) / parse_number(region["original_height"]) if rotation else 1

    def in_square_units(*keys: str) -> list[float]:
        return [parse_number(region[key]) * scale for key, scale in zip(keys, (aspect, 1) * 2, strict=True)]

    if "points" in region:
        return tuple(edge / 100 for edge in shapes.around_points(region["points"]))
    if "radiusX" in region:
        x1, y1, x2, y2 = shapes.around_ellipse(in_square_units("x", "y", "radiusX", "radiusY"), rotation)
    elif "height" in region:
        upright = from_xywh(in_square_units("x", "y", "width", "height"))
        x1, y1, x2, y2 = shapes.around_rotated(upright, rotation, about_corner=True)
    else:
        raise shapes.no_box(region.get("type") or ("brush" if "rle" in region else "keypoint"))
    return x1 / aspect / 100, y1 / 100, x2 / aspect / 100, y2 / 100
