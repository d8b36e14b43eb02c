"""Read labelled images, in any supported format, into a `Dataset`.

`read_dataset`, `read_backgrounds`, `Dataset` and `Example` are for users. The other names serve the rest of haarvest.
"""

from haarvest.datasets._checking import assemble, select_classes
from haarvest.datasets._dataset import Dataset, Example
from haarvest.datasets._discovery import discover
from haarvest.datasets._entries import UNNAMED, Box, Entry, from_xywh
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats.crops import read_crops
from haarvest.datasets._names import name_key
from haarvest.datasets._reading import read_backgrounds, read_dataset, summarise_problems
from haarvest.datasets._storage import MAX_DEPTH, Storage, is_image_file, suffix_of
from haarvest.datasets._zips import ZipMember, zip_members

__all__ = [
    "MAX_DEPTH",
    "UNNAMED",
    "Box",
    "Dataset",
    "DatasetFiles",
    "Entry",
    "Example",
    "Storage",
    "ZipMember",
    "assemble",
    "discover",
    "from_xywh",
    "is_image_file",
    "name_key",
    "read_backgrounds",
    "read_crops",
    "read_dataset",
    "select_classes",
    "suffix_of",
    "summarise_problems",
    "zip_members",
]
