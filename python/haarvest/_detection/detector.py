"""The base class of all detectors. A subclass only says how it scans pixels and what it stores."""

import copy
import io
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from itertools import product
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest import _core
from haarvest._detection import container, options
from haarvest._detection.detections import Detections
from haarvest._detection.history import History, read_history
from haarvest._detection.privacy import redacted
from haarvest._detection.rotation import Rows, find_at_angles
from haarvest._detection.tilted_boxes import in_stored_pixels
from haarvest._image.arrays import Pixels, is_one_image
from haarvest._image.reading import UPRIGHT, ImageLike, read_image
from haarvest._util.files import FilePath, write_atomically
from haarvest._util.threads import thread_count
from haarvest._util.validation import number
from haarvest.errors import PictureError, warn

if TYPE_CHECKING:
    from haarvest._batch.job import Result

_NO_ROWS: Rows = np.empty(0, _core.DETECTION)
_ONE_IMAGE = (str, bytes, bytearray, memoryview, io.IOBase)
_CROP_SLACK = 1.4  # `classify` looks for objects up to this much smaller or larger than the crop.
_WINDOW_REACH = 1 / 16  # In a score map, a window stands for the patch up to its neighbours, this share of it away.


class Classification(NamedTuple):
    """The result of `Detector.classify`. Each array has one entry for each crop.

    Attributes:
        is_object: Whether the confidence reaches the detector's threshold.
        confidence: The confidence of the likeliest class, from 0 to 1.
        class_id: The index of the likeliest class, whether or not the crop is an object.
    """

    is_object: NDArray[np.bool_]
    confidence: NDArray[np.float32]
    class_id: NDArray[np.intp]


class DetectOptions(TypedDict, total=False):
    """The keyword options of a detector's call."""

    threshold: float | None
    min_size: float | None
    max_size: float | None
    angles: Iterable[float]
    region: Sequence[float] | None
    order: str
    threads: int | None
    landmarks: bool


class BatchOptions(DetectOptions, total=False):
    """The keyword options of `Detector.batch`."""

    every: int
    track: bool
    keep_images: bool


