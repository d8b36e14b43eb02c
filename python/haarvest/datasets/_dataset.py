"""Labelled pictures, the same whatever format they came in."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from haarvest.images import ImageLike


@dataclass(frozen=True, eq=False)
class Example:
    """One picture, not yet decoded, and its boxes in upright pixels. With no boxes it is known to be background."""

    name: str
    image: ImageLike
    xyxy: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 4), np.float32))
    class_id: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    """Indexes into the dataset's classes; -1 for an ignored box that stands for every class."""
    ignore: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))
    """Boxes that are neither objects to learn or find, nor background."""
    order: str = "rgb"
    others: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 4), np.float32))
    """The boxes of classes that were not selected, which are known not to be objects."""
    crowds: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    """Indexes of the ignored boxes that cover many objects, so that any detection inside them is excused."""
    size: tuple[int, int] | None = None
    """The upright width and height, which every reader fills in."""
    weight: float = 1.0
    """How much its objects count in training."""
    group: str | None = None
    """Training works to find the objects of every group equally often."""


@dataclass(frozen=True, eq=False)
class Dataset:
    classes: tuple[str, ...]
    examples: tuple[Example, ...]
    crops: bool = False
    """Whether each object is a whole picture, with one box around all of it and nothing of its surroundings."""
    problems: tuple[str, ...] = ()
    """What was skipped or mended while reading, each naming its file and line."""
    part: str | None = None
    """One of train, val and test, when the data has a split of its own."""
    unread: int = 0
    """How many pictures were missing or could not be opened."""

    def __repr__(self) -> str:
        objects = sum(int((~example.ignore).sum()) for example in self.examples)
        return f"<Dataset: {len(self.examples)} pictures, {objects} objects of {', '.join(self.classes)}>"
