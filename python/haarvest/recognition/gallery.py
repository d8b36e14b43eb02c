"""The enrolled faces, as small grey patches."""

from collections.abc import Iterator
from dataclasses import dataclass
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

    patches: Patches
    person: Indexes
    """Every number from 0 up occurs."""
    is_second: NDArray[np.bool_]

    @classmethod
    def of_each(cls, patches: Patches) -> "Gallery":
        """Every patch as a person of its own."""
        return cls(patches, np.arange(len(patches)), np.zeros(len(patches), bool))

    @property
    def people(self) -> int:
        return int(self.person.max(initial=-1)) + 1

    @property
    def pictures(self) -> int:
        return int(np.count_nonzero(~self.is_second))

    def firsts(self) -> "Gallery":
        """One view of each picture."""
        return self.where(~self.is_second)

    def where(self, kept: NDArray[np.bool_]) -> "Gallery":
        """Some views, with the people who are left numbered anew."""
        return Gallery(self.patches[kept], np.unique(self.person[kept], return_inverse=True)[1], self.is_second[kept])

    def joined(self, other: "Gallery") -> "Gallery":
        return Gallery(
            np.concatenate([self.patches, other.patches]),
            np.concatenate([self.person, other.person]),
            np.concatenate([self.is_second, other.is_second]),
        )


def batches(rows: NDArray[Any], size: int = BATCH) -> Iterator[NDArray[Any]]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
