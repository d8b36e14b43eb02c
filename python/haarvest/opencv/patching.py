"""Puts this package's names into cv2."""

import sys
from functools import cache
from importlib import import_module

from haarvest.extras import MissingExtraError


@cache
def patch() -> None:
    """Give cv2, version 4 or 5, the names of `haarvest.opencv`, in place of any that it has."""
    try:
        cv2, ours = import_module("cv2"), import_module("haarvest.opencv")
    except ModuleNotFoundError as error:
        hint = "run: pip install opencv-python-headless, or use the names of haarvest.opencv itself"
        raise MissingExtraError(f"patch needs {error.name}; {hint}") from error
    set_their_threads = cv2.setNumThreads

    def setNumThreads(nthreads: int) -> None:
        """Set the threads of both OpenCV and the cascades."""
        set_their_threads(nthreads)
        ours.setNumThreads(nthreads)

    names = {name: getattr(ours, name) for name in ours.__all__ if name != "patch"}
    vars(cv2).update(names, setNumThreads=setNumThreads)
    sys.modules["cv2.data"] = ours.data
