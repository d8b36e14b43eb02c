"""Eigenfaces (Turk and Pentland, 1991) and Fisherfaces (Belhumeur, Hespanha and Kriegman, 1997).

Unlike the papers, both also keep shifted and mirrored copies of each gallery picture as templates, and Fisherfaces
shrink the scatter within people, which those copies are part of, towards a sphere.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from haarvest.recognition.algebra import discriminants, group_means, principal_axes, unit
from haarvest.recognition.copies import described_copies
from haarvest.recognition.gallery import HEIGHT, WIDTH, Floats, Gallery, Patches, batches
from haarvest.recognition.lighting import CORRECTIONS
from haarvest.recognition.settings import Settings
from haarvest.recognition.space import Space, Templates, ladder

_MOST_COMPONENTS = 300
_MOST_VALIDATED = 500
_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Subspace(Space):
    mean: Floats
    axes: Floats
    spread: Floats
    """The gallery's standard deviation along each axis."""

    title: ClassVar[str]

    def embed(self, patches: Patches) -> list[Floats]:
        return [self._comparable(self._project(CORRECTIONS[self.settings.lighting](patches)), is_probe=True)]

    def templates(self, gallery: Gallery) -> list[Templates]:
        points, view = described_copies(gallery, self.settings.lighting, self._project)
        person = gallery.person[view]
        if self.settings.match == "means":
            points, person = group_means(points, person), np.arange(gallery.people)
        return [Templates.sorted(self._comparable(points, is_probe=False), person)]

    @property
    def size(self) -> int:
        return len(self.axes)

    def first(self, size: int) -> Self:
        return replace(self, axes=self.axes[:size], spread=self.spread[:size])

    def illustration(self, gallery: Gallery) -> tuple[str, str, list[list[Floats]]]:
        faces = [face.reshape(HEIGHT, WIDTH) for face in (self.mean, *self.axes[: 2 * _SHOWN - 1])]
        return self.title, "The mean face, then the leading components.", [faces[:_SHOWN], faces[_SHOWN:]]

    def _project(self, images: Floats) -> Floats:
        return (images.reshape(len(images), -1) - self.mean) @ self.axes.T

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
        """The principal components of the views and their mirror images, and each view's coordinates."""
        rows = np.concatenate([CORRECTIONS[settings.lighting](some) for some in batches(gallery.patches)])
        rows = np.concatenate([rows, rows[:, :, ::-1]]).reshape(2 * len(rows), -1)
        mean = rows.mean(axis=0)
        rows -= mean
        axes, variances = principal_axes(rows, settings.components or _MOST_COMPONENTS)
        return cls(settings, mean, axes, np.sqrt(variances)), rows[: len(gallery.patches)] @ axes.T


class Eigenfaces(Subspace):
    title = "Eigenfaces"

    @classmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self:
        gallery = gallery.firsts()
        space, points = cls._principal(gallery, settings)
        return space if settings.components else space.first(space._validated_size(gallery, points))

    def _validated_size(self, gallery: Gallery, points: Floats) -> int:
        """Leaves one picture out at a time. Of the sizes within two standard errors of the best, the largest wins,
        since a gallery is easier than the faces to come."""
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

    @classmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self:
        gallery = gallery.firsts()
        principal, _ = cls._principal(gallery, settings)
        points, view = described_copies(gallery, settings.lighting, principal._project)
        centre = points.mean(axis=0)
        points -= centre
        directions = discriminants(points, gallery.person[view], settings.shrinkage, max(1, gallery.people - 1))
        spread = np.maximum((points @ directions.T).std(axis=0), 1e-6)
        return cls(settings, principal.mean + centre @ principal.axes, directions @ principal.axes, spread)
