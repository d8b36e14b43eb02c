"""The enrolled faces, as small grey patches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT = 56, 64
BATCH = 32
"""This many patches are processed together, so that their working arrays stay in the cache."""

Patches = NDArray[np.uint8]
"""Their shape is (faces, HEIGHT, WIDTH)."""
Floats = NDArray[np.floating[Any]]
Indexes = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Gallery:
    """The views of the enrolled faces. A picture has one, or two in a row: the crop as it was given, then aligned."""

    faces: NDArray[Any]
    """These are patches, or the features that a method extracts from them."""
    person: Indexes
    """Every number from 0 up occurs."""
    is_extra_view: NDArray[np.bool_]

    @property
    def people(self) -> int:
        return int(self.person.max(initial=-1)) + 1

    @property
    def images(self) -> int:
        return int(np.count_nonzero(~self.is_extra_view))

    def main_views(self) -> Gallery:
        """Keep one view of each picture."""
        return self.where(~self.is_extra_view) if self.is_extra_view.any() else self

    def where(self, kept: NDArray[np.bool_]) -> Gallery:
        """Keep some views, and number the people who are left anew."""
        return Gallery(self.faces[kept], np.unique(self.person[kept], return_inverse=True)[1], self.is_extra_view[kept])

    def joined(self, other: Gallery) -> Gallery:
        return Gallery(
            np.concatenate([self.faces, other.faces]),
            np.concatenate([self.person, other.person]),
            np.concatenate([self.is_extra_view, other.is_extra_view]),
        )


def batches(rows: NDArray[Any], size: int = BATCH) -> Iterator[NDArray[Any]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def in_batches(work: Callable[[NDArray[Any]], Floats], rows: NDArray[Any]) -> Floats:
    """Return `work(rows)`, for work that gives a row for each row, without ever holding the result twice."""
    results = map(work, batches(rows))
    first = next(results)
    if len(first) == len(rows):
        return first
    every = np.empty((len(rows), *first.shape[1:]), first.dtype)
    for place, result in zip(batches(every), chain([first], results), strict=True):
        place[:] = result
    return every
