"""From what the labels say to a `Dataset`: pictures are opened, boxes are checked, and classes are numbered."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from haarvest.boxes import made_upright
from haarvest.datasets._dataset import Dataset, Example
from haarvest.datasets._entries import UNNAMED, Box, Entry
from haarvest.datasets._names import name_key, name_problems, normalise_name
from haarvest.datasets._sizes import upright_size
from haarvest.errors import DataError, PictureError, SettingError
from haarvest.images import stored_orientation

_ANY_CLASS = ("", "ignore", "ignored", "__ignore__", "dontcare")
_ONE_PIXEL = 0.99  # Less rounding.
_SAME_PROPORTIONS = 0.02


def assemble(entries: list[Entry], part: str | None = None, order: str = "rgb", cut: bool = True) -> Dataset:
    """`cut` trims boxes that lie mostly outside their picture, which suits training but would change a score."""
    problems: list[str] = []
    kept: dict[object, tuple[Entry, tuple[int, int]]] = {}
    for entry in entries:
        size = _check(entry, cut)
        problems += entry.problems
        if size is None:
            continue
        first = kept.setdefault(entry.picture if entry.file else id(entry), (entry, size))[0]
        if first is not entry and first.file == entry.file:
            first.boxes += entry.boxes
        elif first is not entry:  # Files may label a class each, or be copies of each other.
            names = {box.name for box in first.boxes}
            first.boxes += [box for box in entry.boxes if box.name not in names]
            if {box[:2] for box in entry.boxes} - {box[:2] for box in first.boxes}:
                problems.append(f"{entry.where}: {first.file} labels the same picture, and is used instead")

    problems += name_problems(box for entry, _ in kept.values() for box in entry.boxes)
    present = {box.name or UNNAMED for entry, _ in kept.values() for box in entry.boxes if not box.ignore}
    declared = next((entry.class_order for entry in entries if entry.class_order), ())
    classes = tuple(
        dict.fromkeys([*(name for name in map(normalise_name, declared) if name in present), *sorted(present)])
    )
    numbers = {name: number for number, name in enumerate(classes)}
    examples = tuple(_example(entry, size, numbers, order) for entry, size in kept.values())
    crops = any(entry.crop for entry, _ in kept.values())
    unread = sum(bool(entry.picture) and entry.image is None for entry in entries)
    return Dataset(classes, examples, crops, tuple(dict.fromkeys(problems)), part, unread)


def select_classes(dataset: Dataset, classes: Sequence[str] | str) -> Dataset:
    """The dataset with these classes alone. One name also names the objects of data that has no names."""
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
    """Leaves the entry with sound boxes in upright pixels. Gives its picture's size, or None if it is of no use."""
    if entry.image is None:
        return None
    try:
        width, height = upright_size(entry.image)
    except PictureError as error:
        cause = str(error).replace("cannot read the picture", f"cannot read {entry.picture}")
        entry.problems.append(f"{cause}; it is skipped")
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
        elif cut and (inside[2] - inside[0]) * (inside[3] - inside[1]) < (x2 - x1) * (y2 - y1) / 2:
            entry.problems.append(f"{box.where}: most of the box lies outside the picture, so it is cut at the border")
            entry.boxes.append(box._replace(xyxy=inside, name=normalise_name(box.name)))
        else:
            entry.boxes.append(Box((x1, y1, x2, y2), normalise_name(box.name), *box[2:]))
    return None if entry.incomplete and not entry.boxes else (width, height)


def _in_upright_pixels(entry: Entry, width: int, height: int) -> list[Box]:
    claimed = (1, 1) if entry.normalised else entry.labelled_size
    if claimed is None or claimed == (width, height) or not entry.boxes:
        return entry.boxes
    across, down = width / claimed[0], height / claimed[1]
    if not entry.normalised:
        said = f"{entry.where}: labelled at {claimed[0]:g}×{claimed[1]:g}, but the picture is {width}×{height}"
        if (
            claimed == (height, width)
            and entry.image is not None
            and (orientation := stored_orientation(entry.image)).swap
        ):
            return [box._replace(xyxy=made_upright(box.xyxy, orientation, width, height)) for box in entry.boxes]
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
        entry.picture,
        entry.image,
        np.array([box.xyxy for box in boxes], np.float32).reshape(-1, 4),
        np.array(class_id, np.intp),
        np.array([box.ignore for box in boxes], np.bool_),
        order,
        np.array(others, np.float32).reshape(-1, 4),
        np.array([place for place, box in enumerate(boxes) if box.crowd], np.intp),
        size,
    )
