"""Read labelled images, in any supported format, into a `Dataset`."""

from haarvest.datasets._dataset import Dataset, Example
from haarvest.datasets._reading import read_backgrounds, read_dataset

__all__ = ["Dataset", "Example", "read_backgrounds", "read_dataset"]
