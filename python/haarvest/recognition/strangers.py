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
_RUNNERS_UP = 10

_INNER_FACE = Framing(MEAN_SHAPE * 26 + complex(WIDTH / 2, 21))
_LOWEST_BAR, _HIGHEST_BAR = 0.635, 0.84
_OWN_DISTANCES = 2.5
_BELOW_MIRROR, _HIGHEST_FROM_MIRROR = 0.025, 0.8
_PLAIN_SPREAD = 0.02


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


def leads(scores: Floats) -> Floats:
    """Each row's scores above its runners-up's. A common face is like many people, and a poor picture like nobody."""
    runners_up: Floats = np.sort(scores, axis=1)[:, -_RUNNERS_UP - 1 : -1].mean(axis=1, keepdims=True)
    return scores - runners_up


def from_left_out_people(gallery: Gallery, space: Space) -> Bars:
    """Learns anew without some of the people, and sees what they score as strangers."""
    fold = np.random.default_rng(0).permutation(gallery.people)[gallery.person] % _FOLDS
    best: list[Floats] = []
    pairs = []
    for number in range(_FOLDS):
        known, unknown = gallery.where(fold != number), gallery.where(fold == number).firsts()
        smaller = space.learn(known, space.settings)
        best.append(leads(smaller.scores(unknown.patches, smaller.templates(known))).max(axis=1))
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
        vectors.append(gradients.coarse(gradients.edges(_INNER_FACE.aligned(pictures, shapes))))
    rows = np.concatenate(vectors)
    return unit(rows - rows.mean(axis=1, keepdims=True))


def for_few_people(faces: Floats, gallery: Gallery) -> Bars:
    """Bars for `inner_faces`, where there are too few people to play the strangers.

    Strangers come nearest in frontal pictures with even light. There a face is also most like its own mirror image,
    and like its owner's other pictures, so the bar follows whichever of those two likenesses asks for more.
    """
    scores = []
    for own in (faces[gallery.person == person][:_MOST_PAIRED] for person in range(gallery.people)):
        by_mirror = min(np.median(np.vecdot(own, gradients.mirrored(own))) - _BELOW_MIRROR, _HIGHEST_FROM_MIRROR)
        nearest = (own @ own.T - 2 * np.eye(len(own))).max(axis=1)
        scores.append(max(by_mirror, 1 - _OWN_DISTANCES * (1 - np.median(nearest))))
    score = float(np.clip(scores, _LOWEST_BAR, _HIGHEST_BAR).mean())
    return Bars(Bar(score + _PLAIN_SPREAD * math.log(gallery.people), _PLAIN_SPREAD), Bar(score, _PLAIN_SPREAD))
