"""The `auto` method: the sum of two cosines over gradient channels.

The coarse one is taken after PCA and within-class covariance normalisation (WCCN), which damps the directions in which
one person's pictures differ. That is a shrunk LDA without its last projection, which would discard what sets a stranger
apart. The fine one is a plain correlation with each person's mean; nothing is learned there, so it holds in light that
the gallery never saw.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from haarvest.recognition import _gradients
from haarvest.recognition._algebra import dots, group_means, mirrored_pca, normalized, whitening, within_scatter
from haarvest.recognition._embedding import Embedding, Templates
from haarvest.recognition._gallery import Floats, Gallery, Patches, in_batches
from haarvest.recognition._gradients import COARSE_LENGTH, FINE_LENGTH, MIRROR
from haarvest.recognition._settings import Settings

_COMPONENTS = 300  # More keep finer differences, and cost time for each face.
_MAX_DECOMPOSED = 1500  # PCA sees this many faces at most, since its time grows with their cube.
_DAMPED_FROM = 0.0008  # A direction with a larger share of the variance within people is damped.
_FINE_WEIGHT = 0.8  # More weight forgives light, and less forgives pose.
_SHIFTS = ((0, 0), (2, 1), (-1, -2))  # More copies forgive worse alignment, and cost memory.


@dataclass(frozen=True, eq=False)
class Fusion(Embedding):
    coarse_mean: Floats
    axes: Floats
    wccn: Floats
    fine_mean: Floats

    has_long_tail = True
    stored_as: ClassVar = {"coarse_mean": "coarse_mean", "axes": "axes", "damping": "wccn", "fine_mean": "fine_mean"}

    @classmethod
    def extract(cls, patches: Patches, settings: Settings, as_probes: bool = False) -> Floats:
        """Return the fine features, then the coarse ones of each shifted copy."""
        split = _gradients.edges(patches)
        shaded = _gradients.with_shading(split, patches)
        coarse = [_gradients.coarse(shaded, *shift) for shift in _SHIFTS[: 1 if as_probes else None]]
        return np.hstack([_gradients.fine(split), *coarse])

    @classmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self:
        coarse, used = _coarse(gallery.faces), _used(gallery)
        sample = np.random.default_rng(0).permutation(len(coarse))[:_MAX_DECOMPOSED]
        mean, axes, _, signs = mirrored_pca(coarse[sample][used[sample]], MIRROR, _COMPONENTS)
        points = in_batches(lambda some: _project(axes, some - mean), coarse)[used]
        scatter = within_scatter(np.vstack([points, points * signs]), np.tile(gallery.person[used.nonzero()[0]], 2))
        wccn = whitening(np.eye(len(axes), dtype=np.float32) + scatter / (_DAMPED_FROM * scatter.trace() + 1e-9))
        return cls(settings, mean, axes, wccn, _fine(gallery.faces).mean(axis=0))

    def embed(self, faces: Floats) -> list[Floats]:
        return [self._whitened(_coarse(faces)[:, 0]), _FINE_WEIGHT * normalized(_fine(faces) - self.fine_mean)]

    def templates(self, gallery: Gallery) -> list[Templates]:
        used = np.tile(_used(gallery), 2)
        augmented = in_batches(
            lambda some: self._whitened(np.hstack([some, some.take(MIRROR, 2)])), _coarse(gallery.faces)
        )
        kind = 2 * gallery.person + gallery.is_extra_view
        means = normalized(group_means(_fine(gallery.faces), kind) - self.fine_mean)
        return [
            Templates.sorted(augmented[used], gallery.person[used.nonzero()[0]]),
            Templates(means, np.unique(kind) // 2),
        ]

    @property
    def size(self) -> int:
        return len(self.axes)

    def shapes(self) -> list[tuple[int, ...]]:
        return [(COARSE_LENGTH,), (self.size, COARSE_LENGTH), (self.size, self.size), (FINE_LENGTH,)]

    def first(self, size: int) -> Self:
        return replace(self, axes=self.axes[:size], wccn=self.wccn[:size, :size])

    def illustration(self, gallery: Gallery) -> tuple[str, str, list[list[Floats]]]:
        maps = np.vstack([self.coarse_mean, self.axes[:3]]).reshape(-1, *_gradients.COARSE_SHAPE)
        enlarged = maps.repeat(_gradients.COARSE_CELL, axis=2).repeat(_gradients.COARSE_CELL, axis=3)
        note = "The mean face, then the leading components, with a column for each direction of edge."
        return "Gradient eigenfaces", note, [list(row) for row in enlarged]

    def _whitened(self, rows: Floats) -> Floats:
        """Apply PCA and WCCN. What lies outside the axes counts in the length, so unfamiliar faces score low."""
        centred = rows - self.coarse_mean
        inside = _project(self.axes, centred)
        damped = _project(self.wccn.T, inside)
        outside = np.maximum(dots(centred, centred) - dots(inside, inside), 1e-9)
        vectors: Floats = damped / np.sqrt(dots(damped, damped) + outside)[..., None]
        return vectors


def _fine(faces: Floats) -> Floats:
    return faces[:, :FINE_LENGTH]


def _coarse(faces: Floats) -> Floats:
    """Return the coarse features in the shape (faces, shifts, length)."""
    return faces[:, FINE_LENGTH:].reshape(len(faces), -1, COARSE_LENGTH)


def _used(gallery: Gallery) -> NDArray[np.bool_]:
    """Say which shifts of each view count. An extra view is aligned, so it needs no shifted copies."""
    used: NDArray[np.bool_] = ~gallery.is_extra_view[:, None] | (np.arange(len(_SHIFTS)) == 0)
    return used


def _project(axes: Floats, rows: Floats) -> Floats:
    """Use one large product, where `@` would make a small one for each face."""
    return np.tensordot(rows, axes.T, 1)
