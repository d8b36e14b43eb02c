"""What every method offers: vectors for faces, such that a larger dot product means more alike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from haarvest.recognition._gallery import Floats, Gallery, Indexes, Patches, in_batches
from haarvest.recognition._lighting import CORRECTIONS
from haarvest.recognition._settings import Settings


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
        """Return the largest dot product for each probe and person."""
        best: Floats = np.maximum.reduceat(probes @ self.vectors.T, self._starts, axis=1)
        return best

    def replacing(self, person: int, vectors: Floats) -> Self:
        start, end = np.searchsorted(self.person, (person, person + 1))
        owners = np.concatenate([self.person[:start], np.full(len(vectors), person), self.person[end:]])
        return type(self)(np.concatenate([self.vectors[:start], vectors, self.vectors[end:]]), owners)

    @cached_property
    def _starts(self) -> Indexes:
        return np.flatnonzero(np.diff(self.person, prepend=-1))


@dataclass(frozen=True, eq=False)
class Embedding(ABC):
    """What a method learned from a gallery.

    It works on faces as `extract` gives them. Nothing in those is learned, so many fits can share them.
    """

    settings: Settings

    stored_as: ClassVar[dict[str, str]]
    """This maps each array's key in the gallery file to its field, in the order of `shapes`."""
    unit_name: ClassVar[str] = "components"
    """This is what `size` counts."""
    needs_fine_detail: ClassVar[bool] = True
    has_long_tail: ClassVar[bool] = False
    """If so, strangers score far below the highest possible score, which would cut their scores' tail short."""

    @classmethod
    def extract(cls, patches: Patches, settings: Settings, as_probes: bool = False) -> Floats:
        """Return the patches' features. Probes may need fewer, since they are never learned from or copied."""
        return CORRECTIONS[settings.lighting](patches)

    @classmethod
    def extract_gallery(cls, gallery: Gallery, settings: Settings) -> Gallery:
        return replace(gallery, faces=in_batches(lambda some: cls.extract(some, settings), gallery.faces))

    @classmethod
    @abstractmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self: ...

    @abstractmethod
    def embed(self, faces: Floats) -> list[Floats]:
        """Return the probes' vectors, for each part of the score."""

    @abstractmethod
    def templates(self, gallery: Gallery) -> list[Templates]:
        """Return the gallery's vectors, for each part of the score."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def shapes(self) -> list[tuple[int, ...]]:
        """Return the shape that each array must have."""

    @abstractmethod
    def first(self, size: int) -> Self:
        """Keep only the leading components."""

    @abstractmethod
    def illustration(self, gallery: Gallery) -> tuple[str, str, list[list[Floats]]]:
        """Return a title, a note, and rows of pictures that show what was learned from these patches."""

    def scores(self, faces: Floats, templates: list[Templates]) -> Floats:
        """Say how much each face (rows) is like each person (columns)."""
        first, *others = (part.best(probes) for part, probes in zip(templates, self.embed(faces), strict=True))
        return sum(others, first)

    def patch_scores(self, patches: Patches, templates: list[Templates]) -> Floats:
        return in_batches(lambda some: self.scores(self.extract(some, self.settings, True), templates), patches)


def component_counts(most: int) -> list[int]:
    """Return the numbers of components that are worth trying."""
    return [*(size for size in (1, 2, 5, 10, 20, 35, 50, 75, 100, 150, 200) if size < most), most]
