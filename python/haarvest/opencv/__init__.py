"""OpenCV 4's cascade functions, with the same names and results. OpenCV is not needed."""

from haarvest.opencv import data
from haarvest.opencv._classifier import CascadeClassifier, groupRectangles, setNumThreads
from haarvest.opencv._patch import patch

# As in OpenCV 4, the flags are accepted and change nothing.
CASCADE_DO_CANNY_PRUNING = 1
CASCADE_SCALE_IMAGE = 2
CASCADE_FIND_BIGGEST_OBJECT = 4
CASCADE_DO_ROUGH_SEARCH = 8

__all__ = [
    "CASCADE_DO_CANNY_PRUNING",
    "CASCADE_DO_ROUGH_SEARCH",
    "CASCADE_FIND_BIGGEST_OBJECT",
    "CASCADE_SCALE_IMAGE",
    "CascadeClassifier",
    "data",
    "groupRectangles",
    "patch",
    "setNumThreads",
]
