"""Object detectors that train in a second and run at hundreds of frames a second on one CPU core.

Example:
    >>> import haarvest as hv
    >>> faces = hv.detect("photo.jpg")
    >>> detector = hv.train("signs/train")
    >>> hv.evaluate(detector, "signs/test").ap
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from haarvest._core import __version__
from haarvest._detection.detections import Detections
from haarvest._detection.detector import Classification, Detector
from haarvest._detection.loading import detect, load
from haarvest._util.simd import apply_backend_variable as _apply_backend_variable
from haarvest.errors import (
    DataError,
    HaarvestError,
    HaarvestWarning,
    InterruptedWarning,
    ModelError,
    OutputError,
    PictureError,
    SettingError,
    UnlabelledWarning,
)

if TYPE_CHECKING:
    from haarvest._batch.job import Result
    from haarvest._tracking.counting import Line, Zone
    from haarvest._tracking.tracker import Tracker
    from haarvest._training.run import Round
    from haarvest._training.train import train
    from haarvest.datasets import Dataset, Example
    from haarvest.evaluation import Report, evaluate
    from haarvest.recognition import Recognizer

# These names are imported on first use, so that start-up stays short.
_LAZY = {
    "Dataset": "haarvest.datasets",
    "Example": "haarvest.datasets",
    "Line": "haarvest._tracking.counting",
    "Recognizer": "haarvest.recognition",
    "Report": "haarvest.evaluation",
    "Result": "haarvest._batch.job",
    "Round": "haarvest._training.run",
    "Tracker": "haarvest._tracking.tracker",
    "Zone": "haarvest._tracking.counting",
    "evaluate": "haarvest.evaluation",
    "train": "haarvest._training.train",
}

__all__ = [
    "Classification",
    "DataError",
    "Dataset",
    "Detections",
    "Detector",
    "Example",
    "HaarvestError",
    "HaarvestWarning",
    "InterruptedWarning",
    "Line",
    "ModelError",
    "OutputError",
    "PictureError",
    "Recognizer",
    "Report",
    "Result",
    "Round",
    "SettingError",
    "Tracker",
    "UnlabelledWarning",
    "Zone",
    "__version__",
    "detect",
    "evaluate",
    "load",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'haarvest' has no attribute {name!r}")
    return getattr(_import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__


load.__module__ = __name__  # Pickled detectors refer to it.
_apply_backend_variable()
