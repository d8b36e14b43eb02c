"""What a batch needs of a detector. `Detector.batch` imports this package, which therefore cannot import it."""

from collections.abc import Callable
from typing import Protocol

from haarvest._detection.detections import Detections


class DetectorLike(Protocol):
    classes: tuple[str, ...]
    uses_colour: bool

    def _digest(self) -> str: ...

    @property
    def __call__(self) -> Callable[..., Detections]: ...
