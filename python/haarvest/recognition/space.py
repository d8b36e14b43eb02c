"""What every method offers: vectors for faces, such that a larger dot product means more alike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from haarvest.recognition.gallery import Floats, Gallery, Indexes, Patches, in_batches
from haarvest.recognition.lighting import CORRECTIONS
from haarvest.recognition.settings import Settings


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
    """What a method learned from a gallery. A subclass's fields are arrays, which is how it is stored.

    It works on faces as `describe` gives them. Nothing in those is learned, so many fits can share them.
    """

    settings: Settings

    unit_name: ClassVar[str] = "components"
    """What `size` counts."""
    needs_fine_detail: ClassVar[bool] = True
    has_long_tail: ClassVar[bool] = False
    """Whether strangers score far below the highest possible score, which would cut their scores' tail short."""

    @classmethod
    def describe(cls, patches: Patches, settings: Settings, as_probes: bool = False) -> Floats:
        """Probes may be described with less, since they are never learned from or copied."""
        return CORRECTIONS[settings.lighting](patches)

    @classmethod
    def described(cls, gallery: Gallery, settings: Settings) -> Gallery:
        return replace(gallery, faces=in_batches(lambda some: cls.describe(some, settings), gallery.faces))

    @classmethod
    @abstractmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self: ...

    @abstractmethod
    def embed(self, faces: Floats) -> list[Floats]:
        """The probes' vectors, for each part of the score."""

    @abstractmethod
    def templates(self, gallery: Gallery) -> list[Templates]:
        """The gallery's vectors, for each part of the score."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def shapes(self) -> list[tuple[int, ...]]:
        """The shape that each array must have."""

    @abstractmethod
    def first(self, size: int) -> Self:
        """The space of the leading components alone."""

    @abstractmethod
    def illustration(self, gallery: Gallery) -> tuple[str, str, list[list[Floats]]]:
        """A title, a note, and rows of pictures that show what was learned from these patches."""

    def scores(self, faces: Floats, templates: list[Templates]) -> Floats:
        """How much each face (rows) is like each person (columns)."""
        first, *others = (part.best(probes) for part, probes in zip(templates, self.embed(faces), strict=True))
        return sum(others, first)

    def patch_scores(self, patches: Patches, templates: list[Templates]) -> Floats:
        return in_batches(lambda some: self.scores(self.describe(some, self.settings, True), templates), patches)

    def likeness(self, faces: Floats) -> Floats:
        """How much each face is like each other one."""
        one_way = self.scores(faces, self.templates(Gallery.of_each(faces)))
        return (one_way + one_way.T) / 2


def ladder(most: int) -> list[int]:
    """Numbers of components that are worth trying."""
    return [*(size for size in (1, 2, 5, 10, 20, 35, 50, 75, 100, 150, 200) if size < most), most]
