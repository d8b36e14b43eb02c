"""The two ways in: labelled data, and backgrounds."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from haarvest.arrays import colour_step, is_one_picture
from haarvest.datasets._checking import assemble, select_classes
from haarvest.datasets._dataset import Dataset, Example
from haarvest.datasets._discovery import SPLITS, discover, locate
from haarvest.datasets._entries import Entry
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats.opencv import LISTS, read_background_list
from haarvest.datasets._pairs import image_entry, read_pairs
from haarvest.datasets._storage import is_image_file, suffix_of
from haarvest.errors import DataError, HaarvestWarning, SettingError
from haarvest.files import FilePath

_PROBLEMS_SHOWN = 5


def read_dataset(
    data: FilePath | Dataset | Iterable[Any],
    images: FilePath | None = None,
    classes: Sequence[str] | str | None = None,
    split: str = "train",
    order: str = "rgb",
    unlabelled_is_background: bool = False,
) -> Dataset:
    """Read labelled pictures without decoding them. What is wrong with them is listed in `problems`.

    Args:
        data: a folder, zip or label file in any supported format, `(image, boxes)` pairs, or a `Dataset`.
        images: the folder or zip with the pictures, when they are not beside the labels.
        classes: the names to keep. The boxes of the rest go to each example's `others`.
        split: "train" gives the train part alone; "test" gives the test part, else val, else everything.
        order: "bgr" when the pictures are OpenCV's arrays.
        unlabelled_is_background: whether pictures that lie among the labelled ones with no labels hold no object.
    """
    colour_step(order)
    if split not in SPLITS:
        raise SettingError(f"split must be one of {', '.join(SPLITS)}, not {split!r}")
    if images is not None and not isinstance(images, str | os.PathLike):
        raise SettingError(
            f"images must be the path of a folder or zip, not {type(images).__name__}; "
            "pictures and their boxes go together, as zip(pictures, boxes)"
        )
    name = "the data"
    if isinstance(data, Dataset):
        dataset = data
    elif isinstance(data, str | os.PathLike):
        name = os.fspath(data)
        entries, part = discover(DatasetFiles(data, images), split, unlabelled_is_background)
        dataset = assemble(entries, part, cut=split == "train")
    elif isinstance(data, Iterable) and not isinstance(data, bytes | np.ndarray):
        pairs = data.items() if isinstance(data, Mapping) else data
        dataset = assemble(read_pairs(pairs, os.fspath(images) if images else None), order=order, cut=split == "train")
    else:
        raise DataError(f"data is a path or (image, boxes) pairs, not {type(data).__name__}")
    if not dataset.examples or (split == "train" and not dataset.classes):
        lost = any("was not found" in problem for problem in dataset.problems)
        hint = "\nIf the pictures are elsewhere, give their folder as images (--images)." if lost else ""
        if any(example.ignore.any() for example in dataset.examples):
            hint += "\nIts boxes are all marked as difficult, crowds or to be ignored."
        raise DataError(
            f"{name} has no usable {'boxes' if dataset.examples else 'pictures'}{summarise_problems(dataset.problems)}{hint}"
        )
    return dataset if classes is None else select_classes(dataset, classes)


def read_backgrounds(source: Any, order: str = "rgb") -> tuple[Example, ...]:
    """Pictures with no object in them: a folder, a zip, a list such as bg.txt, one picture, or many of these.

    Each picture that cannot be read is named in a warning.
    """
    is_array = isinstance(source, np.ndarray) and is_one_picture(source)
    is_one = is_array or hasattr(source, "read") or not isinstance(source, Iterable)
    is_one = is_one or isinstance(source, str | bytes | bytearray | memoryview | Image.Image)
    entries = []
    for place, item in enumerate([source] if is_one else source, 1):
        if isinstance(item, str | os.PathLike) and not (is_image_file(os.fspath(item)) and not os.path.isdir(item)):  # noqa: PTH112
            entries += _backgrounds_at(DatasetFiles(item))
        else:
            entries.append(image_entry(item, place, lasting=is_one or isinstance(source, Sequence | np.ndarray)))
    dataset = assemble(entries, order=order)
    if not dataset.examples and (is_one or entries):
        name = source if isinstance(source, str | os.PathLike) else "the backgrounds"
        raise DataError(f"found no usable pictures in {name}{summarise_problems(dataset.problems)}")
    for problem in dataset.problems:
        warnings.warn(problem, HaarvestWarning, stacklevel=2)
    return dataset.examples


def summarise_problems(problems: Sequence[str]) -> str:
    """The first few problems, to end a message with."""
    more = [f"and {len(problems) - _PROBLEMS_SHOWN} more"] if len(problems) > _PROBLEMS_SHOWN else []
    return "".join(f"\n  {problem}" for problem in [*problems[:_PROBLEMS_SHOWN], *more])


def _backgrounds_at(layout: DatasetFiles) -> list[Entry]:
    if layout.is_one_file and suffix_of(layout.path) in LISTS:
        return [locate(layout, entry) for entry in read_background_list(layout, layout.path)]
    pictures = layout.files if layout.is_one_file else filter(is_image_file, layout.files)
    return [Entry(picture, image=layout.storage.image(picture)) for picture in pictures]
