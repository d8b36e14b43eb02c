"""The base of the detectors that slide a window over the image pyramid, and the keys of their files."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.detector import Detector
from haarvest._detection.postprocessing import Postprocessing
from haarvest._detection.rotation import Rows
from haarvest._image.arrays import Pixels


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassModel:
    """One class's scorer, of any method. A subclass spells out its keys in the file, which never change.

    Attributes:
        object_box: Where the object lies in the window, in pixels from its corner.
        min_size: The shorter side of the smallest objects to look for by default.
        postprocessing: How windows become boxes with confidences.
    """

    object_box: tuple[float, float, float, float]
    min_size: float
    postprocessing: Postprocessing = field(default_factory=Postprocessing)

    def stored(self) -> dict[str, Any]:
        """Return the values by their keys in the file. Arrays become its members, and the rest goes in its header."""
        raise NotImplementedError

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        """Build the model from what `stored` returned."""
        raise NotImplementedError

    @staticmethod
    def _common(stored: Mapping[str, Any]) -> dict[str, Any]:
        return {
            "object_box": tuple(stored["object_box"]),
            "min_size": stored["min_size"],
            "postprocessing": Postprocessing.restored(stored["decision"]),
        }


class ScanningDetector(Detector):
    """A detector with one `ClassModel` for each class, all of which share one scan."""

    _header_key: ClassVar[str]
    """The header lists the class models under this key."""
    _scanner: _core.Scanner
    _means: tuple[NDArray[np.uint8], ...]

    @classmethod
    def of(cls, header: Mapping[str, Any], models: Sequence[ClassModel], means: Sequence[NDArray[np.uint8]]) -> Self:
        """Assemble a detector from each class's model and its mean window in grey."""
        entries = []
        arrays: dict[str, NDArray[Any]] = {}
        for class_id, stored in enumerate(model.stored() for model in models):
            entries.append({key: value for key, value in stored.items() if not isinstance(value, np.ndarray)})
            arrays |= {f"{class_id}/{key}": value for key, value in stored.items() if isinstance(value, np.ndarray)}
        arrays |= {f"{class_id}/mean": mean for class_id, mean in enumerate(means)}
        return cls({**header, cls._header_key: entries}, arrays)

    def _restore[Model: ClassModel](
        self, kind: type[Model], window_shape: Callable[[Model], tuple[int, ...]]
    ) -> tuple[Model, ...]:
        """Return each class's model, checked against its mean window. The detector takes over their sizes."""
        arrays: dict[str, dict[str, NDArray[Any]]] = defaultdict(dict)
        for name, array in self._arrays.items():
            prefix, _, key = name.partition("/")
            arrays[prefix][key] = array
        entries = enumerate(self._header[self._header_key])
        models = tuple(kind.restored({**arrays[str(class_id)], **entry}) for class_id, entry in entries)
        if len(models) != len(self.classes):
            raise ValueError(f"it has {len(self.classes)} classes but {len(models)} {self._header_key}")
        means = tuple(self._arrays[f"{class_id}/mean"] for class_id in range(len(models)))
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
