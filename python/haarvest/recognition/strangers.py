"""How alike two faces must be before they count as the same person."""

import math
from typing import NamedTuple

import numpy as np

from haarvest import _core
from haarvest._detection.landmarks import ALIGNING, MEAN_SHAPE, refine
from haarvest.recognition import gradients
from haarvest.recognition.algebra import unit
from haarvest.recognition.framing import Framing
from haarvest.recognition.gallery import HEIGHT, WIDTH, Floats, Gallery, Patches, batches
from haarvest.recognition.space import Space

STRANGERS_NAMED = 0.01
ENOUGH_PEOPLE = 10
"""From here on, a gallery's own people can play the strangers."""

_FOLDS, _ENOUGH_STRANGERS, _MOST_STRANGERS, _MOST_PAIRED = 5, 400, 800, 200
_MOST_SHARED = 2000
_TAIL = 0.2
_VARIANCE = 40  # Of a bar, in squared spreads, times the number of scores that it came from.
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
    def from_tail(cls, strangers: Floats) -> "Bar":
        """From an exponential tail, which needs far fewer scores than their own 99th percentile would."""
        start = float(np.quantile(strangers, 1 - _TAIL))
        spread = float(np.mean(strangers[strangers >= start])) - start
        return cls._above(start, spread, math.log(_TAIL / STRANGERS_NAMED), len(strangers))

    @classmethod
    def from_quartiles(cls, strangers: Floats) -> "Bar":
        """From Gumbel's law for the best of many scores. Unlike the tail, the quartiles do not depend on the one or two
        pairs of look-alikes that a gallery happens to have."""
        low, median, high = np.quantile(strangers, (0.25, 0.5, 0.75)).tolist()
        spread = (high - low) / (_gumbel(0.75) - _gumbel(0.25))
        return cls._above(median, spread, _gumbel(1 - STRANGERS_NAMED) - _gumbel(0.5), len(strangers))

    @classmethod
    def _above(cls, start: float, spread: float, steps: float, scores: int) -> "Bar":
        """A guess that is too low costs more than one that is too high saves, so it rises by half its own variance."""
        spread = max(spread, 1e-4)
        return cls(start + spread * (steps + _VARIANCE / scores / 2), spread)

    def confidence(self, scores: Floats) -> Floats:
        """It is 0.5 at the bar."""
        confidences: Floats = 0.5 + 0.5 * np.tanh((np.asarray(scores, np.float64) - self.score) / (4 * self.spread))
        return confidences


def _gumbel(share: float) -> float:
    return -math.log(-math.log(share))


class Bars(NamedTuple):
    identify: Bar
    verify: Bar


def leads(scores: Floats) -> Floats:
    """Each row's scores above its runners-up's. A common face is like many people, and a poor picture like nobody."""
    runners_up: Floats = np.sort(scores, axis=1)[:, -_RUNNERS_UP - 1 : -1].mean(axis=1, keepdims=True)
    return scores - runners_up


def from_left_out_people(gallery: Gallery, space: Space) -> Bars:
    """Learns anew without some of the people, and sees what they score as strangers."""
    # The folds share a small gallery's descriptions. A large one has no room for that, and seldom needs two folds.
    is_shared = len(gallery.faces) <= _MOST_SHARED
    gallery = space.described(gallery, space.settings) if is_shared else gallery
    fold = np.random.default_rng(0).permutation(gallery.people)[gallery.person] % _FOLDS
    best: list[Floats] = []
    pairs = []
    for number in range(_FOLDS):
        known, unknown = gallery.where(fold != number), gallery.where(fold == number).firsts()
        if not is_shared:
            known, unknown = (space.described(part, space.settings) for part in (known, unknown))
        smaller = space.learn(known, space.settings)
        shuffled = np.random.default_rng(0).permutation(len(unknown.person))
        scores = smaller.scores(unknown.faces[shuffled[:_MOST_STRANGERS]], smaller.templates(known))
        best.append(leads(scores).max(axis=1))
        some = shuffled[:_MOST_PAIRED]
        pairs.append(smaller.likeness(unknown.faces[some])[unknown.person[some, None] < unknown.person[some]])
        if sum(map(len, best)) >= _ENOUGH_STRANGERS and unknown.people >= ENOUGH_PEOPLE:
            break
    for_best = Bar.from_quartiles if space.has_long_tail else Bar.from_tail
    return Bars(for_best(np.concatenate(best)), Bar.from_tail(np.concatenate(pairs)))


def inner_faces(patches: Patches, framing: Framing) -> Floats:
    """Unit vectors whose dot product means the same in any gallery, since nothing in them is learned from one."""
    vectors = []
    for some in batches(patches):
        pictures = [_core.Pyramid(patch, False) for patch in some]
        shapes = refine(pictures, framing.usual_shape(HEIGHT, WIDTH).repeat(len(some), axis=0), ALIGNING)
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
        by_mirror = min(np.median(np.vecdot(own, own[:, gradients.MIRROR])) - _BELOW_MIRROR, _HIGHEST_FROM_MIRROR)
        nearest = (own @ own.T - 2 * np.eye(len(own))).max(axis=1)
        scores.append(max(by_mirror, 1 - _OWN_DISTANCES * (1 - np.median(nearest))))
    score = float(np.clip(scores, _LOWEST_BAR, _HIGHEST_BAR).mean())
    return Bars(Bar(score + _PLAIN_SPREAD * math.log(gallery.people), _PLAIN_SPREAD), Bar(score, _PLAIN_SPREAD))
