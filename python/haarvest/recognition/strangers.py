"""How alike two faces must be before they count as the same person."""

import math
from typing import NamedTuple

import numpy as np

from haarvest import _core
from haarvest.models.landmarks import MEAN_SHAPE, refine
from haarvest.recognition import gradients
from haarvest.recognition.algebra import unit
from haarvest.recognition.framing import Framing
from haarvest.recognition.gallery import HEIGHT, WIDTH, Floats, Gallery, Patches, batches
from haarvest.recognition.space import Space

STRANGERS_NAMED = 0.01
ENOUGH_PEOPLE = 10
"""From here on, a gallery's own people can play the strangers."""

_FOLDS, _ENOUGH_STRANGERS, _MOST_PAIRED = 5, 400, 200
_TAIL = 0.2

_INNER_FACE = Framing(MEAN_SHAPE * 26 + complex(WIDTH / 2, 21))
# Bars for the correlation of inner faces. Strangers come nearest in an even studio light, where one person's
# pictures also agree best, so the bar follows that agreement between these limits.
_LOWEST_BAR, _USUAL_BAR, _HIGHEST_BAR = 0.70, 0.78, 0.84
_OWN_DISTANCES = 1.8
_PLAIN_SPREAD = 0.025


class Bar(NamedTuple):
    """The score that only one stranger in a hundred reaches."""

    score: float
    spread: float
    """Strangers become e times rarer with each such step up."""

    @classmethod
    def above(cls, strangers: Floats) -> "Bar":
        """From an exponential tail, which needs far fewer scores than their own 99th percentile would."""
        start = float(np.quantile(strangers, 1 - _TAIL))
        spread = max(float(np.mean(strangers[strangers >= start])) - start, 1e-4)
        return cls(start + spread * math.log(_TAIL / STRANGERS_NAMED), spread)

    def confidence(self, scores: Floats) -> Floats:
        """It is 0.5 at the bar."""
        confidences: Floats = 0.5 + 0.5 * np.tanh((np.asarray(scores, np.float64) - self.score) / (4 * self.spread))
        return confidences


class Bars(NamedTuple):
    identify: Bar
    verify: Bar


def from_left_out_people(gallery: Gallery, space: Space) -> Bars:
    """Learns anew without some of the people, and sees what they score as strangers."""
    fold = np.random.default_rng(0).permutation(gallery.people)[gallery.person] % _FOLDS
    best: list[Floats] = []
    pairs = []
    for number in range(_FOLDS):
        known, unknown = gallery.where(fold != number), gallery.where(fold == number).firsts()
        smaller = space.learn(known, space.settings)
        best.append(smaller.scores(unknown.patches, smaller.templates(known)).max(axis=1))
        some = np.random.default_rng(0).permutation(len(unknown.person))[:_MOST_PAIRED]
        pairs.append(smaller.likeness(unknown.patches[some])[unknown.person[some, None] < unknown.person[some]])
        if sum(map(len, best)) >= _ENOUGH_STRANGERS and unknown.people >= ENOUGH_PEOPLE:
            break
    return Bars(Bar.above(np.concatenate(best)), Bar.above(np.concatenate(pairs)))


def inner_faces(patches: Patches, framing: Framing) -> Floats:
    """Unit vectors whose dot product means the same in any gallery, since nothing in them is learned from one."""
    vectors = []
    for some in batches(patches):
        pictures = [_core.Pyramid(patch, False) for patch in some]
        shapes = refine(pictures, framing.usual_shape(HEIGHT, WIDTH).repeat(len(some), axis=0))
        vectors.append(gradients.coarse(gradients.channels(_INNER_FACE.aligned(pictures, shapes))))
    rows = np.concatenate(vectors)
    return unit(rows - rows.mean(axis=1, keepdims=True))


def for_few_people(faces: Floats, gallery: Gallery) -> Bars:
    """Bars for `inner_faces`, where there are too few people to play the strangers."""
    others = (gallery.person[:, None] == gallery.person) & ~np.eye(len(faces), dtype=bool)
    nearest = np.where(others, faces @ faces.T, -1).max(axis=1)[others.any(axis=1)]
    score = 1 - _OWN_DISTANCES * (1 - float(np.median(nearest))) if len(nearest) else _USUAL_BAR
    bar = Bar(min(max(score, _LOWEST_BAR), _HIGHEST_BAR), _PLAIN_SPREAD)
    return Bars(bar, bar)
