"""The boxes that a detector found."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from haarvest.errors import SettingError
from haarvest.extras import needing
from haarvest.images import ImageLike, to_pillow

_ROWS_SHOWN = 10


class Detection(NamedTuple):
    """One box."""

    xyxy: NDArray[np.float32]
    xywh: NDArray[np.int32]
    confidence: float
    class_id: int
    class_name: str
    landmarks: NDArray[np.float32] | None = None


class Detections:
    """Boxes with their confidences and classes. It slices like an array, and iterates over `Detection`s.

    To label pictures for training, build one from boxes and names: `Detections(xyxy, class_name=["cat", "dog"])`.
    """

    __slots__ = ("class_id", "classes", "confidence", "landmarks", "xyxy")

    xyxy: NDArray[np.float32]
    confidence: NDArray[np.float32]
    class_id: NDArray[np.intp]
    classes: tuple[str, ...]
    landmarks: NDArray[np.float32] | None
    """Shape (N, 5, 2), if the call asked for them: the x and y of the eyes, the nose and the mouth's corners."""

    def __init__(
        self,
        xyxy: ArrayLike,
        confidence: ArrayLike | None = None,
        class_id: ArrayLike | None = None,
        classes: Sequence[str] = ("object",),
        *,
        class_name: Sequence[str] | None = None,
    ) -> None:
        if class_name is not None:
            names, class_id = np.unique(np.asarray(class_name, str), return_inverse=True)
            classes = names.tolist()
        try:
            boxes = np.asarray(xyxy, np.float32)
            self.xyxy = boxes.reshape(-1, 4) if boxes.shape in ((0,), (4,)) else boxes
            count = len(self.xyxy)
            self.confidence = np.ones(count, np.float32) if confidence is None else np.asarray(confidence, np.float32)
            self.class_id = np.zeros(count, np.intp) if class_id is None else np.asarray(class_id, np.intp)
        except (TypeError, ValueError) as error:
            raise SettingError(f"boxes are rows of the numbers x1, y1, x2, y2: {error}") from None
        self.classes, self.landmarks = tuple(classes), None
        if self.xyxy.shape != (count, 4):
            raise SettingError(f"boxes are rows of x1, y1, x2, y2, not an array of shape {self.xyxy.shape}")
        if not self.confidence.shape == self.class_id.shape == (count,):
            raise SettingError(f"there are {count} boxes, so there must be {count} confidences and classes")
        if count and not 0 <= self.class_id.min() <= self.class_id.max() < len(self.classes):
            raise SettingError(f"class_id must index classes, which has {len(self.classes)}; or give class_name")

    @classmethod
    def _of_rows(cls, xyxy: NDArray[np.float32], rows: NDArray[np.float32], classes: tuple[str, ...]) -> Self:
        """A scan's result. It needs no checks, which would be a good part of a call on a small picture."""
        found = cls.__new__(cls)
        found.xyxy, found.classes, found.landmarks = xyxy, classes, None
        found.confidence, found.class_id = rows[:, 4].copy(), rows[:, 5].astype(np.intp)
        return found

    @classmethod
    def from_supervision(cls, detections: Any, classes: Sequence[str] | None = None) -> Self:
        """From a `supervision.Detections`. Class numbers are kept, and named by `classes` or else by its own names."""
        boxes, confidence, numbers = (getattr(detections, name, None) for name in ("xyxy", "confidence", "class_id"))
        if boxes is None:
            raise SettingError(f"from_supervision takes a supervision.Detections, not {type(detections).__name__}")
        if classes is not None:
            return cls(boxes, confidence, numbers, classes)
        names = getattr(detections, "data", {}).get("class_name")
        if numbers is None or not len(numbers):
            return cls(boxes, confidence, class_name=names)
        names = [str(name) for name in (numbers if names is None else names)]
        named = dict(zip(np.asarray(numbers).tolist(), names, strict=True))
        if not 0 <= min(named) <= max(named) < 1 << 16 or [named[number] for number in numbers] != names:
            return cls(boxes, confidence, class_name=names)  # As after merging the results of two models.
        return cls(boxes, confidence, numbers, [named.get(number, str(number)) for number in range(max(named) + 1)])

    def to_supervision(self) -> Any:
        """A copy as a `supervision.Detections`, for that library's annotators, trackers and zones."""
        with needing("supervision", "to_supervision"):
            import supervision
        return supervision.Detections(
            self.xyxy.copy(),
            confidence=self.confidence.copy(),
            class_id=self.class_id.copy(),
            data={"class_name": self.class_name},
        )

    @property
    def xywh(self) -> NDArray[np.int32]:
        """Whole pixels, ready for slicing; no side is shorter than one."""
        far = np.maximum(np.rint(self.xyxy[:, 2:]), 1)
        near = np.minimum(np.rint(self.xyxy[:, :2]), far - 1)
        return np.hstack([near, far - near]).astype(np.int32)

    @property
    def class_name(self) -> NDArray[np.str_]:
        return np.array(self.classes, str)[self.class_id]

    def __len__(self) -> int:
        return len(self.xyxy)

    def __iter__(self) -> Iterator[Detection]:
        ids = self.class_id.tolist()
        names, points = (self.classes[i] for i in ids), repeat(None) if self.landmarks is None else self.landmarks
        return map(Detection, self.xyxy, self.xywh, self.confidence.tolist(), ids, names, points)

    @overload
    def __getitem__(self, which: int | np.integer[Any]) -> Detection: ...
    @overload
    def __getitem__(self, which: slice | Sequence[int] | NDArray[Any]) -> "Detections": ...
    def __getitem__(self, which: Any) -> "Detection | Detections":
        if isinstance(which, int | np.integer):
            return next(iter(self[[int(which)]]))
        some = Detections(self.xyxy[which], self.confidence[which], self.class_id[which], self.classes)
        some.landmarks = None if self.landmarks is None else self.landmarks[which]
        return some

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Detections) and all(
            np.array_equal(getattr(self, field), getattr(other, field))
            for field in ("xyxy", "confidence", "class_name")
        )

    def __repr__(self) -> str:
        rows = [f"\n  {name} {confidence} at [{', '.join(box)}]" for name, confidence, *box in self._first_rows()]
        return f"<Detections: {len(self)} found{''.join(rows)}{'  …' if len(self) > _ROWS_SHOWN else ''}>"

    def _repr_html_(self) -> str:
        from haarvest.markup import table

        rows = table(self._first_rows(), ("class", "confidence", "x1", "y1", "x2", "y2")) if len(self) else ""
        return f"<p>{len(self)} found{f'; the first {_ROWS_SHOWN}:' if len(self) > _ROWS_SHOWN else ''}</p>{rows}"

    def _first_rows(self) -> list[list[str]]:
        return [[d.class_name, f"{d.confidence:.3f}", *(f"{v:.0f}" for v in d.xyxy)] for d in self[:_ROWS_SHOWN]]

    def crops(self, image: ImageLike) -> list[Any]:
        """A copy of each box's pixels: arrays for an array, otherwise Pillow images."""
        boxes = self.xywh.tolist()
        if isinstance(image, np.ndarray):
            return [image[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)].copy() for x, y, w, h in boxes]
        whole = to_pillow(image)
        return [whole.crop((x, y, x + w, y + h)) for x, y, w, h in boxes]

    def draw(self, image: ImageLike, order: str = "rgb") -> Any:
        """A colour copy of the picture with labelled boxes: an array for an array, otherwise a Pillow image."""
        from haarvest.arrays import colour_step
        from haarvest.drawing import draw_boxes

        canvas = to_pillow(image, order).convert("RGB")
        draw_boxes(canvas, ((d.xyxy.tolist(), f"{d.class_name} {d.confidence:.2f}", d.class_id) for d in self[::-1]))
        return np.asarray(canvas)[..., :: colour_step(order)].copy() if isinstance(image, np.ndarray) else canvas
