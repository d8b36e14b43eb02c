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
from haarvest._util.files import FilePath
from haarvest._util.threads import thread_count
from haarvest.errors import ModelError, PictureError, SettingError

Result = NDArray[Any] | tuple[()]
"""An array or, as in OpenCV, an empty tuple in place of an empty one."""
Size = Sequence[int] | None

_SCALE_FACTOR, _MIN_NEIGHBORS, _EPS = 1.1, 3, 0.2  # As in OpenCV, passing None also gives these defaults.

_threads: int | None = None


def setNumThreads(nthreads: int) -> None:
    """Set how many threads the cascades run on. Results do not depend on it.

    Args:
        nthreads: The number of threads. As in OpenCV, 0 means one, and a negative number restores the default.

    Raises:
        SettingError: It is not a whole number.
    """
    global _threads
    count = _whole("nthreads", nthreads)
    _threads = None if count < 0 else max(count, 1)


def groupRectangles(rectList: ArrayLike | None, groupThreshold: int, eps: float | None = _EPS) -> tuple[Result, Result]:
    """Cluster similar boxes and average each cluster, as `cv2.groupRectangles` does.

    Args:
        rectList: One row of whole numbers (x, y, width, height) for each box.
        groupThreshold: Only clusters of more boxes than this are kept. With 0, the boxes are returned as they are.
        eps: How far the edges of similar boxes may differ, as a share of their size.

    Returns:
        The mean box of each cluster, and the number of boxes in each. Both are `()` if no cluster is kept.

    Raises:
        SettingError: The rows are not four whole numbers each.

    Example:
        >>> boxes, counts = groupRectangles([[10, 10, 40, 40], [11, 10, 40, 40]], 1)
    """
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
    """A drop-in for `cv2.CascadeClassifier`, for Haar and LBP cascades.

    Unlike OpenCV's, one object may detect on several threads at once, and can be pickled.

    Args:
        filename: A cascade's XML file, as for `load`.

    Example:
        >>> faces = CascadeClassifier(data.haarcascades + "haarcascade_frontalface_default.xml")
        >>> for x, y, w, h in faces.detectMultiScale(grey, 1.3, 5):
        ...     print(x, y, w, h)
    """

    def __init__(self, filename: FilePath | bytes | None = None) -> None:
        self._engine: _core.Cascade | None = None
        self._problem = "no cascade has been loaded; pass a file to CascadeClassifier, or call load"
        if filename is not None:
            self.load(filename)

    def load(self, filename: FilePath | bytes) -> bool:
        """Load a cascade in OpenCV's new or old XML format.

        Args:
            filename: The file's path.

        Returns:
            Whether it loaded. If it did not, the classifier is empty, and using it raises an error that says why.

        Raises:
            SettingError: The argument is not a path.
        """
        if not isinstance(filename, str | bytes | os.PathLike):
            raise SettingError(f"filename must be a path, not {type(filename).__name__}")
        name = os.fsdecode(filename)
        try:
            self._engine = parse_xml(read_model_file(name), name)
        except ModelError as error:
            self._engine, self._problem = None, str(error)
        return not self.empty()

    def empty(self) -> bool:
        """Return whether no cascade is loaded."""
        return self._engine is None

    def getOriginalWindowSize(self) -> tuple[int, int]:
        """Return the width and height of the window that the cascade was trained on, in pixels."""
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
        """Find objects of all sizes, with the same boxes as OpenCV 4.

        Args:
            image: A uint8 array in grey, BGR or BGRA. As in OpenCV, alpha is not used.
            scaleFactor: The ratio between the sizes of two levels of the pyramid. It must be above 1.
            minNeighbors: A box is kept if more windows than this agree on it. With 0, every window is returned.
            flags: This is accepted and has no effect, as in OpenCV 4.
            minSize: The smallest (width, height) to look for.
            maxSize: The largest (width, height) to look for.

        Returns:
            One int32 row of (x, y, width, height) for each object, or `()` if there is none.

        Raises:
            ModelError: No cascade is loaded.
            PictureError: The image is not such an array.
            SettingError: An argument is out of range.
        """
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
        """Find objects as `detectMultiScale` does, with its arguments and errors, and count their windows.

        Returns:
            The boxes, and the number of windows that were grouped into each. Both are `()` if there is no object.
        """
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
        """Find objects as `detectMultiScale` does, with its arguments and errors, and score them.

        Returns:
            The boxes, the number of stages that each passed, and its best sum in the last stage. The last two are `()`
            unless `outputRejectLevels` is set, and all are `()` if there is no object.
        """
        with_weights = bool(outputRejectLevels)
        boxes, _, weights = self._detect(image, scaleFactor, minNeighbors, flags, minSize, maxSize, with_weights)
        if len(boxes) and with_weights:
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
        self,
        image: Any,
        scale_factor: Any,
        neighbours: Any,
        flags: Any,
        min_size: Size,
        max_size: Size,
        with_weights: bool,
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]:
        engine, pixels, threads = self._loaded(), _pixels(image), thread_count(_threads)
        factor = _SCALE_FACTOR if scale_factor is None else validation.number("scaleFactor", scale_factor)
        neighbours = _whole("minNeighbors", neighbours, _MIN_NEIGHBORS)
        _whole("flags", flags, 0)  # Unused, but a size that lands here by position must not be lost in silence.
        sizes = _size("minSize", min_size), _size("maxSize", max_size)
        try:
            return engine.detect(pixels, factor, neighbours if neighbours > 0 else None, *sizes, with_weights, threads)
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
    except TypeError, ValueError:
        raise SettingError(f"{name} must be (width, height), not {size!r}") from None
    return _whole(name, width, 0), _whole(name, height, 0)
