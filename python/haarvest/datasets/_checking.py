"""Turn entries into a `Dataset`: open the images, check the boxes, and number the classes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from haarvest._detection.boxes import made_upright
from haarvest._image.reading import stored_orientation
from haarvest.datasets._dataset import Dataset, Example
from haarvest.datasets._entries import UNNAMED, Box, Entry
from haarvest.datasets._merging import merge
from haarvest.datasets._names import name_key, name_problems, normalise_name
from haarvest.datasets._sizes import upright_size
from haarvest.errors import DataError, PictureError, SettingError

_ANY_CLASS = ("", "ignore", "ignored", "__ignore__", "dontcare")
_ONE_PIXEL = 0.99  # This allows for rounding.
_SAME_PROPORTIONS = 0.02


def assemble(entries: list[Entry], split: str | None = None, order: str = "rgb", cut: bool = True) -> Dataset:
    """Make a dataset of entries.

    `cut` trims the boxes that lie mostly outside their image, which suits training but would change a score.
    """
    problems: list[str] = []
    by_image: dict[object, tuple[list[Entry], tuple[int, int]]] = {}
    for entry in entries:
        size = _check(entry, cut)
        problems += entry.problems
        if size is not None:
            by_image.setdefault(entry.image_name if entry.file else id(entry), ([], size))[0].append(entry)
    kept = []
    for sources, size in by_image.values():
        entry, conflicts = merge(sources)
        problems += conflicts
        if entry.boxes or not entry.incomplete:
            kept.append((entry, size))

    problems += name_problems(box for entry, _ in kept for box in entry.boxes)
    present = {box.name or UNNAMED for entry, _ in kept for box in entry.boxes if not box.ignore}
    declared = next((entry.class_order for entry in entries if entry.class_order), ())
    classes = tuple(
        dict.fromkeys([*(name for name in map(normalise_name, declared) if name in present), *sorted(present)])
    )
    numbers = {name: number for number, name in enumerate(classes)}
    examples = tuple(_example(entry, size, numbers, order) for entry, size in kept)
    crops = any(entry.crop for entry, _ in kept)
    unread = len(
        {entry.image_name if entry.file else id(entry) for entry in entries if entry.image_name and entry.image is None}
    )
    formats = tuple(dict.fromkeys(entry.format for entry, _ in kept if entry.format))
    return Dataset(classes, examples, crops, tuple(dict.fromkeys(problems)), split, unread, formats)


def select_classes(dataset: Dataset, classes: Sequence[str] | str) -> Dataset:
    """Return the dataset with these classes alone. One name also names the objects of data that has no names."""
    names = [classes] if isinstance(classes, str) or not isinstance(classes, Iterable) else classes
    wanted = tuple(dict.fromkeys(normalise_name(str(name)) for name in names))
    if not wanted:
        raise SettingError("classes is empty; leave it out to use every class")
    if dataset.classes == (UNNAMED,) and len(wanted) == 1:
        return replace(dataset, classes=wanted)
    if unknown := [name for name in wanted if name not in dataset.classes]:
        raise DataError(f"the labels have no class {unknown[0]!r}; their classes are: {', '.join(dataset.classes)}")
    dropped = -2
    numbers = np.array([wanted.index(name) if name in wanted else dropped for name in dataset.classes] + [-1], np.intp)

    def narrowed(example: Example) -> Example:
        class_id = numbers[example.class_id]
        keep = class_id != dropped
        return replace(
            example,
            xyxy=example.xyxy[keep],
            class_id=class_id[keep],
            ignore=example.ignore[keep],
            others=np.vstack([example.others, example.xyxy[~keep]]),
            crowds=(np.cumsum(keep) - 1)[example.crowds[keep[example.crowds]]],
        )

    return replace(dataset, classes=wanted, examples=tuple(map(narrowed, dataset.examples)))


def _check(entry: Entry, cut: bool) -> tuple[int, int] | None:
    """Leave the entry with sound boxes in upright pixels. Return its image's size, or None if that cannot be read."""
    if entry.image is None:
        return None
    try:
        width, height = upright_size(entry.image, entry.image_name)
    except PictureError as error:
        entry.problems.append(f"{error}; it is skipped")
        entry.image = None
        return None
    boxes, entry.boxes = _in_upright_pixels(entry, width, height), []
    for box in boxes:
        x1, y1, x2, y2 = box.xyxy
        inside = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
        if not math.isfinite(x1 + y1 + x2 + y2):
            entry.skip_box(box.where, "a coordinate is not a finite number")
        elif x2 < x1 or y2 < y1:
            hint = "" if entry.file else ", as if it were x, y, width, height instead of x1, y1, x2, y2"
            entry.skip_box(box.where, f"it ends at ({x2:g}, {y2:g}), before its start at ({x1:g}, {y1:g}){hint}")
        elif min(x2 - x1, y2 - y1) < _ONE_PIXEL:
            hint = ", as if it were in fractions instead of pixels" if 0 < max(box.xyxy) <= 1 else ""
            entry.skip_box(box.where, f"it is empty ({x2 - x1:g} by {y2 - y1:g} pixels){hint}")
        elif min(inside[2] - inside[0], inside[3] - inside[1]) < _ONE_PIXEL:
            entry.skip_box(box.where, f"it lies outside the picture of {width} by {height} pixels")
        elif entry.file and (x2 - x1, y2 - y1) == (width, height) and min(x1, y1) > 1:
            entry.skip_box(box.where, "its width and height are those of the whole picture")
        elif cut and (inside[2] - inside[0]) * (inside[3] - inside[1]) < (x2 - x1) * (y2 - y1) / 2:
            entry.problems.append(f"{box.where}: most of the box lies outside the picture, so it is cut at the border")
            entry.boxes.append(box._replace(xyxy=inside, name=normalise_name(box.name)))
        else:
            entry.boxes.append(Box((x1, y1, x2, y2), normalise_name(box.name), *box[2:]))
    return width, height


