"""What the detectors that slide a window over the pyramid have in common."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, Self

from haarvest import _core
from haarvest.arrays import Pixels
from haarvest.models.detector import Detector
from haarvest.models.turning import Rows


class Decision(NamedTuple):
    """How one class's windows become boxes with confidences."""

    base: float = 0.0
    """A window's evidence is its score above this. A box's strength is the evidence of all its windows."""
    merge_iou: float = 0.45
    """Windows that overlap by more are averaged into one box."""
    iou: float = 0.3
    """A box that overlaps a stronger one by more is dropped,"""
    of_smaller: float = 0.65
    """and so is one that shares more than this of the smaller's area."""
    midpoint: float = 64.0
    """The confidence is `1 / (1 + (midpoint / strength) ** slope)`."""
    slope: float = 1.0
    support: float = 8.0
    """An object's usual strength over the evidence of its best window."""
    shade: float = 2.0
    """How much a box is weakened by a stronger one that overlaps it."""
    zoom: float = 1.0
    pad: float = 0.0
    """A box's mean side is multiplied by `zoom`, and then gains `pad` pixels."""

    def for_crowding(self, overlap: float) -> Self:
        """Loosened for objects whose own boxes overlap this much."""
        room = min(max(overlap + 0.15 - self.iou, 0), 0.25)
        return self._replace(
            merge_iou=self.merge_iou + 0.7 * room,
            iou=self.iou + room,
            of_smaller=self.of_smaller + room,
            shade=self.shade * (1 - 4 * room),
        )


class ClassModel(Protocol):
    """What every kind of scanned model says of one class."""

    @property
    def object_box(self) -> tuple[float, float, float, float]: ...
    @property
    def min_size(self) -> float: ...


class ScanningDetector(Detector):
    _scanner: _core.Scanner

    def _adopt(self, models: Sequence[ClassModel], window_shapes: Iterable[tuple[int, ...]], noun: str) -> None:
        """Check that each class has a model and a mean window of that model's shape, and take over their sizes."""
        if len(models) != len(self.classes):
            raise ValueError(f"it has {len(self.classes)} classes but {len(models)} {noun}")
        if any(self._arrays[f"{number}/mean"].shape != shape for number, shape in enumerate(window_shapes)):
            raise ValueError("its mean object has the wrong size")
        self._set(
            object_sizes=tuple((x2 - x1, y2 - y1) for x1, y1, x2, y2 in (one.object_box for one in models)),
            min_size=min(one.min_size for one in models),
        )

    def _find(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        return self._scanner.detect(pixels, min_size, max_size, threads)

    def _windows(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        return self._scanner.windows(pixels, min_size, max_size, threads)
