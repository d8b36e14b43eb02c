from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .forest import *  # noqa: F403
from .hog import *  # noqa: F403
from .opencv import *  # noqa: F403
from .review import *  # noqa: F403
from .review import Review
from .textbook import *  # noqa: F403

__version__: str

def backends() -> list[str]: ...
def backend() -> str: ...
def set_backend(name: str) -> None: ...
def cores() -> int: ...

# Boxes
def suppress(found: NDArray[np.float32], iou: float, of_smaller: float) -> NDArray[Any]: ...

# Pictures
def warp(
    pixels: NDArray[np.uint8], to_source: tuple[float, ...], width: int, height: int, threads: int
) -> NDArray[np.uint8]: ...

class Pyramid:
    def __init__(self, pixels: NDArray[np.uint8], with_colour: bool) -> None: ...
    def turned(self, swap: bool, mirror_x: bool, mirror_y: bool) -> Pyramid: ...
    def greyed(self) -> Pyramid: ...
    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...

def draw(pictures: Sequence[Pyramid], fields: NDArray[np.float32], width: int, height: int) -> NDArray[np.uint8]: ...

# Scanning
class Scanner:
    def reviewed_by(self, review: Review) -> Scanner: ...
    def detect(
        self, picture: NDArray[np.uint8] | Pyramid, min: float | None, max: float | None, threads: int
    ) -> NDArray[np.float32]: ...
    def windows(
        self, picture: NDArray[np.uint8] | Pyramid, min: float | None, max: float | None, threads: int
    ) -> NDArray[np.float32]: ...
    def mine(
        self,
        quarries: Sequence[tuple[Pyramid, float, float, NDArray[np.float32]]],
        budget_seed_and_least_cutoff: tuple[int, int, float],
        out: NDArray[np.uint16],
        threads: int,
        /,
    ) -> tuple[NDArray[np.float32], float, int]: ...

# The evolved cascade
CELL: int
REACH: int
SCORE_UNIT: float
REJECTED: int

_Learners = tuple[NDArray[np.int16], NDArray[np.int16], NDArray[np.int8], NDArray[np.int16]]

class Frame:
    def __init__(self, width: int, height: int, signed: bool, colour: bool) -> None: ...
    @property
    def channels(self) -> int: ...
    @property
    def description_len(self) -> int: ...
    def describe(
        self, pictures: Sequence[Pyramid], fields: NDArray[np.float32], out: NDArray[np.uint16], threads: int
    ) -> None: ...
    def transpose(
        self,
        descriptions: NDArray[np.uint16],
        chosen: NDArray[np.intp],
        bank: NDArray[np.uint16],
        first: int,
        threads: int,
    ) -> None: ...
    def fitness(
        self, bank: NDArray[np.uint16], each: int, population: NDArray[np.int16], spread: float, threads: int
    ) -> tuple[NDArray[np.float32], NDArray[np.int16]]: ...
    def histograms(
        self, bank: NDArray[np.uint16], learners: _Learners, weights: NDArray[np.float32], threads: int
    ) -> NDArray[np.float64]: ...
    def score(self, bank: NDArray[np.uint16], learners: _Learners, scores: NDArray[np.int16], threads: int) -> None: ...
    def means(self, bank: NDArray[np.uint16], rects: NDArray[np.int16]) -> NDArray[np.uint16]: ...

def evolved_scanner(cascades: Sequence[Any], levels_per_octave: int) -> Scanner: ...
