"""Deciding whether two faces are one person's, without the many people that a method would need to learn that.

The inner face's gradients are made symmetric, which cancels much of a turn or a side light, and are whitened by
statistics of FairFace, which takes away what all faces share. Two faces are compared by cosine. Strangers still score
higher the more alike their pictures' conditions are, so the threshold follows two things: what the gallery's own
pictures score, and how far the two faces share a light that the gallery lacks.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection import container, landmarks
from haarvest.recognition import _gradients
from haarvest.recognition._algebra import normalized
from haarvest.recognition._alignment import Alignment
from haarvest.recognition._gallery import HEIGHT, WIDTH, Floats, Indexes, Patches, batches
from haarvest.recognition._lighting import blurred, gaussian
from haarvest.recognition._open_set import Threshold

WHITENING_PATH = landmarks.MODEL_PATH.with_name("face_whitening.hv")
INNER_FACE = Alignment(landmarks.MEAN_SHAPE * 29 + complex(WIDTH / 2, 19))
"""Without its outer cells it runs from brows to lower lip. A wider one would reach past the edge of tight crops."""

_CELLS = (_gradients.COARSE_SHAPE[1] - 2, _gradients.COARSE_SHAPE[2] // 2 - 1)  # These cover half the inner face.
_SHIFTS = (-0.7, 0, 0.7)  # Light moves landmarks up or down by about this many pixels. More helps strangers too.
_LOCAL_REACH = 0.6  # Each region, this many cells wide, counts alike, so that one shared shadow cannot decide.
_MIN_CONTRAST = 1  # Below this deviation in grey levels, the features would show only rounding errors.
_MIN_FACENESS = 0.25  # Noise stays below this. A higher one refuses more faces in the dark.
_DARK = 8  # Adding this many grey levels before the logarithm calms the noise in shadows.
_CONTRAST_WEIGHT = 0.2  # More weight notices another camera sooner, but takes a pale or dark face for another light.

# The threshold is interpolated from two signs of how alike strangers are: the root mean square of their scores in the
# gallery, and the median score of people's own pictures. Raising any threshold passes fewer strangers and true pairs.
_FROM_STRANGERS = (0.09, 0.14), (0.225, 0.43)
_FROM_OWN = (0.4, 0.65), (0.225, 0.4)
_IN_UNFAMILIAR_LIGHT = 0.53
_FAMILIAR, _UNFAMILIAR = 0.08, 0.23  # The threshold rises between these two distances from the gallery's light.
_OWN_SHADING = 0.008  # One person's features put this much variance into what passes for the gallery's light.
_HALF_TRUSTED = 3  # With this many people besides the first, the strangers' scores count as much as the own ones.
_SPREAD = 0.03  # Strangers become e times rarer with each such step up.
_MAX_CHANCES = 100  # Further pictures mostly repeat earlier ones, so they do not raise the threshold.


class FaceVectors(NamedTuple):
    """What the verifier sees of some faces, with one row for each."""

    identity: Floats
    """Each face has a unit vector for each shift."""
    light: Floats
    is_face: NDArray[np.bool_]

    @classmethod
    def of(cls, patches: Patches, alignment: Alignment) -> Self:
        """Describe patches that have a gallery's alignment."""
        parts = []
        for some in batches(patches):
            inner = _inner_faces(some, alignment)
            features = symmetric_gradients(inner)
            is_face = (_faceness(features[:, 1]) > _MIN_FACENESS) & (inner.std(axis=(1, 2)) > _MIN_CONTRAST)
            parts.append((_whitened(features), _light(inner), is_face))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def scores(self, others: FaceVectors) -> Floats:
        """Return the cosine of each face (rows) with each of the others, at the best of the opposite shifts."""
        best: Floats = np.max([self.identity[:, i] @ others.identity[:, ~i].T for i in range(len(_SHIFTS))], axis=0)
        return best


