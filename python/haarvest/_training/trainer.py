"""The contract between the driver and a method."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest._detection.detector import Detector
from haarvest._detection.options import crop_box
from haarvest._detection.scanning import ClassModel
from haarvest._training.data.layout import WindowLayout, WindowSpec
from haarvest._training.data.splits import Split
from haarvest._training.matching import Proposer
from haarvest._training.mining import NegativeMiner
from haarvest._util.settings import flag, one_of, real, setting
from haarvest.errors import SettingError

EFFORTS = ("quick", "normal", "high")


def _flag_or_auto(name: str, value: Any) -> bool | None:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, str) and value == "auto":
        return None
    raise SettingError(f'{name} must be "auto", True or False, not {value!r}')


@dataclass(frozen=True)
class DataSettings:
    """Every method has these settings."""

    window: float | None = setting(real(12, 128))
    min_size: float | None = setting(real(4, 1e6))
    mirror: bool | None = setting(flag)
    box: tuple[float, ...] | None = setting(crop_box)
    refine: bool | None = setting(_flag_or_auto)
    effort: str | None = setting(one_of(*EFFORTS))
    partial: bool | None = setting(flag)


@dataclass(frozen=True)
class TrainingTask:
    """Everything that a trainer is given to learn one class.

    Attributes:
        train: The images to learn from.
        validation: The held-out images, unless there are too few. They may set thresholds, but are not learned.
        mirror: Whether a mirrored object is an object too.
        sample_weight: The weight of each example.
        groups: The index of each example's group, or -1 for none.
    """

    class_id: int
    class_name: str
    layout: WindowLayout
    train: Split
    validation: Split | None
    is_colour: bool
    mirror: bool
    sample_weight: NDArray[np.float64]
    groups: NDArray[np.intp]
    rng: Generator
    threads: int


class Step(NamedTuple):
    """One round of a trainer's work.

    Attributes:
        error: The training error so far.
        fitness: The best fitness of each generation of the round's search.
        feature: The round's rectangles, each as sign, x, y, width and height in the window's pixels.
    """

    error: float
    fitness: Sequence[float] = ()
    feature: Sequence[tuple[int, float, float, float, float]] = ()


class Trainer(Protocol):
    """Fits the scorer of one class. A trainer that inherits from this gets the optional members' defaults."""

    miner: NegativeMiner
    """The boxes that this has excluded as unlabelled objects are listed for the user."""

    def fit(self) -> Iterator[Step]:
        """Learn from the training split. The user may stop after any step."""

    def model(self) -> ClassModel:
        """Return the uncalibrated model so far. It must be usable after any step."""

    def proposer(self) -> Proposer:
        """Return a function that runs the model so far, and gives boxes with their uncalibrated scores."""

    def refit(self, everything: Callable[[], Split]) -> Iterator[Step]:
        """Go on with the validation images too, now that they have given their estimate, if that is worth it."""
        return iter(())

    def header(self) -> dict[str, Any]:
        """Return the entries of the model's header that describe the scan. They are the same for every class."""
        return {}

    def history(self) -> dict[str, Any]:
        """Return what the method adds to the class's entry in `info["training"]`."""
        return {}

    @property
    def is_too_weak_to_evaluate(self) -> bool:
        """Whether the model is so far from a detector that an estimate would mean nothing."""
        return False

    @property
    def is_best_effort(self) -> bool:
        """Whether a poor result would be due to the data, since no other method or setting would do much better."""
        return False


class Recipe(NamedTuple):
    """What a method chooses for one run, once it has seen the labels and the settings.

    Attributes:
        spec: The windows that it wants.
        steps: About how many steps a trainer takes.
        make_trainer: This is called once for each class.
        assemble: This builds the detector from the header, the calibrated class models and their mean windows.
        colour: Whether to use colour. With `None`, the data decides.
        proposing: The recipe for a scorer that only proposes boxes to a refiner. With one, refining is the default.
    """

    spec: WindowSpec
    steps: int
    make_trainer: Callable[[TrainingTask], Trainer]
    assemble: Callable[[Mapping[str, Any], Sequence[Any], Sequence[NDArray[np.uint8]]], Detector]
    colour: bool | None = False
    proposing: Recipe | None = None
