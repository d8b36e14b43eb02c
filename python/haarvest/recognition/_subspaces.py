"""Eigenfaces (Turk and Pentland, 1991) and Fisherfaces (Belhumeur, Hespanha and Kriegman, 1997).

Unlike the papers, both also keep shifted and mirrored copies of each gallery picture as templates, and Fisherfaces
shrink the scatter within people, which those copies are part of, towards a sphere.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from haarvest.recognition._algebra import dots, group_means, lda, mirrored_pca, normalized
from haarvest.recognition._augmentation import MIRROR, SHIFTS, augmented, flattened, shifted
from haarvest.recognition._embedding import Embedding, Templates, component_counts
from haarvest.recognition._gallery import HEIGHT, WIDTH, Floats, Gallery, in_batches
from haarvest.recognition._settings import Settings

_MAX_COMPONENTS = 300  # More keep finer differences, and cost time for each face.
_MAX_VALIDATED = 500  # More faces steady the cross-validation, and cost time.
_SHIFTED_EACH_WAY = 80  # More shifted faces steady LDA, and cost time.
_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Subspace(Embedding):
    mean: Floats
    axes: Floats
    std: Floats
    """This is the gallery's standard deviation along each axis."""

    title: ClassVar[str]
    stored_as: ClassVar = {"mean": "mean", "axes": "axes", "spread": "std"}

    def embed(self, faces: Floats) -> list[Floats]:
        return [self._for_dot_product(self._project(faces), is_probe=True)]

    def templates(self, gallery: Gallery) -> list[Templates]:
        points, person = flattened(
            in_batches(lambda some: self._project(augmented(some)), gallery.faces), gallery.person
        )
        if self.settings.match == "means":
            points, person = group_means(points, person), np.arange(gallery.people)
        return [Templates.sorted(self._for_dot_product(points, is_probe=False), person)]

    @property
    def size(self) -> int:
        return len(self.axes)

    def shapes(self) -> list[tuple[int, ...]]:
        return [(HEIGHT * WIDTH,), (self.size, HEIGHT * WIDTH), (self.size,)]

    def first(self, size: int) -> Self:
        return replace(self, axes=self.axes[:size], std=self.std[:size])

    def illustration(self, gallery: Gallery) -> tuple[str, str, list[list[Floats]]]:
        faces = [face.reshape(HEIGHT, WIDTH) for face in (self.mean, *self.axes[: 2 * _SHOWN - 1])]
        return self.title, "The mean face, then the leading components.", [faces[:_SHOWN], faces[_SHOWN:]]

    def _project(self, images: Floats) -> Floats:
        points = images.reshape(-1, len(self.mean)) @ self.axes.T - self._origin
        shaped: Floats = points.reshape(*images.shape[:-2], self.size)
        return shaped

    @cached_property
    def _origin(self) -> Floats:
        projected: Floats = self.axes @ self.mean
        return projected

    def _for_dot_product(self, points: Floats, is_probe: bool) -> Floats:
        """Return vectors whose dot product is the cosine, or minus half the mean squared distance."""
        if self.settings.distance == "cosine":
            return normalized(points)
        std = self.std[: points.shape[1]]
        points = points / (std * len(std) ** 0.5 if self.settings.distance == "mahalanobis" else np.hypot.reduce(std))
        ends = [-dots(points, points) / 2, np.ones(len(points), points.dtype)]
        return np.column_stack([points, *(ends if is_probe else ends[::-1])])

    @classmethod
    def _principal(cls, gallery: Gallery, settings: Settings) -> tuple[Self, Floats]:
        """Return the principal components of the views and their mirror images, and each one's sign when mirrored."""
        rows = gallery.faces.reshape(len(gallery.faces), -1)
        mean, axes, variances, signs = mirrored_pca(rows, MIRROR, settings.components or _MAX_COMPONENTS)
        return cls(settings, mean, axes, np.sqrt(variances)), signs


class Eigenfaces(Subspace):
    title = "Eigenfaces"

    @classmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self:
        gallery = gallery.main_views()
        embedding, _ = cls._principal(gallery, settings)
        return embedding if settings.components else embedding.first(embedding._validated_size(gallery))

    def _validated_size(self, gallery: Gallery) -> int:
        """Choose the number of components by leaving one picture out at a time.

        Of the sizes within two standard errors of the best, the largest wins, since later faces are harder.
        """
        points = self._project(gallery.faces)
        asked = np.arange(0, len(points), -(-len(points) // _MAX_VALIDATED))
        sizes, rates = np.array(component_counts(self.size)), []
        for size in sizes:
            scores = (
                self._for_dot_product(points[asked, :size], True) @ self._for_dot_product(points[:, :size], False).T
            )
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
        gallery = gallery.main_views()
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
        directions = lda(points, person, settings.shrinkage, max(1, gallery.people - 1))
        std = np.maximum((points @ directions.T).std(axis=0), 1e-6)
        return cls(settings, principal.mean + centre @ principal.axes, directions @ principal.axes, std)
