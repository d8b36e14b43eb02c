"""OpenCV's calling conventions around the cascade engine."""

import operator
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from haarvest import _core
from haarvest.errors import ModelError, PictureError, SettingError
from haarvest.files import FilePath
from haarvest.models import options
from haarvest.models.cascade import parse_xml
from haarvest.models.loading import read_model_file
from haarvest.runtime import thread_count

Result = NDArray[Any] | tuple[()]
"""An array or, as in OpenCV, an empty tuple in place of an empty one."""
Size = Sequence[int] | None

_threads: int | None = None


def setNumThreads(nthreads: int) -> None:
    """Set the threads that cascades run on: 0 means one, and a negative number restores the default."""
    global _threads
    count = _whole("nthreads", nthreads)
    _threads = None if count < 0 else max(count, 1)


def groupRectangles(rectList: ArrayLike, groupThreshold: int, eps: float = 0.2) -> tuple[Result, Result]:
    """The mean of each cluster of more than `groupThreshold` similar boxes, and the boxes in each."""
    threshold, problem = _whole("groupThreshold", groupThreshold), "rectList must hold rows of four whole numbers"
    try:
        given = np.asarray(rectList)
    except ValueError:
        raise SettingError(problem) from None
    if not given.size:
        return (), ()
    if given.dtype.kind not in "iu" or given.shape[1:] not in ((4,), (1, 4)) or (given != given.astype(np.int32)).any():
        raise SettingError(problem)
    rects = given.astype(np.int32, order="C").reshape(-1, 4)
    if threshold <= 0:
        return rects, np.ones(len(rects), np.int32)
    groups, counts, _ = _core.group_rectangles(rects, threshold, options.number("eps", eps))
    return (groups, counts) if len(groups) else ((), ())


class CascadeClassifier:
    """`cv2.CascadeClassifier`. Unlike OpenCV's, one object may detect on several threads at once."""

    def __init__(self, filename: FilePath | None = None) -> None:
        self._engine: _core.Cascade | None = None
        self._problem = "no cascade has been loaded; pass a file to CascadeClassifier, or call load"
        if filename is not None:
            self.load(filename)

    def load(self, filename: FilePath) -> bool:
        """Whether the file loaded. If it did not, the classifier is empty, and using it says why."""
        try:
            self._engine = parse_xml(read_model_file(filename), os.fsdecode(filename))
        except ModelError as error:
            self._engine, self._problem = None, str(error)
        return not self.empty()

    def empty(self) -> bool:
        return self._engine is None

    def getOriginalWindowSize(self) -> tuple[int, int]:
        return self._loaded().window

    def detectMultiScale(
        self,
        image: NDArray[np.uint8] | None,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
    ) -> Result:
        """Boxes (x, y, width, height) in a grey or BGR picture."""
        boxes, _, _ = self._detect(image, scaleFactor, minNeighbors, minSize, maxSize, False)
        return boxes if len(boxes) else ()

    def detectMultiScale2(
        self,
        image: NDArray[np.uint8] | None,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
    ) -> tuple[Result, Result]:
        """Boxes, and the windows that each stands for."""
        boxes, counts, _ = self._detect(image, scaleFactor, minNeighbors, minSize, maxSize, False)
        return (boxes, counts) if len(boxes) else ((), ())

    def detectMultiScale3(
        self,
        image: NDArray[np.uint8] | None,
        scaleFactor: float = 1.1,
        minNeighbors: int = 3,
        flags: int = 0,
        minSize: Size = None,
        maxSize: Size = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Result, Result, Result]:
        """Boxes and, with `outputRejectLevels`, the stages that each passed and its best sum in the last one."""
        boxes, _, weights = self._detect(image, scaleFactor, minNeighbors, minSize, maxSize, bool(outputRejectLevels))
        if len(boxes) and outputRejectLevels:
            return boxes, np.full(len(boxes), self._loaded().stages, np.int32), weights
        return boxes if len(boxes) else (), (), ()

    def _loaded(self) -> _core.Cascade:
        if self._engine is None:
            raise ModelError(self._problem)
        return self._engine

    def _detect(
        self, image: Any, scale_factor: float, neighbours: int, min_size: Size, max_size: Size, weigh: bool
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]:
        engine, pixels, threads = self._loaded(), _pixels(image), thread_count(_threads)
        factor, neighbours = options.number("scaleFactor", scale_factor), _whole("minNeighbors", neighbours)
        sizes = _size("minSize", min_size), _size("maxSize", max_size)
        try:
            return engine.detect(pixels, factor, neighbours if neighbours > 0 else None, *sizes, weigh, threads)
        except ValueError as error:
            raise SettingError(str(error)) from None


def _pixels(image: Any) -> NDArray[np.uint8]:
    if not isinstance(image, np.ndarray):
        if image is not None and type(image).__name__ != "UMat":
            raise PictureError(f"the image must be a NumPy array, not {type(image).__name__}")
        image = None if image is None else image.get()
    if image is None or not image.size:
        return np.zeros((1, 1), np.uint8)  # OpenCV finds nothing in these, and raises no error.
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise PictureError(f"the image must be uint8 grey, BGR or BGRA, not {image.dtype} of shape {image.shape}")
    pixels: NDArray[np.uint8] = image[..., 2::-1] if image.ndim == 3 else image
    return pixels


def _whole(name: str, value: Any) -> int:
    try:
        whole = operator.index(value)
    except TypeError:
        raise SettingError(f"{name} must be a whole number, not {value!r}") from None
    if not -(2**31) <= whole < 2**31:
        raise SettingError(f"{name} must fit in 32 bits, unlike {whole}")
    return whole


def _size(name: str, size: Any) -> tuple[int, int]:
    if size is None:
        return 0, 0
    try:
        width, height = size
    except (TypeError, ValueError):
        raise SettingError(f"{name} must be (width, height), not {size!r}") from None
    return _whole(name, width), _whole(name, height)
