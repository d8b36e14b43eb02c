"""OpenCV's calling conventions around the cascade engine."""

import operator
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from haarvest import _core
from haarvest._detection.loading import read_model_file
from haarvest._methods.opencv_cascade.model import parse_xml
from haarvest._util import validation
from haarvest._util.threads import thread_count
from haarvest.errors import ModelError, PictureError, SettingError
from haarvest.files import FilePath

Result = NDArray[Any] | tuple[()]
"""An array or, as in OpenCV, an empty tuple in place of an empty one."""
Size = Sequence[int] | None

_SCALE_FACTOR, _MIN_NEIGHBORS, _EPS = 1.1, 3, 0.2  # As in OpenCV, passing None also gives these defaults.

_threads: int | None = None


def setNumThreads(nthreads: int) -> None:
    """Set the threads that cascades run on: 0 means one, and a negative number restores the default."""
    global _threads
    count = _whole("nthreads", nthreads)
    _threads = None if count < 0 else max(count, 1)


def groupRectangles(rectList: ArrayLike | None, groupThreshold: int, eps: float | None = _EPS) -> tuple[Result, Result]:
    """The mean of each cluster of more than `groupThreshold` similar boxes, and the boxes in each."""
    threshold, problem = _whole("groupThreshold", groupThreshold), "rectList must hold rows of four whole numbers"
    try:
        given = np.asarray(() if rectList is None else rectList)
    except ValueError:
        raise SettingError(problem) from None
    if not given.size:
        return (), ()
    if given.dtype.kind not in "iu" or given.shape[1:] not in ((4,), (1, 4)) or (given != given.astype(np.int32)).any():
        raise SettingError(problem)
    rects = given.astype(np.int32, order="C").reshape(-1, 4)
    if threshold <= 0:
        return rects, np.ones(len(rects), np.int32)
    groups, counts, _ = _core.group_rectangles(rects, threshold, _EPS if eps is None else validation.number("eps", eps))
    return (groups, counts) if len(groups) else ((), ())


class CascadeClassifier:
    """`cv2.CascadeClassifier`. Unlike OpenCV's, one object may detect on several threads at once."""

    def __init__(self, filename: FilePath | bytes | None = None) -> None:
        self._engine: _core.Cascade | None = None
        self._problem = "no cascade has been loaded; pass a file to CascadeClassifier, or call load"
        if filename is not None:
            self.load(filename)

    def load(self, filename: FilePath | bytes) -> bool:
        """Whether the file loaded. If it did not, the classifier is empty, and using it says why."""
        if not isinstance(filename, str | bytes | os.PathLike):
            raise SettingError(f"filename must be a path, not {type(filename).__name__}")
        name = os.fsdecode(filename)
        try:
            self._engine = parse_xml(read_model_file(name), name)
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
        scaleFactor: float | None = _SCALE_FACTOR,
        minNeighbors: int | None = _MIN_NEIGHBORS,
        flags: int | None = 0,
        minSize: Size = None,
        maxSize: Size = None,
    ) -> Result:
        """Boxes (x, y, width, height) in a grey or BGR picture."""
        boxes, _, _ = self._detect(image, scaleFactor, minNeighbors, flags, minSize, maxSize, False)
        return boxes if len(boxes) else ()

    def detectMultiScale2(
        self,
        image: NDArray[np.uint8] | None,
        scaleFactor: float | None = _SCALE_FACTOR,
        minNeighbors: int | None = _MIN_NEIGHBORS,
        flags: int | None = 0,
        minSize: Size = None,
        maxSize: Size = None,
    ) -> tuple[Result, Result]:
        """Boxes, and the windows that each stands for."""
        boxes, counts, _ = self._detect(image, scaleFactor, minNeighbors, flags, minSize, maxSize, False)
        return (boxes, counts) if len(boxes) else ((), ())

    def detectMultiScale3(
        self,
        image: NDArray[np.uint8] | None,
        scaleFactor: float | None = _SCALE_FACTOR,
        minNeighbors: int | None = _MIN_NEIGHBORS,
        flags: int | None = 0,
        minSize: Size = None,
        maxSize: Size = None,
        outputRejectLevels: bool = False,
    ) -> tuple[Result, Result, Result]:
        """Boxes and, with `outputRejectLevels`, the stages that each passed and its best sum in the last one."""
        weigh = bool(outputRejectLevels)
        boxes, _, weights = self._detect(image, scaleFactor, minNeighbors, flags, minSize, maxSize, weigh)
        if len(boxes) and weigh:
            return boxes, np.full(len(boxes), self._loaded().stages, np.int32), weights
        return boxes if len(boxes) else (), (), ()

    def __getstate__(self) -> tuple[Any, str]:
        return self._engine and self._engine.arrays(), self._problem

    def __setstate__(self, state: tuple[Any, str]) -> None:
        arrays, self._problem = state
        self._engine = arrays and _core.Cascade(arrays)

    def _loaded(self) -> _core.Cascade:
        if self._engine is None:
            raise ModelError(self._problem)
        return self._engine

    def _detect(
        self, image: Any, scale_factor: Any, neighbours: Any, flags: Any, min_size: Size, max_size: Size, weigh: bool
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]:
        engine, pixels, threads = self._loaded(), _pixels(image), thread_count(_threads)
        factor = _SCALE_FACTOR if scale_factor is None else validation.number("scaleFactor", scale_factor)
        neighbours = _whole("minNeighbors", neighbours, _MIN_NEIGHBORS)
        _whole("flags", flags, 0)  # Unused, but a size that lands here by position must not be lost in silence.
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


def _whole(name: str, value: Any, default: int | None = None) -> int:
    given: Any = default if value is None else value
    try:
        whole = operator.index(given)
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
    return _whole(name, width, 0), _whole(name, height, 0)
