"""What every method offers: vectors for faces, such that a larger dot product means more alike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from haarvest.recognition.gallery import Floats, Gallery, Indexes, Patches, batches
from haarvest.recognition.settings import Settings

_PROBES_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Templates:
    """Vectors that stand for people, in order of person. Everyone has at least one."""

    vectors: Floats
    person: Indexes

    @classmethod
    def sorted(cls, vectors: Floats, person: Indexes) -> Self:
        order = np.argsort(person, kind="stable")
        return cls(vectors[order], person[order])

    def best(self, probes: Floats) -> Floats:
        """For each probe and person, the largest dot product."""
        return np.maximum.reduceat(probes @ self.vectors.T, self._starts, axis=1)

    def replacing(self, person: int, vectors: Floats) -> Self:
        start, end = np.searchsorted(self.person, (person, person + 1))
        owners = np.concatenate([self.person[:start], np.full(len(vectors), person), self.person[end:]])
        return type(self)(np.concatenate([self.vectors[:start], vectors, self.vectors[end:]]), owners)

    @cached_property
    def _starts(self) -> Indexes:
        return np.flatnonzero(np.diff(self.person, prepend=-1))


@dataclass(frozen=True, eq=False)
class Space(ABC):
    """What a method learned from a gallery. A subclass's fields are arrays, which is how it is stored."""

    settings: Settings

    unit_name: ClassVar[str] = "components"
    """What `size` counts."""

    @classmethod
    @abstractmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self: ...

    @abstractmethod
    def embed(self, patches: Patches) -> list[Floats]:
        """The probes' vectors, for each part of the score."""

    @abstractmethod
    def templates(self, gallery: Gallery) -> list[Templates]:
        """The gallery's vectors, for each part of the score."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def first(self, size: int) -> Self:
        """The space of the leading components alone."""

    @abstractmethod
    def illustration(self, gallery: Gallery) -> tuple[str, str, list[list[Floats]]]:
        """A title, a note, and rows of pictures that show what was learned."""

    def scores(self, patches: Patches, templates: list[Templates]) -> Floats:
        """How much each patch (rows) is like each person (columns)."""
        return np.concatenate(
            [
                np.sum([part.best(probes) for part, probes in zip(templates, self.embed(some), strict=True)], axis=0)
                for some in batches(patches, _PROBES_AT_ONCE)
            ]
        )

    def likeness(self, patches: Patches) -> Floats:
        """How much each patch is like each other one."""
        one_way = self.scores(patches, self.templates(Gallery.of_each(patches)))
        return (one_way + one_way.T) / 2


def ladder(most: int) -> list[int]:
    """Numbers of components that are worth trying."""
    return [*(size for size in (1, 2, 5, 10, 20, 35, 50, 75, 100, 150, 200) if size < most), most]
