"""The `auto` method: the sum of two cosines over gradient channels.

The coarse one is taken after PCA and after damping the directions in which one person's pictures differ. That is a
shrunk LDA without its last projection, which would discard what sets a stranger apart. The fine one is a plain
correlation with each person's mean; nothing is learned there, so it holds in light that the gallery never saw.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from haarvest.recognition import gradients
from haarvest.recognition.algebra import group_means, mirrored_principal_axes, unit, whitening, within_scatter
from haarvest.recognition.gallery import Floats, Gallery, Patches, in_batches
from haarvest.recognition.gradients import COARSE_LENGTH, FINE_LENGTH, MIRROR
from haarvest.recognition.settings import Settings
from haarvest.recognition.space import Space, Templates

_COMPONENTS = 300
_MOST_DECOMPOSED = 1500
_DAMPED_FROM = 0.0008  # Of all the variance within people: a direction with more than this is damped.
_FINE_WEIGHT = 0.8
_SHIFTS = ((0, 0), (2, 1), (-1, -2))


@dataclass(frozen=True, eq=False)
class Fusion(Space):
    coarse_mean: Floats
    axes: Floats
    damping: Floats
    fine_mean: Floats

    has_long_tail = True

    @classmethod
    def describe(cls, patches: Patches, settings: Settings, as_probes: bool = False) -> Floats:
        """The fine description, then the coarse one of each shifted copy."""
        split = gradients.edges(patches)
        shaded = gradients.with_shading(split, patches)
        coarse = [gradients.coarse(shaded, *shift) for shift in _SHIFTS[: 1 if as_probes else None]]
        return np.hstack([gradients.fine(split), *coarse])

    @classmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self:
        coarse, used = _coarse(gallery.faces), _used(gallery)
        sample = np.random.default_rng(0).permutation(len(coarse))[:_MOST_DECOMPOSED]
        mean, axes, _, signs = mirrored_principal_axes(coarse[sample][used[sample]], MIRROR, _COMPONENTS)
        points = in_batches(lambda some: _along(axes, some - mean), coarse)[used]
        scatter = within_scatter(np.vstack([points, points * signs]), np.tile(gallery.person[used.nonzero()[0]], 2))
        damping = whitening(np.eye(len(axes), dtype=np.float32) + scatter / (_DAMPED_FROM * scatter.trace() + 1e-9))
        return cls(settings, mean, axes, damping, _fine(gallery.faces).mean(axis=0))

    def embed(self, faces: Floats) -> list[Floats]:
        return [self._damped(_coarse(faces)[:, 0]), _FINE_WEIGHT * unit(_fine(faces) - self.fine_mean)]

    def templates(self, gallery: Gallery) -> list[Templates]:
        used = np.tile(_used(gallery), 2)
        copies = in_batches(lambda some: self._damped(np.hstack([some, some.take(MIRROR, 2)])), _coarse(gallery.faces))
        kind = 2 * gallery.person + gallery.is_second
        means = unit(group_means(_fine(gallery.faces), kind) - self.fine_mean)
        return [
            Templates.sorted(copies[used], gallery.person[used.nonzero()[0]]),
            Templates(means, np.unique(kind) // 2),
        ]

    @property
    def size(self) -> int:
        return len(self.axes)

    def shapes(self) -> list[tuple[int, ...]]:
        return [(COARSE_LENGTH,), (self.size, COARSE_LENGTH), (self.size, self.size), (FINE_LENGTH,)]

    def first(self, size: int) -> Self:
        return replace(self, axes=self.axes[:size], damping=self.damping[:size, :size])

    def illustration(self, gallery: Gallery) -> tuple[str, str, list[list[Floats]]]:
        maps = np.vstack([self.coarse_mean, self.axes[:3]]).reshape(-1, *gradients.COARSE_SHAPE)
        enlarged = maps.repeat(gradients.COARSE_CELL, axis=2).repeat(gradients.COARSE_CELL, axis=3)
        note = "The mean face, then the leading components, with a column for each direction of edge."
        return "Gradient eigenfaces", note, [list(row) for row in enlarged]

    def _damped(self, rows: Floats) -> Floats:
        """What lies outside the axes counts in the length, so that an unfamiliar face is far from everyone."""
        centred = rows - self.coarse_mean
        inside = _along(self.axes, centred)
        damped = _along(self.damping.T, inside)
        outside = np.maximum(np.vecdot(centred, centred) - np.vecdot(inside, inside), 1e-9)
        vectors: Floats = damped / np.sqrt(np.vecdot(damped, damped) + outside)[..., None]
        return vectors


def _fine(faces: Floats) -> Floats:
    return faces[:, :FINE_LENGTH]


def _coarse(faces: Floats) -> Floats:
    """Shape (faces, shifts, length)."""
    return faces[:, FINE_LENGTH:].reshape(len(faces), -1, COARSE_LENGTH)


def _used(gallery: Gallery) -> NDArray[np.bool_]:
    """Which shifts of each view count. A picture's second view is aligned, so it needs no shifted copies."""
    used: NDArray[np.bool_] = ~gallery.is_second[:, None] | (np.arange(len(_SHIFTS)) == 0)
    return used


def _along(axes: Floats, rows: Floats) -> Floats:
    """One large product, where `@` would make a small one for each face."""
    return np.tensordot(rows, axes.T, 1)
