"""What the detectors that slide a window over the pyramid have in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.container import Arrays
from haarvest._detection.detector import Detector
from haarvest._detection.rotation import Rows
from haarvest.arrays import Pixels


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
    def stored(self, prefix: str) -> tuple[dict[str, Any], Arrays]:
        """Its part of a model file's header, and its arrays."""

    @classmethod
    def restored(cls, header: Mapping[str, Any], arrays: Arrays, prefix: str) -> Self: ...


Model = TypeVar("Model", bound=ClassModel)


@dataclass(frozen=True, eq=False)
class StoredByField:
    """A class model whose arrays go into the file under their fields' names, and its other fields into the header."""

    def stored(self, prefix: str) -> tuple[dict[str, Any], Arrays]:
        header, arrays = {}, {}
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                arrays[f"{prefix}/{name}"] = value
            else:
                header[name] = value._asdict() if hasattr(value, "_asdict") else value
        return header, arrays

    @classmethod
    def restored(cls, header: Mapping[str, Any], arrays: Arrays, prefix: str) -> Self:
        def value(name: str, kind: Any) -> Any:
            own: Any = header[name] if name in header else arrays[f"{prefix}/{name}"]
            return kind(**own) if hasattr(kind, "_asdict") else tuple(own) if isinstance(own, list) else own

        return cls(*(value(field.name, field.type) for field in fields(cls)))


class ScanningDetector(Detector):
    _listed_as: ClassVar[str]
    """The header's name for the list of class models."""
    _scanner: _core.Scanner
    _means: tuple[NDArray[np.uint8], ...]

    @classmethod
    def of(cls, header: Mapping[str, Any], models: Sequence[ClassModel], means: Sequence[NDArray[np.uint8]]) -> Self:
        """`means` has each class's mean window, in grey."""
        stored = [model.stored(str(number)) for number, model in enumerate(models)]
        arrays = {key: array for _, own in stored for key, array in own.items()}
        arrays |= {f"{number}/mean": mean for number, mean in enumerate(means)}
        return cls({**header, cls._listed_as: [own for own, _ in stored]}, arrays)

    def _restore(self, kind: type[Model], window_shape: Callable[[Model], tuple[int, ...]]) -> tuple[Model, ...]:
        """Each class's model, checked against its mean window. The detector takes over their sizes."""
        listed = enumerate(self._header[self._listed_as])
        models = tuple(kind.restored(one, self._arrays, str(number)) for number, one in listed)
        if len(models) != len(self.classes):
            raise ValueError(f"it has {len(self.classes)} classes but {len(models)} {self._listed_as}")
        means = tuple(self._arrays[f"{number}/mean"] for number in range(len(models)))
        if any(mean.shape != window_shape(model) for mean, model in zip(means, models, strict=True)):
            raise ValueError("its mean object has the wrong size")
        self._set(
            _means=means,
            object_sizes=tuple((x2 - x1, y2 - y1) for x1, y1, x2, y2 in (one.object_box for one in models)),
            min_size=min(one.min_size for one in models),
        )
        return models

    def _find(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        return self._scanner.detect(pixels, min_size, max_size, threads)

    def _windows(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        return self._scanner.windows(pixels, min_size, max_size, threads)
