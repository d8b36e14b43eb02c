"""The boxes that a detector found."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, Literal, NamedTuple, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from haarvest._image.arrays import colour_step
from haarvest._image.blurring import MARGIN, Style, blurred
from haarvest._image.reading import ImageLike, to_pillow
from haarvest._util.extras import needing
from haarvest.errors import SettingError

DrawStyle = Literal["auto", "labels", "boxes", "dots"]

_ROWS_SHOWN = 10
_SUPERVISION_CORNERS = "xyxyxyxy"
_OPTIONAL = ("landmarks", "tracker_id", "angle", "corners")  # These are in the order of `Detection`'s fields.


class Detection(NamedTuple):
    """One detected object.

    Attributes:
        xyxy: The left, top, right and bottom edges in pixels, as float32 of shape (4,).
        xywh: The left, top, width and height in whole pixels, as int32 of shape (4,).
        confidence: A number from 0 to 1.
        class_id: The index of its class among the detector's classes.
        class_name: The name of its class.
        landmarks: The x and y of five points in pixels, of shape (5, 2), or None.
        tracker_id: The number of its track, or None.
        angle: Its tilt in degrees anticlockwise, or None.
        corners: The x and y of its tilted box's corners in pixels, of shape (4, 2), or None.
    """

    xyxy: NDArray[np.float32]
    xywh: NDArray[np.int32]
    confidence: float
    class_id: int
    class_name: str
    landmarks: NDArray[np.float32] | None = None
    tracker_id: int | None = None
    angle: float | None = None
    corners: NDArray[np.float32] | None = None


class Detections:
    """The boxes in one image, with their confidences and classes. A detector gives them best first.

    It has a length, and iterates over `Detection`s. An integer index gives one `Detection`, and a slice, mask or list
    of indexes gives a `Detections`. You can also build one, to label an image for training.

    Args:
        xyxy: One row of x1, y1, x2, y2 for each box.
        confidence: One number for each box. The default is 1.
        class_id: One index into `classes` for each box. The default is 0.
        classes: The names of the classes.
        class_name: One name for each box, in place of `class_id` and `classes`.

    Attributes:
        xyxy: The left, top, right and bottom edges in pixels from the top left corner, as float32 of shape (N, 4).
        confidence: Numbers from 0 to 1 that are comparable between images, as float32 of shape (N,).
        class_id: Indexes into `classes`, as integers of shape (N,).
        classes: The names of all the detector's classes, whether or not they were found.
        landmarks: The x and y in pixels of the eyes, the nose and the mouth's corners, as float32 of shape (N, 5, 2).
            It is None unless the call had `landmarks=True`.
        tracker_id: The number of each object's track, as integers of shape (N,). It is None unless the boxes come from
            a `Tracker`.
        angle: Each object's tilt in degrees anticlockwise, as float32 of shape (N,). It is None unless the call had
            `angles`.
        corners: The x and y in pixels of each tilted box's corners, clockwise from the object's own top left, as
            float32 of shape (N, 4, 2). It is None when `angle` is.

    Raises:
        SettingError: The arguments have the wrong shapes, or a `class_id` is outside `classes`.

    Example:
        >>> found = hv.detect("photo.jpg")
        >>> for one in found[found.confidence > 0.6]:
        ...     print(one.class_name, one.xywh)
        >>> labels = hv.Detections([[10, 20, 60, 80]], class_name=["cat"])
    """

    __slots__ = ("angle", "class_id", "classes", "confidence", "corners", "landmarks", "tracker_id", "xyxy")

    xyxy: NDArray[np.float32]
    confidence: NDArray[np.float32]
    class_id: NDArray[np.intp]
    classes: tuple[str, ...]
    landmarks: NDArray[np.float32] | None
    tracker_id: NDArray[np.intp] | None
    angle: NDArray[np.float32] | None
    corners: NDArray[np.float32] | None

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
        self.classes = tuple(classes)
        self.landmarks = self.tracker_id = self.angle = self.corners = None
        if self.xyxy.shape != (count, 4):
            raise SettingError(f"boxes are rows of x1, y1, x2, y2, not an array of shape {self.xyxy.shape}")
        if not self.confidence.shape == self.class_id.shape == (count,):
            raise SettingError(f"there are {count} boxes, so there must be {count} confidences and classes")
        if count and not 0 <= self.class_id.min() <= self.class_id.max() < len(self.classes):
            raise SettingError(f"class_id must index classes, which has {len(self.classes)}; or give class_name")

    @classmethod
    def _of_rows(cls, xyxy: NDArray[np.float32], rows: NDArray[np.void], classes: tuple[str, ...]) -> Self:
        """Wrap a scan's result without the checks, which would be a good part of a call on a small image."""
        found = cls.__new__(cls)
        found.xyxy, found.classes = xyxy, classes
        found.landmarks = found.tracker_id = found.angle = found.corners = None
        found.confidence, found.class_id = rows["confidence"].copy(), rows["class_id"].astype(np.intp)
        return found

    @classmethod
    def _joined(cls, parts: Sequence[Detections], classes: tuple[str, ...]) -> Detections:
        """Return the boxes of several detectors, best first. Classes of one name are one class."""
        class_id = [classes.index(part.classes[own]) for part in parts for own in part.class_id.tolist()]
        xyxy, confidence = (np.concatenate([getattr(part, name) for part in parts]) for name in ("xyxy", "confidence"))
        found = cls(xyxy, confidence, class_id, classes)
        for name in _OPTIONAL:
            fields = [getattr(part, name) for part in parts]
            if all(field is not None for field in fields):
                setattr(found, name, np.concatenate(fields))
        return found[np.argsort(-confidence, kind="stable")]

    @classmethod
    def from_supervision(cls, detections: Any, classes: Sequence[str] | None = None) -> Self:
        """Convert a `supervision.Detections`, keeping its class numbers where they are consistent.

        Args:
            detections: The boxes in supervision's form.
            classes: The name of each class number. By default the names in its own data are used.

        Returns:
            The same boxes, confidences, classes, track numbers and tilts.

        Raises:
            SettingError: The argument is not a `supervision.Detections`.
        """
        found = cls._of_supervision_boxes(detections, classes)
        data = getattr(detections, "data", {})
        if (tracker_id := getattr(detections, "tracker_id", None)) is not None:
            found.tracker_id = np.array(tracker_id, np.intp)
        if "angle" in data and _SUPERVISION_CORNERS in data:
            found.angle, found.corners = (np.array(data[key], np.float32) for key in ("angle", _SUPERVISION_CORNERS))
        return found

    @classmethod
    def _of_supervision_boxes(cls, detections: Any, classes: Sequence[str] | None) -> Self:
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
        """Convert to supervision's form, for that library's annotators, trackers and zones.

        Returns:
            A `supervision.Detections` with its own copy of the boxes, and the names in `data["class_name"]`.
            Tilted boxes are in `data["angle"]` and `data["xyxyxyxy"]`.

        Raises:
            ImportError: The `supervision` extra is not installed.
        """
        with needing("supervision", "to_supervision"):
            import supervision
        data: dict[str, Any] = {"class_name": self.class_name}
        if self.angle is not None and self.corners is not None:
            data |= {"angle": self.angle.copy(), _SUPERVISION_CORNERS: self.corners.copy()}
        return supervision.Detections(
            self.xyxy.copy(),
            confidence=self.confidence.copy(),
            class_id=self.class_id.copy(),
            tracker_id=None if self.tracker_id is None else self.tracker_id.copy(),
            data=data,
        )

    @property
    def xywh(self) -> NDArray[np.int32]:
        """The left, top, width and height in whole pixels, as int32 of shape (N, 4). No side is below 1."""
        far = np.maximum(np.rint(self.xyxy[:, 2:]), 1)
        near = np.minimum(np.rint(self.xyxy[:, :2]), far - 1)
        return np.hstack([near, far - near]).astype(np.int32)

    @property
    def class_name(self) -> NDArray[np.str_]:
        """The name of each box's class, as strings of shape (N,)."""
        names: NDArray[np.str_] = np.array(self.classes, str)[self.class_id]
        return names

    def __len__(self) -> int:
        return len(self.xyxy)

    def __iter__(self) -> Iterator[Detection]:
        ids = self.class_id.tolist()
        fields = (getattr(self, name) for name in _OPTIONAL)
        optional = (repeat(None) if one is None else one.tolist() if one.ndim == 1 else one for one in fields)
        names = (self.classes[i] for i in ids)
        return map(Detection, self.xyxy, self.xywh, self.confidence.tolist(), ids, names, *optional, strict=False)

    @overload
    def __getitem__(self, which: int | np.integer[Any]) -> Detection: ...
    @overload
    def __getitem__(self, which: slice | Sequence[int] | NDArray[Any]) -> Detections: ...
    def __getitem__(self, which: Any) -> Detection | Detections:
        if isinstance(which, int | np.integer):
            return next(iter(self[[int(which)]]))
        some = Detections(self.xyxy[which], self.confidence[which], self.class_id[which], self.classes)
        for name in _OPTIONAL:
            if (field := getattr(self, name)) is not None:
                setattr(some, name, field[which])
        return some

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Detections) and all(
            np.array_equal(getattr(self, field), getattr(other, field))
            for field in ("xyxy", "confidence", "class_name", "tracker_id", "angle", "corners")
        )

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        for name, value in (dict.fromkeys(_OPTIONAL) | state[1]).items():  # An older pickle has fewer fields.
            setattr(self, name, value)

    def __repr__(self) -> str:
        rows = [f"\n  {name} {confidence} at [{', '.join(box)}]" for name, confidence, *box in self._first_rows()]
        return f"<Detections: {len(self)} found{''.join(rows)}{'  …' if len(self) > _ROWS_SHOWN else ''}>"

    def _repr_html_(self) -> str:
        from haarvest._report.markup import table

        rows = table(self._first_rows(), ("class", "confidence", "x1", "y1", "x2", "y2")) if len(self) else ""
        return f"<p>{len(self)} found{f'; the first {_ROWS_SHOWN}:' if len(self) > _ROWS_SHOWN else ''}</p>{rows}"

    def _first_rows(self) -> list[list[str]]:
        return [[_name(d), f"{d.confidence:.3f}", *(f"{v:.0f}" for v in d.xyxy)] for d in self[:_ROWS_SHOWN]]

    def crops(self, image: ImageLike) -> list[Any]:
        """Cut out each box.

        Args:
            image: The image in which the boxes were found.

        Returns:
            A copy of each box's pixels. An array gives arrays of its own type, and any other image gives Pillow images.

        Raises:
            PictureError: The image cannot be read.

        Example:
            >>> hv.detect("photo.jpg").crops("photo.jpg")[0].save("face.png")
        """
        boxes = self.xywh.tolist()
        if isinstance(image, np.ndarray):
            return [image[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)].copy() for x, y, w, h in boxes]
        whole = to_pillow(image)
        return [whole.crop((x, y, x + w, y + h)) for x, y, w, h in boxes]

    def blur(self, image: ImageLike, *, style: Style = "blur", margin: float = MARGIN, order: str = "rgb") -> Any:
        """Hide the boxes on a copy of the image. Only these boxes are hidden, and no detector finds every face.

        Args:
            image: The image in which the boxes were found.
            style: "blur", "pixelate" or "fill".
            margin: Each edge moves out by this share of the box's side.
            order: "rgb", or "bgr" for OpenCV's arrays.

        Returns:
            An array gives a copy of its own shape and type. Any other image gives a Pillow image, with no metadata but
            its colour profile and orientation.

        Raises:
            PictureError: The image cannot be read.
            SettingError: The style or the margin cannot work.

        Example:
            >>> hv.detect("photo.jpg", threshold=0.2).blur("photo.jpg").save("hidden.jpg")
        """
        return blurred(image, self.xyxy, style=style, margin=margin, order=order)

    def draw(
        self, image: ImageLike, order: str = "rgb", *, style: DrawStyle = "auto", count: bool | None = None
    ) -> Any:
        """Draw the boxes on a copy of the image. Each track has a colour, or else each class.

        Args:
            image: The image in which the boxes were found.
            order: "rgb", or "bgr" for OpenCV's arrays. An array that is returned has the same order.
            style: "labels" for boxes with their classes and confidences or track numbers, "boxes" for thin boxes alone,
                or "dots". "auto" gives labels to up to 25 objects, and dots to a crowd of very many or very small ones.
            count: Whether to write the number of objects in the corner. By default it is, if they have no labels.

        Returns:
            An opaque 8-bit colour image. An array gives an array, and any other image gives a Pillow image.

        Raises:
            PictureError: The image cannot be read.
            SettingError: There is no such style.

        Example:
            >>> hv.detect("photo.jpg").draw("photo.jpg").save("boxes.jpg")
        """
        from haarvest._detection.marks import draw_detections
        from haarvest._image.drawing import Pen

        canvas = to_pillow(image, order).convert("RGB")
        draw_detections(Pen(canvas), self, style, count)
        return np.asarray(canvas)[..., :: colour_step(order)].copy() if isinstance(image, np.ndarray) else canvas


def _name(one: Detection) -> str:
    return one.class_name if one.tracker_id is None else f"{one.class_name} #{one.tracker_id}"
