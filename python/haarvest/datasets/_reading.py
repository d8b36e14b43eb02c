"""The public readers of labelled data and of backgrounds."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from haarvest._image.arrays import colour_step, is_one_image
from haarvest._util.files import FilePath
from haarvest.datasets._checking import assemble, select_classes
from haarvest.datasets._dataset import Dataset, Example
from haarvest.datasets._discovery import SPLITS, discover
from haarvest.datasets._entries import Entry
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats.opencv import LISTS, read_background_list
from haarvest.datasets._pairs import image_entry, read_pairs
from haarvest.datasets._sources import locate_images
from haarvest.datasets._storage import is_image_file, suffix_of
from haarvest.errors import DataError, SettingError, warn

_PROBLEMS_SHOWN = 5


def read_dataset(
    data: FilePath | Dataset | Iterable[Any],
    images: FilePath | None = None,
    classes: Sequence[str] | str | None = None,
    split: str = "train",
    order: str = "rgb",
    unlabelled_is_background: bool = False,
) -> Dataset:
    """Read labelled images without decoding them. The format is recognised from the files.

    An item that cannot be read is listed in the result's `problems`, with its file and line, and the rest is used.

    Args:
        data: A folder, zip or label file in any supported format, `(image, boxes)` pairs, or a `Dataset`.
        images: The folder or zip that holds the images, when they are not beside the labels.
        classes: The class names to keep. The boxes of other classes go to each example's `others`.
        split: "train" gives the train split alone. "test" gives the test split, or else val, or else everything.
            "val" prefers val to test.
        order: "bgr" when the images are OpenCV's arrays.
        unlabelled_is_background: Whether images that lie among the labelled ones, with no labels, hold no object.

    Returns:
        The classes, an `Example` for each image, and the problems that were met.

    Raises:
        DataError: The path does not exist, it has no usable labels, or it lacks one of `classes`.
        SettingError: `split`, `order`, `images` or `classes` is not valid.

    Example:
        >>> from haarvest.datasets import read_dataset
        >>> dataset = read_dataset("signs", split="test")
        >>> print(dataset.classes, len(dataset.examples), dataset.problems)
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
        entries, chosen = discover(DatasetFiles(data, images), split, unlabelled_is_background)
        dataset = assemble(entries, chosen, cut=split == "train")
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
        lacking = "boxes" if dataset.examples else "pictures"
        raise DataError(f"{name} has no usable {lacking}{summarise_problems(dataset.problems)}{hint}")
    return dataset if classes is None else select_classes(dataset, classes)


def read_backgrounds(source: Any, order: str = "rgb") -> tuple[Example, ...]:
    """Read images that hold no object, without decoding them. Each that cannot be read is named in a warning.

    Args:
        source: A folder, a zip, a list such as bg.txt, one image, or an iterable of these.
        order: "bgr" when the images are OpenCV's arrays.

    Returns:
        An `Example` with no boxes for each image.

    Raises:
        DataError: A path does not exist, or no image can be read.

    Example:
        >>> backgrounds = read_backgrounds(["backgrounds", "street.jpg"])
    """
    is_array = isinstance(source, np.ndarray) and is_one_image(source)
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
        warn(problem)
    return dataset.examples


def summarise_problems(problems: Sequence[str]) -> str:
    """Return the first few problems, to end a message with."""
    more = [f"and {len(problems) - _PROBLEMS_SHOWN} more"] if len(problems) > _PROBLEMS_SHOWN else []
    return "".join(f"\n  {problem}" for problem in [*problems[:_PROBLEMS_SHOWN], *more])


def _backgrounds_at(files: DatasetFiles) -> list[Entry]:
    if files.is_one_file and suffix_of(files.path) in LISTS:
        return locate_images(files, read_background_list(files, files.path))
    paths = files.files if files.is_one_file else filter(is_image_file, files.files)
    return [Entry(path, image=files.storage.image(path)) for path in paths]