class Detector(ABC):
    """Finds objects in images. Get one from `haarvest.load` or `haarvest.train`, and call it.

    A detector is immutable, safe to share between threads, and picklable.

    Attributes:
        classes: The names of the classes, in the order of their ids.
        threshold: The lowest confidence that a call keeps by default.
        method: The method that trained it, such as `"evolve"`.
        uses_colour: Whether it looks at colour, or at grey levels alone.
        object_sizes: Each class's width and height in pixels, when an image is scanned at its own size.
        min_size: The shorter side of the smallest objects that a call looks for by default, in pixels.

    Example:
        >>> detector = hv.load("face")
        >>> found = detector("photo.jpg", threshold=0.3)
        >>> found.xyxy, found.confidence
    """

    kind: ClassVar[str]
    """This names the subclass in a model file."""

    classes: tuple[str, ...]
    threshold: float
    method: str
    uses_colour: bool
    object_sizes: tuple[tuple[float, float], ...]
    min_size: float
    _header: dict[str, Any]
    _arrays: container.Arrays
    _crop_shares: set[tuple[float, float]]
    """An object may fill these shares of a crop's width and height: all, or as much as in the training crops."""

    def __init__(self, header: Mapping[str, Any], arrays: container.Arrays) -> None:
        """`header` needs `method`, `classes` and `threshold`. A subclass sets the other attributes with `_set`.

        A damaged model may raise LookupError, TypeError, ValueError or ArithmeticError, which `load` explains.
        """
        classes = header["classes"]
        if not isinstance(classes, list | tuple) or not classes or not all(isinstance(name, str) for name in classes):
            raise ValueError("its classes are not a list of names")
        if len(set(classes)) < len(classes):
            raise ValueError("two of its classes have the same name")
        x1, y1, x2, y2 = options.crop_box("box", header.get("crop_box", (0, 0, 1, 1)))
        self._set(
            _crop_shares={(1, 1), (x2 - x1, y2 - y1)},
            _header=copy.deepcopy({**header, "kind": self.kind}),
            _arrays=dict(arrays),
            classes=tuple(classes),
            method=str(header["method"]),
            threshold=number("threshold", header["threshold"], 0, 1),
        )

    @abstractmethod
    def _find(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        """Return one row for each object, best first, unclipped."""

    @abstractmethod
    def _windows(self, pixels: Pixels, min_size: float | None, max_size: float | None, threads: int) -> Rows:
        """Return one row for each window that the model lets through."""

    @property
    def _detail(self) -> float:
        """The pixels along an object's shorter side that the model makes use of. No image is reduced further."""
        return math.inf if self.uses_colour else max(map(min, self.object_sizes))

    def facts(self) -> dict[str, str]:
        """Describe the model in words.

        Returns:
            What `haarvest inspect` prints: the method, the classes, their sizes and training's own estimates.
        """
        return {
            "method": self.method,
            "classes": ", ".join(self.classes),
            "pictures": "colour" if self.uses_colour else "grey",
            "smallest object": f"{self.min_size:.0f} px by default",
            "threshold": f"{self.threshold:g}",
        } | {f"estimate for {name}": _estimate(one) for name, one in read_history(self._header).items()}

    def draw_features(self) -> Image.Image | None:
        """Draw the model's most important features over each class's mean object.

        Returns:
            The drawing, or `None` for an OpenCV cascade.
        """
        return None

    @property
    def info(self) -> dict[str, Any]:
        """A copy of the model's header: the method, settings, seed, classes and how training went.

        The look-alikes in `info["training"]` name training files, so they are left out of a saved model.
        """
        return copy.deepcopy(self._header)

    def __call__(
        self,
        image: ImageLike,
        *,
        threshold: float | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        angles: Iterable[float] = (0,),
        region: Sequence[float] | None = None,
        order: str = "rgb",
        threads: int | None = None,
        landmarks: bool = False,
    ) -> Detections:
        """Find the objects in one image.

        Args:
            image: A path, encoded bytes, a file object, a Pillow image or an array.
            threshold: The lowest confidence to keep, from 0 to 1. The default is the model's own.
            min_size: The shorter side of the smallest objects to look for, in pixels. The default is the model's own.
            max_size: The shorter side of the largest objects to look for. By default there is no limit.
            angles: The tilts to look for, in degrees anticlockwise. Each costs a scan. The result then has each
                object's `angle` and `corners`.
            region: The only part to scan, as `(x1, y1, x2, y2)`. Boxes stay in the whole image's pixels.
            order: The channel order of an array: `"rgb"`, or `"bgr"` for OpenCV's.
            threads: How many threads to use. The default is `HAARVEST_THREADS`, or else every core.
            landmarks: Whether to take each box as a face, and find its five landmarks.

        Returns:
            The objects' boxes, confidences and classes, best first.

        Raises:
            PictureError: The image cannot be read.
            SettingError: An option cannot work.

        Example:
            >>> found = detector("street.jpg", min_size=32, angles=(-30, 0, 30))
        """
        threshold = self.threshold if threshold is None else number("threshold", threshold, 0, 1)
        threads = thread_count(threads)
        max_shrink = 1.0
        if min_size is not None or max_size is not None:
            min_size, max_size = options.size_limits(min_size, max_size, max(map(min, self.object_sizes)))
            if min_size and region is None:
                max_shrink = min_size / self._detail
        decoded = read_image(image, order, grey=not self.uses_colour, max_shrink=max_shrink)
        pixels, shrink = decoded.pixels, decoded.shrink
        left, top, right, bottom = 0, 0, decoded.width, decoded.height
        if region is not None:
            left, top, right, bottom = options.upright_region(region, decoded)
            pixels = pixels[top:bottom, left:right]
        low, high = min_size and min_size / shrink, max_size and max_size / shrink

        distinct = [0.0] if type(angles) is tuple and angles == (0,) else options.distinct_angles(angles)
        if distinct == [0]:
            rows, tilted = self._find(pixels, low, high, threads) if pixels.size else _NO_ROWS, None
        else:
            rows, tilted = find_at_angles(
                lambda rotated: self._find(rotated, low, high, threads), pixels, distinct, threshold, threads
            )

        if len(rows):
            rows = rows[: np.count_nonzero(rows["confidence"] >= threshold)]
        if not len(rows) and not landmarks and tilted is None:
            return Detections._of_rows(rows["xyxy"].copy(), rows, self.classes)
        xyxy = rows["xyxy"] if shrink == 1 else rows["xyxy"] * shrink
        if region is not None:
            xyxy = xyxy + np.array((left, top, left, top), np.float32)
        limits = np.array((left, top, left, top, right, bottom, right, bottom), np.float32)
        unclipped, xyxy = xyxy, xyxy.clip(limits[:4], limits[4:])
        if decoded.own_orientation != UPRIGHT:
            xyxy = decoded.own_orientation.undo(xyxy, decoded.width, decoded.height)
        found = Detections._of_rows(xyxy, rows, self.classes)
        if tilted is not None:
            angle, corners = tilted.angle.astype(np.float32), tilted.corners() * shrink + limits[:2]
            if decoded.own_orientation != UPRIGHT:
                angle, corners = in_stored_pixels(corners, decoded.own_orientation, decoded.width, decoded.height)
            found.angle, found.corners = angle, corners
        if landmarks:
            from haarvest._detection.landmarks import find_landmarks

            found.landmarks = find_landmarks(decoded, unclipped)
        return found

    def batch(self, sources: Any, executor: Any = None, **options: Unpack[BatchOptions]) -> Iterator["Result"]:  # noqa: UP037
        """Find the objects in many images, on all cores.

        Args:
            sources: Files, folders, globs, archives, videos, URLs or images: one, or any iterable of them. Or
                else one live source: a camera's number, or the URL of an RTSP or MJPEG stream.
            executor: A `concurrent.futures` executor or a Dask client. The default is this machine's cores.
            **options: The options of a call; `every=N` to scan only every Nth frame of a video; `track=True` to
                follow objects and give each a `tracker_id`; and `keep_images=True` to give each result its `image`.

        Returns:
            An iterator with one result for each image, frame or page, in order. A result that failed has an `error`,
            and the rest go on. A live source never ends, and gives its newest frame each time that it is asked.

        Raises:
            SettingError: An option cannot work. This is raised at once, before any image is read.

        Example:
            >>> for result in detector.batch("photos/", threshold=0.7):
            ...     print(result.source, result.error or len(result.detections))
        """
        from haarvest._batch.running import detect_all

        return detect_all(self, sources, executor, **options)

    def classify(self, crops: Iterable[ImageLike], *, order: str = "rgb") -> Classification:
        """Tell for each crop whether the whole of it is an object.

        Args:
            crops: Images of any size, in any form that a call takes.
            order: The channel order of arrays: `"rgb"`, or `"bgr"` for OpenCV's.

        Returns:
            The arrays `is_object`, `confidence` and `class_id`, each with one entry for each crop.

        Raises:
            PictureError: A crop cannot be read, or one image was passed in place of a list.

        Example:
            >>> detector.classify(["a.png", "b.png"]).is_object
            array([ True, False])
        """
        is_one_array = isinstance(crops, np.ndarray) and is_one_image(crops)
        if is_one_array or isinstance(crops, _ONE_IMAGE) or not isinstance(crops, Iterable):
            raise PictureError("classify takes a list of crops; for one crop, pass [crop]")
        decoded_crops = (read_image(crop, order, grey=not self.uses_colour) for crop in crops)
        rows = [self._crop_confidences(decoded.pixels) for decoded in decoded_crops]
        scores = np.array(rows, np.float32).reshape(-1, len(self.classes))
        best = scores.max(axis=1)
        return Classification(best >= self.threshold, best, scores.argmax(axis=1))

    def score_map(self, image: ImageLike, *, order: str = "rgb", threads: int | None = None) -> NDArray[np.float32]:
        """Show where in an image the model sees its objects.

        Args:
            image: A path, encoded bytes, a file object, a Pillow image or an array.
            order: The channel order of an array: `"rgb"`, or `"bgr"` for OpenCV's.
            threads: How many threads to use. The default is `HAARVEST_THREADS`, or else every core.

        Returns:
            An array of shape (height, width). Each pixel has the confidence of the best window that is centred there,
            or 0 if all were rejected.

        Raises:
            PictureError: The image cannot be read.

        Example:
            >>> best_confidence = detector.score_map("photo.jpg").max()
        """
        decoded = read_image(image, order, grey=not self.uses_colour)
        rows = self._windows(decoded.pixels, None, None, thread_count(threads))
        rows = rows[np.argsort(rows["confidence"])]
        near, far = np.hsplit(rows["xyxy"], 2)
        centres: NDArray[np.float32] = (near + far) / 2
        reach: NDArray[np.float32] = ((far - near) * _WINDOW_REACH).clip(1)
        patches = np.hstack([centres - reach, centres + reach]).round().clip(0).astype(int)
        scores = np.zeros((decoded.height, decoded.width), np.float32)
        for (x1, y1, x2, y2), confidence in zip(patches.tolist(), rows["confidence"].tolist(), strict=True):
            scores[y1:y2, x1:x2] = confidence
        swap, mirror_x, mirror_y = decoded.own_orientation
        scores = scores[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1]
        return np.ascontiguousarray(scores.T if swap else scores)

    def with_threshold(self, threshold: float) -> Self:
        """Return a copy whose calls keep another confidence by default. Saving the copy keeps that threshold.

        Args:
            threshold: The lowest confidence to keep, from 0 to 1.

        Returns:
            The copy. This detector stays as it is.

        Raises:
            SettingError: The threshold is not a number from 0 to 1.

        Example:
            >>> detector.with_threshold(0.3).save("signs.hv")
        """
        return type(self)(self._header | {"threshold": number("threshold", threshold, 0, 1)}, self._arrays)

    def save(self, path: FilePath) -> None:
        """Write the model file, which holds neither the names of training files nor a recognisable image.

        Args:
            path: Where to write, usually ending in `.hv`. An existing file is replaced.

        Raises:
            OutputError: The file cannot be written. An older file of the same name then stays whole.

        Example:
            >>> detector.save("signs.hv")
        """
        write_atomically(path, self.to_bytes())
        if os.fspath(path).lower().endswith(".xml"):
            message = f"{path} is a haarvest model, which OpenCV cannot load; `haarvest export` writes a cascade file"
            warn(message)

    def to_bytes(self) -> bytes:
        """Serialise the model as `save` does.

        Returns:
            The model file's content, which `haarvest.load` also takes.
        """
        return container.pack(*redacted(self._header, self._arrays))

    def _digest(self) -> str:
        """Identify the model as it was loaded. Batch journals store this, so it must never change."""
        from hashlib import sha256

        return sha256(container.pack(self._header, self._arrays)).hexdigest()[:16]

    def _crop_confidences(self, pixels: Pixels) -> list[float]:
        confidences = [0.0] * len(self.classes)
        crop = Image.fromarray(pixels)
        for size, shares in product(set(self.object_sizes), self._crop_shares):
            width, height = (round(side * _CROP_SLACK / share) for side, share in zip(size, shares, strict=True))
            fitted = np.asarray(crop.resize((width, height), Image.Resampling.BILINEAR))
            rows = self._find(fitted, min(size), min(size) * _CROP_SLACK**2, 1)
            for confidence, class_id in zip(rows["confidence"].tolist(), rows["class_id"].tolist(), strict=True):
                if self.object_sizes[class_id] == size:
                    confidences[class_id] = max(confidences[class_id], confidence)
        return confidences

    def _set(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)

    def __setattr__(self, name: str, value: Any = None) -> NoReturn:
        raise AttributeError(f"a detector is immutable, so {name} cannot be changed; pass options to the call instead")

    __delattr__ = __setattr__

    def __reduce__(self) -> tuple[Any, tuple[bytes]]:
        # A pickle holds the model file and the public name `haarvest.load`, so it outlives any private name.
        return import_module("haarvest").load, (self.to_bytes(),)

    def __repr__(self) -> str:
        return f"<Detector of {', '.join(self.classes)} ({self.method})>"

    def _repr_html_(self) -> str:
        from haarvest._report.markup import embedded, table

        features = self.draw_features()
        return table(self.facts().items()) + (embedded(features, "png", "the model's features") if features else "")


def _estimate(history: History) -> str:
    if history.adopted is not None:
        return f"none, since only some objects were boxed; training found {history.adopted} more"
    if history.is_cut_out:
        return "none, since it was trained from one cut-out"
    if not history.estimate:
        return "none, since there were too few pictures to hold some out"
    ap, images, objects = history.estimate
    return f"AP {ap} on {objects} objects in {images} held-out pictures"
