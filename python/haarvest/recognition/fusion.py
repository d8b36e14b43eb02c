"""The `auto` method: the sum of two cosines over gradient channels.

The coarse one is taken after PCA and after damping the directions in which one person's pictures differ. That is a
shrunk LDA without its last projection, which would discard what sets a stranger apart. The fine one is a plain
correlation with each person's mean; nothing is learned there, so it holds in light that the gallery never saw.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from haarvest.recognition import gradients
from haarvest.recognition.algebra import inverse_root, principal_axes, unit, within_scatter
from haarvest.recognition.copies import STILL
from haarvest.recognition.gallery import Floats, Gallery, Indexes, Patches, batches
from haarvest.recognition.settings import Settings
from haarvest.recognition.space import Space, Templates

_COMPONENTS = 300
_MOST_DECOMPOSED = 8000
_DAMPED_FROM = 0.003  # Of all the variance within people: a direction with more than this is damped.
_FINE_WEIGHT = 0.8
_ALIGNED_MOVES = (STILL, (0, 0, True))
_MOVES = (*_ALIGNED_MOVES, (2, 1, False), (-2, -1, False), (1, -2, True), (-1, 2, True))


@dataclass(frozen=True, eq=False)
class Fusion(Space):
    coarse_mean: Floats
    axes: Floats
    damping: Floats
    fine_mean: Floats

    @classmethod
    def learn(cls, gallery: Gallery, settings: Settings) -> Self:
        rows, person, fine_total = [], [], np.float32(0)
        for some in batches(np.arange(len(gallery.patches))):
            split = gradients.edges(gallery.patches[some])
            copies, view = _coarse_copies(split, gallery, some)
            rows.append(copies)
            person.append(gallery.person[some[view]])
            fine_total = fine_total + gradients.fine(split).sum(axis=0)
        centred = np.concatenate(rows)
        del rows
        mean = centred.mean(axis=0)
        centred -= mean
        sample = np.random.default_rng(0).permutation(len(centred))[:_MOST_DECOMPOSED]
        axes, _ = principal_axes(centred[sample], _COMPONENTS)
        scatter = within_scatter(centred @ axes.T, np.concatenate(person))
        damping = inverse_root(np.eye(len(axes), dtype=np.float32) + scatter / (_DAMPED_FROM * scatter.trace() + 1e-9))
        return cls(settings, mean, axes, damping, np.asarray(fine_total / len(gallery.patches)))

    def embed(self, patches: Patches) -> list[Floats]:
        split = gradients.edges(patches)
        coarse = gradients.coarse(gradients.with_shading(split, patches))
        return [self._damped(coarse), _FINE_WEIGHT * unit(gradients.fine(split) - self.fine_mean)]

    def templates(self, gallery: Gallery) -> list[Templates]:
        vectors, person = [], []
        kinds, kind = np.unique(2 * gallery.person + gallery.is_second, return_inverse=True)
        totals = np.zeros((len(kinds), len(self.fine_mean)), np.float32)
        for some in batches(np.arange(len(gallery.patches))):
            split = gradients.edges(gallery.patches[some])
            copies, view = _coarse_copies(split, gallery, some)
            vectors.append(self._damped(copies))
            person.append(gallery.person[some[view]])
            for own, row in zip(kind[some], gradients.fine(split) - self.fine_mean, strict=True):
                totals[own] += row
        return [Templates.sorted(np.concatenate(vectors), np.concatenate(person)), Templates(unit(totals), kinds // 2)]

    @property
    def size(self) -> int:
        return len(self.axes)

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
        inside = centred @ self.axes.T
        damped = inside @ self.damping
        outside = np.maximum(np.vecdot(centred, centred) - np.vecdot(inside, inside), 1e-9)
        vectors: Floats = damped / np.sqrt(np.vecdot(damped, damped) + outside)[:, None]
        return vectors


def _coarse_copies(split: Floats, gallery: Gallery, some: Indexes) -> tuple[Floats, Indexes]:
    """Each copy's description, and the view that it came from."""
    split, is_second = gradients.with_shading(split, gallery.patches[some]), gallery.is_second[some]
    views = [np.flatnonzero(~is_second | (move in _ALIGNED_MOVES)) for move in _MOVES]
    firsts = split[~is_second]
    copies = [gradients.coarse(split if move in _ALIGNED_MOVES else firsts, move) for move in _MOVES]
    return np.concatenate(copies), np.concatenate(views)
