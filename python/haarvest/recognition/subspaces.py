"""Eigenfaces (Turk and Pentland, 1991) and Fisherfaces (Belhumeur, Hespanha and Kriegman, 1997).

Unlike the papers, both also keep shifted and mirrored copies of each gallery picture as templates, and Fisherfaces
shrink the scatter within people, which those copies are part of, towards a sphere.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from haarvest.recognition.algebra import discriminants, group_means, mirrored_principal_axes, unit
from haarvest.recognition.copies import MIRROR, SHIFTS, copies, flattened, shifted
from haarvest.recognition.gallery import HEIGHT, WIDTH, Floats, Gallery, in_batches
from haarvest.recognition.settings import Settings
from haarvest.recognition.space import Space, Templates, ladder

_MOST_COMPONENTS = 300
_MOST_VALIDATED = 500
_SHIFTED_EACH_WAY = 80
_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Subspace(Space):
    mean: Floats
    axes: Floats
    spread: Floats
    """The gallery's standard deviation along each axis."""

    title: ClassVar[str]

    def embed(self, faces: Floats) -> list[Floats]:
        return [self._comparable(self._project(faces), is_probe=True)]

    def templates(self, gallery: Gallery) -> list[Templates]:
        points, person = flattened(in_batches(lambda some: self._project(copies(some)), gallery.faces), gallery.person)
        if self.settings.match == "means":
            points, person = group_means(points, person), np.arange(gallery.people)
        return [Templates.sorted(self._comparable(points, is_probe=False), person)]

    @property
    def size(self) -> int:
        return len(self.axes)

    def shapes(self) -> list[tuple[int, ...]]:
        return [(HEIGHT * WIDTH,), (self.size, HEIGHT * WIDTH), (self.size,)]

    def first(self, size: int) -> Self:
        return replace(self, axes=self.axes[:size], spread=self.spread[:size])

    def illustration(self, gallery: Gallery) -> tuple[str, str, list[list[Floats]]]:
        faces = [face.reshape(HEIGHT, WIDTH) for face in (self.mean, *self.axes[: 2 * _SHOWN - 1])]
        return self.title, "The mean face, then the leading components.", [faces[:_SHOWN], faces[_SHOWN:]]

    def _project(self, images: Floats) -> Floats:
        points = images.reshape(-1, len(self.mean)) @ self.axes.T - self._origin
        return points.reshape(*images.shape[:-2], self.size)

    @cached_property
    def _origin(self) -> Floats:
        return self.axes @ self.mean

    def _comparable(self, points: Floats, is_probe: bool) -> Floats:
        """Vectors whose dot product is the cosine, or minus half the mean squared distance."""
        if self.settings.distance == "cosine":
            return unit(points)
        spread = self.spread[: points.shape[1]]
        points = points / (
            spread * len(spread) ** 0.5 if self.settings.distance == "mahalanobis" else np.hypot.reduce(spread)
        )
        ends = [-np.vecdot(points, points) / 2, np.ones(len(points), points.dtype)]
        return np.column_stack([points, *(ends if is_probe else ends[::-1])])

    @classmethod
    def _principal(cls, gallery: Gallery, settings: Settings) -> tuple[Self, Floats]:
        """The principal components of the views and their mirror images, and the sign that mirroring gives each."""
        rows = gallery.faces.reshape(len(gallery.faces), -1)
        mean, axes, variances, signs = mirrored_principal_axes(rows, MIRROR, settings.components or _MOST_COMPONENTS)
        return cls(settings, mean, axes, np.sqrt(variances)), signs


class Eigenfaces(Subspace):
    title = "Eigenfaces"

    @classmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self:
        gallery = gallery.firsts()
        space, _ = cls._principal(gallery, settings)
        return space if settings.components else space.first(space._validated_size(gallery))

    def _validated_size(self, gallery: Gallery) -> int:
        """Leaves one picture out at a time. Of the sizes within two standard errors of the best, the largest wins,
        since a gallery is easier than the faces to come."""
        points = self._project(gallery.faces)
        asked = np.arange(0, len(points), -(-len(points) // _MOST_VALIDATED))
        sizes, rates = np.array(ladder(self.size)), []
        for size in sizes:
            scores = self._comparable(points[asked, :size], True) @ self._comparable(points[:, :size], False).T
            scores[np.arange(len(asked)), asked] = -np.inf
            rates.append(np.mean(gallery.person[scores.argmax(axis=1)] == gallery.person[asked]))
        best = max(rates)
        error = np.sqrt(max(best * (1 - best), 0.01) / len(asked))
        return int(sizes[np.array(rates) >= best - 2 * error][-1])


class Fisherfaces(Subspace):
    title = "Fisherfaces"
    needs_fine_detail = False

    @classmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self:
        gallery = gallery.firsts()
        principal, signs = cls._principal(gallery, settings)
        # Projecting is most of the work, and a few faces show what a shift does, so in a large gallery they take turns.
        turns = min(len(SHIFTS) // 2, 1 + len(gallery.faces) // _SHIFTED_EACH_WAY)
        takers = [slice(place // 2 % turns, None, turns) for place in range(len(SHIFTS))]
        moved = np.concatenate([every[own] for every, own in zip(shifted(gallery.faces), takers, strict=True)])
        still = principal._project(gallery.faces)
        points = np.vstack([still, still * signs, principal._project(moved)])
        person = np.concatenate([gallery.person, gallery.person, *(gallery.person[own] for own in takers)])
        centre = points.mean(axis=0)
        points -= centre
        directions = discriminants(points, person, settings.shrinkage, max(1, gallery.people - 1))
        spread = np.maximum((points @ directions.T).std(axis=0), 1e-6)
        return cls(settings, principal.mean + centre @ principal.axes, directions @ principal.axes, spread)
