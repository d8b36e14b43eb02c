"""Object detectors that train in a second and run at hundreds of frames a second on one CPU core."""

from haarvest import runtime as _runtime
from haarvest._core import __version__
from haarvest.detections import Detections
from haarvest.errors import HaarvestError, HaarvestWarning
from haarvest.models.detector import Detector
from haarvest.models.loading import detect, load

__all__ = ["Detections", "Detector", "HaarvestError", "HaarvestWarning", "__version__", "detect", "load"]

_runtime.apply_backend_variable()
