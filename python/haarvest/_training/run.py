"""One call of `train`: its data, its progress, and whether it has been stopped."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest.datasets import Dataset, Example


class Round(NamedTuple):
    """One round of training, as a `progress` function sees it.

    Attributes:
        class_name: The class that is being trained.
        number: The round's number within the class, from 1.
        done: How many rounds of all classes are done.
        total: How many rounds of all classes are planned.
        feature: The weak learner's rectangles, each as sign, x, y, width and height in the pixels of `mean`.
        fitness: The best fitness of each generation of the round's search.
        error: The error on the training samples, which mining keeps hard.
        mean: The mean object, as a grey array.
    """

    class_name: str
    number: int
    done: int
    total: int
    feature: list[tuple[int, float, float, float, float]]
    fitness: list[float]
    error: float
    mean: NDArray[np.uint8]


@dataclass
class Run:
    method: str
    dataset: Dataset
    backgrounds: tuple[Example, ...]
    seed: int
    threads: int
    callback: Callable[[Round], object]
    is_stopped: bool = False
    """The callback or Ctrl-C sets this. Training then finishes quickly with what it has."""
    is_interrupted: bool = False
    """Only Ctrl-C sets this."""

    def object_sizes(self) -> dict[int, NDArray[np.float32]]:
        """Return the widths and heights of each class that has boxes."""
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