@dataclass(frozen=True, eq=False)
class Verifier:
    """The threshold that suits a gallery's conditions, and the mean light that it was measured in."""

    threshold: float
    light: Floats
    people: int

    @classmethod
    def calibrated(cls, faces: FaceVectors, person: Indexes) -> Self:
        """Set the threshold from the scores between some of a gallery's faces."""
        scores, is_same = faces.scores(faces), person[:, None] == person
        is_pair = np.triu(faces.is_face[:, None] & faces.is_face, 1)
        own, strangers = scores[is_pair & is_same], scores[is_pair & ~is_same]
        # With no two pictures of anyone, the highest guess holds.
        threshold, people = np.interp(np.median(own) if len(own) else 1, *_FROM_OWN), len(set(person))
        if len(strangers):
            measured = np.interp(np.sqrt(np.mean(strangers**2)), *_FROM_STRANGERS)
            threshold += (measured - threshold) * (people - 1) / (people - 1 + _HALF_TRUSTED)
        return cls(float(threshold), faces.light.mean(axis=0), people)

    def confidences(self, probes: FaceVectors, known: FaceVectors, chances: int = 1) -> Floats:
        """Return the confidence that each probe (rows) shows the person of each known face (columns).

        `chances` is the number of faces of which a stranger need only match one.
        """
        shared = (probes.light - self.light) @ (known.light - self.light).T - _OWN_SHADING / self.people
        threshold = np.interp(np.sqrt(shared.clip(0)), (_FAMILIAR, _UNFAMILIAR), (self.threshold, _IN_UNFAMILIAR_LIGHT))
        margins = probes.scores(known) - threshold
        confidences = Threshold(_SPREAD * math.log(min(chances, _MAX_CHANCES)), _SPREAD).confidence(margins)
        return np.where(probes.is_face[:, None] & known.is_face, confidences, 0)


def _inner_faces(patches: Patches, alignment: Alignment) -> Patches:
    """Cut out the inner faces. The landmarks give no size, since light from below makes them overshoot it."""
    images, usual = [_core.Pyramid(patch, False) for patch in patches], alignment.mean_shape(HEIGHT, WIDTH)
    shapes = landmarks.refine(images, usual.repeat(len(images), axis=0), landmarks.ALIGNING)
    centres, sizes = shapes.mean(axis=1, keepdims=True), abs(landmarks.Similarity.between(usual[0], shapes).scale)
    return INNER_FACE.aligned(images, centres + (shapes - centres) / sizes)


def symmetric_gradients(inner: Patches) -> Floats:
    """Add the two halves of each inner face's coarse gradients. The result has the shape (faces, shifts, length)."""
    edges = _gradients.edges(inner)
    coarse = np.stack([_gradients.coarse(edges, down=shift) for shift in _SHIFTS], axis=1)
    mirrored = coarse.take(_gradients.MIRROR, axis=-1)
    cells = (coarse + mirrored).reshape(-1, *_gradients.COARSE_SHAPE)[:, :, 1:-1, 1 : 1 + _CELLS[1]]
    return normalized((cells - cells.mean(axis=1, keepdims=True)).reshape(len(inner), len(_SHIFTS), -1))


def _faceness(features: Floats) -> Floats:
    """Correlate with where the mean face has each direction of edge. Plain stripes match only how much it has."""
    mean = _whitening()[0].reshape(_gradients.ORIENTATIONS, -1)
    likeness: Floats = features @ normalized((mean - mean.mean(axis=1, keepdims=True)).ravel())
    return likeness


def _whitened(features: Floats) -> Floats:
    mean, axes, shrinkage = _whitening()
    centred = features.reshape(-1, len(mean)) - mean
    cells = (centred - (centred @ axes.T * shrinkage) @ axes).reshape(len(centred), -1, *_CELLS)
    energy = gaussian(_CELLS[0], _LOCAL_REACH) @ (cells**2).sum(axis=1) @ gaussian(_CELLS[1], _LOCAL_REACH).T
    return normalized((cells / np.sqrt(energy[:, None] + 1e-12)).reshape(features.shape))


def _light(inner: Patches) -> Floats:
    """Return each face's symmetric shading at the scale of eye sockets and cheeks, and the log of its contrast."""
    levels, border = np.log(inner + np.float32(_DARK)), _gradients.COARSE_CELL
    shading = blurred(levels, 1.5) - blurred(levels, 8)
    cells = (shading + shading[..., ::-1])[:, 6:-border:border, 6 : WIDTH // 2 : border].reshape(len(inner), -1) / 2
    contrast = (levels - blurred(levels, 1.5))[:, border:-border, border:-border].std(axis=(1, 2))
    return np.column_stack([cells / math.sqrt(cells.shape[1]), _CONTRAST_WEIGHT * np.log(contrast + 1e-3)])


@cache
def _whitening() -> tuple[Floats, ...]:
    """Load the mean face, the principal axes, and the share that whitening takes away along each axis."""
    _, arrays = container.unpack(WHITENING_PATH.read_bytes(), "the face whitening")
    return tuple(arrays[key].astype(np.float32) for key in ("mean", "axes", "shrinkage"))