def _in_upright_pixels(entry: Entry, width: int, height: int) -> list[Box]:
    claimed = (1, 1) if entry.normalised else entry.labelled_size
    if claimed is None or claimed == (width, height) or not entry.boxes:
        return entry.boxes
    across, down = width / claimed[0], height / claimed[1]
    if not entry.normalised:
        said = f"{entry.where}: labelled at {claimed[0]:g}×{claimed[1]:g}, but the picture is {width}×{height}"
        if claimed == (height, width) and entry.image is not None and (turn := stored_orientation(entry.image)).swap:
            # Some tools give the stored size with upright boxes. Boxes that fit only the upright image show it.
            right, bottom = (max(box.xyxy[side] for box in entry.boxes) - 1 for side in (2, 3))
            if right <= width and bottom <= height and (right > height or bottom > width):
                return entry.boxes
            entry.problems.append(f"{said} after its EXIF rotation, so its boxes are rotated with it")
            return [box._replace(xyxy=made_upright(box.xyxy, turn, width, height)) for box in entry.boxes]
        if abs(across / down - 1) > _SAME_PROPORTIONS:
            entry.problems.append(f"{said}; check its boxes, which are used as they are")
            return entry.boxes
        entry.problems.append(f"{said}, so its boxes are scaled to fit")
    scales = (across, down, across, down)
    return [Box([v * scale for v, scale in zip(box.xyxy, scales, strict=True)], *box[1:]) for box in entry.boxes]


def _example(entry: Entry, size: tuple[int, int], numbers: dict[str, int], order: str) -> Example:
    boxes, class_id, others = [], [], []
    is_unnamed = list(numbers) == [UNNAMED]
    for box in entry.boxes:
        is_for_all = box.ignore and box.name not in numbers and (box.name.lower() in _ANY_CLASS or is_unnamed)
        number = -1 if is_for_all else numbers.get(box.name or UNNAMED)
        if number is None:  # Only ignored boxes have such a name, and it may be a slip.
            number = next((n for name, n in numbers.items() if name_key(name) == name_key(box.name)), None)
        if number is None:
            others.append(box.xyxy)
        else:
            boxes.append(box)
            class_id.append(number)
    assert entry.image is not None
    return Example(
        entry.image_name,
        entry.image,
        np.array([box.xyxy for box in boxes], np.float32).reshape(-1, 4),
        np.array(class_id, np.intp),
        np.array([box.ignore for box in boxes], np.bool_),
        order,
        np.array(others, np.float32).reshape(-1, 4),
        np.array([place for place, box in enumerate(boxes) if box.crowd], np.intp),
        size,
        complete=not entry.incomplete,
    )
