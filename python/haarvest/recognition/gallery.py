"""The enrolled faces, as small grey patches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT = 56, 64
BATCH = 32
"""Patches that are processed together. Their working arrays stay in the cache."""

Patches = NDArray[np.uint8]
"""Shape (faces, HEIGHT, WIDTH)."""
Floats = NDArray[np.floating[Any]]
Indexes = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Gallery:
    """One row per view. A picture has one view, or two in a row: the crop as it was given, then aligned."""

    faces: NDArray[Any]
    """Patches, or what a method makes of them before it learns."""
    person: Indexes
    """Every number from 0 up occurs."""
    is_second: NDArray[np.bool_]

    @classmethod
    def of_each(cls, faces: NDArray[Any]) -> "Gallery":
        """Every face as a person of its own."""
        return cls(faces, np.arange(len(faces)), np.zeros(len(faces), bool))

    @property
    def people(self) -> int:
        return int(self.person.max(initial=-1)) + 1

    @property
    def pictures(self) -> int:
        return int(np.count_nonzero(~self.is_second))

    def firsts(self) -> "Gallery":
        """One view of each picture."""
        return self.where(~self.is_second) if self.is_second.any() else self

    def where(self, kept: NDArray[np.bool_]) -> "Gallery":
        """Some views, with the people who are left numbered anew."""
        return Gallery(self.faces[kept], np.unique(self.person[kept], return_inverse=True)[1], self.is_second[kept])

    def joined(self, other: "Gallery") -> "Gallery":
        return Gallery(
            np.concatenate([self.faces, other.faces]),
            np.concatenate([self.person, other.person]),
            np.concatenate([self.is_second, other.is_second]),
        )


def batches(rows: NDArray[Any], size: int = BATCH) -> Iterator[NDArray[Any]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def in_batches(work: Callable[[NDArray[Any]], Floats], rows: NDArray[Any]) -> Floats:
    """`work(rows)`, for work that gives a row for each row, without ever holding the result twice."""
    results = map(work, batches(rows))
    first = next(results)
    if len(first) == len(rows):
        return first
    every = np.empty((len(rows), *first.shape[1:]), first.dtype)
    for place, result in zip(batches(every), chain([first], results), strict=True):
        place[:] = result
    return every
