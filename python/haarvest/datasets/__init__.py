"""Readers of labelled data, which all give a `Dataset`."""

from haarvest.datasets.dataset import Dataset, Example
from haarvest.datasets.reading import read_backgrounds, read_dataset

__all__ = ["Dataset", "Example", "read_backgrounds", "read_dataset"]
