"""Object detectors that train in a second and run at hundreds of frames a second on one CPU core."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

from haarvest._core import __version__
from haarvest._detection.detector import Detector
from haarvest._detection.loading import detect, load
from haarvest._util.simd import apply_backend_variable as _apply_backend_variable
from haarvest.detections import Detections
from haarvest.errors import HaarvestError, HaarvestWarning

if TYPE_CHECKING:
    from haarvest._training.train import train
    from haarvest.evaluation import Report, evaluate
    from haarvest.recognition import Recognizer

# Each name's module, imported on first use so that start-up stays short.
_LAZY = {
    "Recognizer": "haarvest.recognition",
    "Report": "haarvest.evaluation",
    "evaluate": "haarvest.evaluation",
    "train": "haarvest._training.train",
}

__all__ = [
    "Detections",
    "Detector",
    "HaarvestError",
    "HaarvestWarning",
    "Recognizer",
    "Report",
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
