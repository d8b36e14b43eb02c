"""Label Studio's own exports: JSON, JSON-MIN and CSV. Shapes are in percent of the picture's sides."""

import json
from typing import Any
from urllib.parse import unquote

from haarvest.datasets._entries import Box, Entry, from_xywh, parse_number, text_of
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import shapes
from haarvest.datasets._storage import is_image_file

Fields = dict[str, Any]

SHORT_FORM_KEY = "annotation_id"
"""JSON-MIN and CSV have this in each task."""
_SHAPE_KEYS = {"x", "points", "rle"}


def read_label_studio(layout: DatasetFiles, file: str, tasks: list[Fields]) -> list[Entry]:
    entries: dict[str, Entry] = {}
    part = layout.split_of_file(file)
    for place, task in enumerate(tasks, 1):
        is_short = "annotations" not in task
        picture, regions = _picture(task if is_short else task["data"]), (_short if is_short else _full)(task)
        entry = Entry(picture, file, f"{file}, task {place}", part=part, normalised=True)
        if regions is None:
            entry.problems, entry.incomplete = [f"{entry.where}: {picture} has no annotation, so it is left out"], True
            entries.setdefault(picture, entry)
            continue
        entries[picture] = entry  # The short forms repeat a task for each annotator.
        for count, region in enumerate(regions, 1):
            where = f"{entry.where}, region {count}"
            with entry.reading_box(where):
                names = next((value for key, value in region.items() if key.endswith("labels") and value), [""])
                entry.boxes.append(Box(_corners(region), text_of(names[0]), where))
    return list(entries.values())


def read_label_studio_rows(layout: DatasetFiles, file: str, rows: list[dict[str, str]]) -> list[Entry]:
    tasks = [{key: json.loads(cell) if cell.startswith("[{") else cell for key, cell in row.items()} for row in rows]
    return read_label_studio(layout, file, tasks)


def _picture(data: Fields) -> str:
    """An upload's or a URL's path, or a local file's, which is served as /data/local-files/?d=path."""
    links = (value.rpartition("?d=")[2].partition("?")[0] for value in data.values() if isinstance(value, str))
    return unquote(next(filter(is_image_file, links), None) or data["image"])


def _full(task: Fields) -> list[Fields] | None:
    """The regions of the ground truth, or else of the last annotation. A region's label may be a result of its own."""
    done = [one for one in task["annotations"] if not one.get("was_cancelled")]
    if not done:
        return None
    regions: dict[object, Fields] = {}
    for place, result in enumerate(max(reversed(done), key=lambda one: bool(one.get("ground_truth")))["result"]):
        regions.setdefault(result.get("id", place), {}).update(result, **result.get("value", {}))
    return [region for region in regions.values() if region.keys() & _SHAPE_KEYS]


def _short(task: Fields) -> list[Fields] | None:
    if task.get(SHORT_FORM_KEY) in (None, "") or task.get("was_cancelled") in (True, "True"):
        return None
    listed = (one for value in task.values() if isinstance(value, list) for one in value if isinstance(one, dict))
    regions: dict[str, Fields] = {}
    for one in listed:
        if one.keys() & _SHAPE_KEYS:  # With no ids here, a shape and its label are known by their place.
            regions.setdefault(repr([one.get(key) for key in ("x", "y", "width", "height", "points")]), {}).update(one)
    return list(regions.values())


def _corners(region: Fields) -> shapes.Corners:
    """In fractions. A rotation only keeps a shape in pixels, so it needs the picture's proportions."""
    rotation = parse_number(region.get("rotation") or 0)
    aspect = parse_number(region["original_width"]) / parse_number(region["original_height"]) if rotation else 1

    def unsquashed(*keys: str) -> list[float]:
        return [parse_number(region[key]) * scale for key, scale in zip(keys, (aspect, 1) * 2, strict=True)]

    if "points" in region:
        return tuple(edge / 100 for edge in shapes.around_points(region["points"]))
    if "radiusX" in region:
        x1, y1, x2, y2 = shapes.around_ellipse(unsquashed("x", "y", "radiusX", "radiusY"), rotation)
    elif "height" in region:
        upright = from_xywh(unsquashed("x", "y", "width", "height"))
        x1, y1, x2, y2 = shapes.around_rotated(upright, rotation, about_corner=True)
    else:
        raise shapes.no_box("brush" if "rle" in region else "keypoint")
    return x1 / aspect / 100, y1 / 100, x2 / aspect / 100, y2 / 100
