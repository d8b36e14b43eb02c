"""What every method is given, and how it tells the caller of its progress."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest.datasets import Dataset, Example


class Round(NamedTuple):
    """One round of boosting, as a `progress` callback sees it."""

    class_name: str
    number: int
    """From 1, within the class."""
    done: int
    total: int
    """The rounds of all classes that are done, and that are planned."""
    feature: list[tuple[int, float, float, float, float]]
    """The weak learner's rectangles: sign, x, y, width and height, in the pixels of `mean`."""
    fitness: list[float]
    """The best of each generation."""
    error: float
    """On the training samples, which mining keeps hard."""
    mean: Any
    """The mean object, as a grey array."""


@dataclass
class Run:
    method: str
    dataset: Dataset
    backgrounds: tuple[Example, ...]
    seed: int
    threads: int
    callback: Callable[[Round], object]
    is_stopped: bool = False
    """By the callback or by Ctrl-C. The method then finishes quickly with what it has."""
    is_interrupted: bool = False
    """By Ctrl-C."""

    def object_sizes(self) -> dict[int, NDArray[np.float32]]:
        """The widths and heights of each class that has boxes."""
        xyxy, class_id, ignore = (
            np.concatenate([getattr(one, key) for one in self.dataset.examples])
            for key in ("xyxy", "class_id", "ignore")
        )
        sizes, class_id = (xyxy[:, 2:] - xyxy[:, :2])[~ignore], class_id[~ignore]
        return {number: sizes[class_id == number] for number in np.unique(class_id).tolist()}

    def report(self, progress: Round) -> None:
        self.is_stopped |= self.callback(progress) is True

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Ctrl-C within this block ends the block, and stops the run."""
        try:
            yield
        except KeyboardInterrupt:
            self.is_stopped = self.is_interrupted = True
