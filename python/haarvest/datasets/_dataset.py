"""Labelled images, in one form whatever format they came in."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from haarvest._image.reading import ImageLike


@dataclass(frozen=True, eq=False)
class Example:
    """One image, not yet decoded, and its boxes. An example with no boxes is known to be background.

    Args:
        name: The image's path, or another name for messages.
        image: A path, bytes, an array or a Pillow image.
        xyxy: The boxes, of shape (n, 4), in the pixels of the upright image.
        class_id: Each box's index into the dataset's classes. It is -1 for an ignored box that stands for every class.
        ignore: Whether each box is neither an object to learn or find, nor background.
        order: The order of an array's channels, "rgb" or "bgr".
        others: The boxes, of shape (m, 4), of classes that were not selected. They are known not to be objects.
        crowds: The indexes of the ignored boxes that cover many objects. Any detection inside one is excused.
        size: The upright width and height. `read_dataset` always fills it in.
        weight: How much the image's objects count in training.
        group: A name for the image's group. Training works to find the objects of every group equally often.
        complete: Whether every box in its labels was read. If not, an object may lie outside `xyxy`.

    Example:
        >>> example = read_dataset("signs").examples[0]
        >>> objects = example.xyxy[~example.ignore]
        >>> heavier = dataclasses.replace(example, weight=2.0)
    """

    name: str
    image: ImageLike
    xyxy: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 4), np.float32))
    class_id: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    ignore: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))
    order: str = "rgb"
    others: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 4), np.float32))
    crowds: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    size: tuple[int, int] | None = None
    weight: float = 1.0
    group: str | None = None
    complete: bool = True


@dataclass(frozen=True, eq=False)
class Dataset:
    """The labelled images of one split. `read_dataset` makes one, and `train` and `evaluate` accept one.

    Args:
        classes: The class names, in the order of the examples' `class_id`.
        examples: The images and their boxes.
        crops: Whether each object is a whole image, with one box around all of it and none of its surroundings.
        problems: What was skipped or mended while reading. Each problem names its file, and its line or item.
        split: The split that was read: "train", "val" or "test". It is None for images that are in no split.
        unread: How many labelled images were missing or could not be opened.
        formats: The names of the label formats that the examples came from, such as "COCO".

    Example:
        >>> dataset = read_dataset("signs")
        >>> first_ten = dataclasses.replace(dataset, examples=dataset.examples[:10])
        >>> detector = haarvest.train(first_ten)
    """

    classes: tuple[str, ...]
    examples: tuple[Example, ...]
    crops: bool = False
    problems: tuple[str, ...] = ()
    split: str | None = None
    unread: int = 0
    formats: tuple[str, ...] = ()

    def __repr__(self) -> str:
        objects = sum(int((~example.ignore).sum()) for example in self.examples)
        return f"<Dataset: {len(self.examples)} pictures, {objects} objects of {', '.join(self.classes)}>"
