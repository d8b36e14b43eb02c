"""One call of `train`: its data, its progress, and whether it has been stopped."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest._training.trainer import Step
from haarvest.datasets import Dataset, Example


class Round(NamedTuple):
    """One round of training, as a `progress` function sees it.

    Attributes:
        class_name: The class that is being trained. Classes that share a cascade or a refiner are joined by commas.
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
    is_template: bool = False
    """The dataset's scenes were made from one cut-out."""
    is_few_shot: bool = False
    """The data is a cut-out, or a partly labelled image or two, so each effort needs less work."""
    is_stopped: bool = False
    """The callback or Ctrl-C sets this. Training then finishes quickly with what it has."""
    is_interrupted: bool = False
    """Only Ctrl-C sets this."""
    adopted: Counter[str] = field(default_factory=Counter)
    """Partly labelled data has gained so many boxes of each class."""
    _done: int = 0
    _before_phase: int = 0

    def object_sizes(self) -> dict[int, NDArray[np.float32]]:
        """Return the widths and heights of each class that has boxes."""
        xyxy, class_id, ignore = (
            np.concatenate([getattr(one, key) for one in self.dataset.examples])
            for key in ("xyxy", "class_id", "ignore")
        )
        sizes, class_id = (xyxy[:, 2:] - xyxy[:, :2])[~ignore], class_id[~ignore]
        return {number: sizes[class_id == number] for number in np.unique(class_id).tolist()}

    def begin_phase(self) -> None:
        """Count the rounds that are reported from now on after all those so far."""
        self._before_phase = self._done

    def follow(
        self,
        steps: Iterable[Step],
        history: dict[str, Any],
        name: str,
        mean: NDArray[np.uint8],
        slots: range,
        total: int,
    ) -> bool:
        """Record and report each step until the run is stopped. Return whether there was any.

        `history` holds the steps of the classes called `name`. They take the `slots` among the phase's `total` rounds.
        """
        errors = history["error"]
        before = len(errors)
        for step in steps:
            errors.append(round(step.error, 4))
            history["fitness"] += [round(best, 4) for best in step.fitness[-1:]]
            self._done = self._before_phase + min(slots.start + len(errors), slots.stop)
            counts = len(errors), self._done, self._before_phase + total
            self.is_stopped |= (
                self.callback(Round(name, *counts, [*step.feature], [*step.fitness], step.error, mean)) is True
            )
            if self.is_stopped:
                break
        return len(errors) > before

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """Ctrl-C within this block ends the block, and stops the run."""
        try:
            yield
        except KeyboardInterrupt:
            self.is_stopped = self.is_interrupted = True
