from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .forest import *  # noqa: F403
from .haar import *  # noqa: F403
from .hog import *  # noqa: F403
from .opencv import *  # noqa: F403
from .refine import *  # noqa: F403

__version__: str

def backends() -> list[str]: ...
def backend() -> str: ...
def set_backend(name: str) -> None: ...
def cores() -> int: ...

# Detections
DETECTION: np.dtype[np.void]
"""Its fields are `xyxy`, `confidence`, the raw `box_score` from which that was calibrated, and `class_id`."""

def nms(detections: NDArray[np.void], iou: float, of_smaller: float) -> NDArray[Any]: ...

# Images
def warp(
    pixels: NDArray[np.uint8], to_source: tuple[float, ...], width: int, height: int, threads: int
) -> NDArray[np.uint8]: ...

class Pyramid:
    def __init__(self, pixels: NDArray[np.uint8], with_colour: bool) -> None: ...
    def oriented(self, swap: bool, mirror_x: bool, mirror_y: bool) -> Pyramid: ...
    def without_colour(self) -> Pyramid: ...
    def grey(self) -> NDArray[np.uint8]: ...
    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...

def new_augmentations(count: int) -> NDArray[np.void]:
    """Return records that change nothing. Their fields are those of `Augmentation` in rust/bindings/src/image.rs."""

def render_patches(
    images: Sequence[Pyramid], fields: NDArray[np.void], width: int, height: int
) -> NDArray[np.uint8]: ...

# Scanning
IGNORE_REGION: np.dtype[np.void]
"""Mining skips a window that overlaps `xyxy` by more than `iou`, or has more than the share `inside` within it."""

_Image = NDArray[np.uint8] | Pyramid

class Scanner:
    def refined_by(
        self,
        stages: Sequence[Any],
        postprocessing: Sequence[Any],
        frame: Sequence[tuple[Sequence[float], float]] = (),
        adds_colour: bool = False,
    ) -> Scanner: ...
    def judge(self, image: _Image, xyxy: Sequence[float], score: float) -> NDArray[np.void]: ...
    def proposals(self, image: _Image, min_size: float | None) -> NDArray[np.void]: ...
    def detect(
        self, image: _Image, min_size: float | None, max_size: float | None, threads: int
    ) -> NDArray[np.void]: ...
    def windows(
        self, image: _Image, min_size: float | None, max_size: float | None, threads: int
    ) -> NDArray[np.void]: ...
    def mine(
        self,
        images: Sequence[Any],
        out: NDArray[np.uint16],
        *,
        budget: int,
        seed: int = 0,
        min_cutoff: float = ...,
        temperature: float = 1,
        threads: int = 1,
    ) -> tuple[NDArray[np.void], float, int]:
        """Return each window's `row` in `out`, `image`, `xyxy` and `score`, the cutoff, and how many were scanned."""

# The evolved cascade
CELL: int
REACH: int
SCORE_UNIT: float
REJECTED: int

_Learners = tuple[NDArray[np.int16], NDArray[np.int16], NDArray[np.int8], NDArray[np.int16]]

class ChannelWindow:
    def __init__(self, width: int, height: int, signed: bool, colour: bool) -> None: ...
    @property
    def channels(self) -> int: ...
    @property
    def descriptor_len(self) -> int: ...
    def extract(
        self, images: Sequence[Pyramid], fields: NDArray[np.void], out: NDArray[np.uint16], threads: int
    ) -> None: ...
    def transpose(
        self,
        descriptors: NDArray[np.uint16],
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
