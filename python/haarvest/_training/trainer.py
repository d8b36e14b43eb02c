"""What a method is given to learn one class, and what it must offer in return."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest._detection.options import crop_box
from haarvest._training.data.layout import Layout
from haarvest._training.data.splits import Part
from haarvest._training.matching import Finder
from haarvest._training.mining import Miner
from haarvest._util.settings import flag, real, setting


@dataclass(frozen=True)
class DataSettings:
    """The settings that every method has."""

    window: float | None = setting(real(12, 128))
    min_size: float | None = setting(real(4, 1e6))
    mirror: bool | None = setting(flag)
    box: tuple[float, ...] | None = setting(crop_box)


@dataclass(frozen=True)
class Lesson:
    class_id: int
    layout: Layout
    part: Part
    """The pictures to learn from."""
    check: Part | None
    """Pictures that are held out, unless there are too few. They may set thresholds, but are not learned."""
    is_colour: bool
    mirror: bool
    """Whether a mirrored object is an object too."""
    odds: NDArray[np.float64]
    groups: NDArray[np.intp]
    """Each example's weight, and the number of its group or -1."""
    rng: Generator
    threads: int


class Step(NamedTuple):
    """One round of a method's work."""

    error: float
    fitness: Sequence[float] = ()
    feature: Sequence[tuple[int, float, float, float, float]] = ()
    """Sign, x, y, width and height, in the window's pixels."""


class Pupil(ABC):
    """One class's model in the making. It must be usable after any step, since the user may stop there."""

    miner: Miner | None = None
    """The look-alikes that it spared are listed for the user."""

    @abstractmethod
    def learn(self) -> Iterator[Step]:
        """Learn from the lesson's `part`."""

    def learn_more(self, everything: Callable[[], Part]) -> Iterator[Step]:
        """Go on with the held-out pictures too, now that they have given their estimate, if that is worth it."""
        return iter(())

    @property
    def is_too_short_to_try(self) -> bool:
        """Whether the model is so far from a detector that an estimate would mean nothing."""
        return False

    @property
    def is_best_effort(self) -> bool:
        """Whether a poor result would be the objects' fault, since no other method or setting would do much better."""
        return False

    @abstractmethod
    def finder(self) -> Finder:
        """The model so far."""
