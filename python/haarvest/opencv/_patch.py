"""Putting this package's names into cv2."""

import sys
from functools import cache
from importlib import import_module

from haarvest._util.extras import MissingExtraError


@cache
def patch() -> None:
    """Give cv2, version 4 or 5, the names of `haarvest.opencv`, in place of any that it has.

    Call it before the first use of a cascade. A second call does nothing.

    Raises:
        ImportError: OpenCV is not installed.

    Example:
        >>> haarvest.opencv.patch()
        >>> faces = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    """
    try:
        cv2, drop_in = import_module("cv2"), import_module("haarvest.opencv")
    except ModuleNotFoundError as error:
        hint = "run: pip install opencv-python-headless, or use the names of haarvest.opencv itself"
        raise MissingExtraError(f"patch needs {error.name}; {hint}") from error
    set_opencv_threads = cv2.setNumThreads

    def setNumThreads(nthreads: int) -> None:
        """Set the threads of both OpenCV and the cascades."""
        set_opencv_threads(nthreads)
        drop_in.setNumThreads(nthreads)

    names = {name: getattr(drop_in, name) for name in drop_in.__all__ if name != "patch"}
    vars(cv2).update(names, setNumThreads=setNumThreads)
    sys.modules["cv2.data"] = drop_in.data
