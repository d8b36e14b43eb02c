"""Give each image one set of boxes, however many label files describe it."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from haarvest.datasets._entries import UNNAMED, Box, Entry, Rank
from haarvest.datasets._names import name_key

_SAME_OBJECT_IOU = 0.5
_ROUNDING_PIXELS = 1.5  # Formats differ in whether they count pixels from 0 or 1, and in their decimals.
_MOST_COMPARED = 2000  # Comparing two sources takes memory in proportion to the square of this.


def merge(entries: Sequence[Entry]) -> tuple[Entry, list[str]]:
    """Return the entry that labels an image, out of all that do, and the problems of choosing it."""
    first, *others = sorted(entries, key=_precedence)
    problems = []
    if first.file and len(first.boxes) > 1:
        unique: dict[object, Box] = {}
        for box in first.boxes:
            if unique.setdefault((box.xyxy, box.name, box.ignore), box) is not box:
                problems.append(f"{box.where}: it repeats another box exactly, so it is skipped")
        first.boxes = list(unique.values())
    others = [other for other in others if other.rank is not Rank.STUDIO_COPY]
    if first.rank is Rank.STUDIO_EDIT:
        # The studio's edit differs on purpose. It is a conflict only if the other files have changed since.
        if others and first.original is not None:
            now = merge(others)[0]
            if not any(
                _is_covered(now.boxes, seen) and _is_covered(seen, now.boxes) for seen in (first.original, first.boxes)
            ):
                problems.append(
                    f"{now.where}: it changed after the picture was edited in {first.file}, which is used instead"
                )
        return first, problems
    for other in others:
        if other.format == first.format:
            first.boxes += _additions(first, other)
        if not _is_covered(other.boxes, first.boxes):
            problems.append(f"{other.where}: {first.file} labels the same picture differently, and is used instead")
        elif not other.boxes and first.boxes and not other.incomplete:
            problems.append(f"{other.where}: it has no boxes, but {first.file} has, and is used instead")
    return first, problems


def _precedence(entry: Entry) -> tuple[object, ...]:
    """Boxes beat a claim of background. Among files of one format, copies have the deeper and longer paths."""
    is_empty = not entry.boxes and not entry.incomplete
    source = entry.rank is not Rank.STUDIO_EDIT, entry.rank is Rank.STUDIO_COPY
    return *source, is_empty, not entry.boxes, entry.rank, entry.file.count("/"), len(entry.file)


def _additions(first: Entry, other: Entry) -> list[Box]:
    """One file may list an image twice, and files may label a class each. Neither may label an object again."""
    names = {name_key(box.name) for box in first.boxes}
    boxes = [box for box in other.boxes if other.file == first.file or name_key(box.name) not in names]
    if not boxes or not first.boxes:
        return boxes
    if max(len(boxes), len(first.boxes)) > _MOST_COMPARED:
        return []
    new, old = _corners(boxes)[:, None], _corners(first.boxes)[None]
    shared = (np.minimum(new[..., 2:], old[..., 2:]) - np.maximum(new[..., :2], old[..., :2])).clip(0).prod(-1)
    union = (new[..., 2:] - new[..., :2]).prod(-1) + (old[..., 2:] - old[..., :2]).prod(-1) - shared
    return [box for box, iou in zip(boxes, (shared / union).max(1), strict=True) if iou < _SAME_OBJECT_IOU]


def _is_covered(boxes: list[Box], kept: list[Box]) -> bool:
    """Return whether every box is among those kept, but for rounding and for names that are missing or numbers."""
    corners = _corners(kept)
    return all(
        any(
            _may_be_one_class(box.name, kept[index].name)
            for index in np.flatnonzero((abs(corners - box.xyxy) <= _ROUNDING_PIXELS).all(1))
        )
        for box in boxes
    )


def _may_be_one_class(a: str, b: str) -> bool:
    return name_key(a) == name_key(b) or bool({a, b} & {"", UNNAMED}) or a.isdigit() != b.isdigit()


def _corners(boxes: Iterable[Box]) -> NDArray[np.float64]:
    return np.array([box.xyxy for box in boxes], np.float64).reshape(-1, 4)
