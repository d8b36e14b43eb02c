"""The threshold that keeps strangers unnamed, in a gallery whose own people are enough to play the strangers."""

import math
from typing import NamedTuple

import numpy as np

from haarvest.recognition._embedding import Embedding
from haarvest.recognition._gallery import Floats, Gallery

MIN_PEOPLE = 10
"""A smaller gallery gives too few strangers' scores, so the verifier alone decides there."""

_FALSE_ACCEPT_RATE = 0.01
_FOLDS, _ENOUGH_STRANGERS, _MAX_STRANGERS = 5, 400, 800  # More of each steadies the threshold, and costs time.
_MAX_SHARED = 2000  # The folds share the features of up to this many views, which saves time and costs memory.
_TAIL = 0.2  # A longer tail has more scores to fit, but is less exponential.
_VARIANCE = 40  # This is a threshold's variance in squared spreads, times the number of scores that it came from.
_COHORT = 10  # More runners-up give a steadier mean, but one that follows the face less closely.


class Threshold(NamedTuple):
    """The score that only one stranger in a hundred reaches."""

    score: float
    spread: float
    """Strangers become e times rarer with each such step up."""

    @classmethod
    def from_tail(cls, strangers: Floats) -> Threshold:
        """Fit an exponential tail, which needs far fewer scores than their own 99th percentile would."""
        start = float(np.quantile(strangers, 1 - _TAIL))
        spread = float(np.mean(strangers[strangers >= start])) - start
        return cls._above(start, spread, math.log(_TAIL / _FALSE_ACCEPT_RATE), len(strangers))

    @classmethod
    def from_quartiles(cls, strangers: Floats) -> Threshold:
        """Fit Gumbel's law for the best of many scores by its quartiles, which a pair of look-alikes cannot move."""
        low, median, high = np.quantile(strangers, (0.25, 0.5, 0.75)).tolist()
        spread = (high - low) / (_gumbel(0.75) - _gumbel(0.25))
        return cls._above(median, spread, _gumbel(1 - _FALSE_ACCEPT_RATE) - _gumbel(0.5), len(strangers))

    @classmethod
    def _above(cls, start: float, spread: float, steps: float, scores: int) -> Threshold:
        # A guess that is too low costs more than one that is too high saves, so it rises by half its own variance.
        spread = max(spread, 1e-4)
        return cls(start + spread * (steps + _VARIANCE / scores / 2), spread)

    def confidence(self, scores: Floats) -> Floats:
        """Map scores to 0..1, with 0.5 at the threshold."""
        confidences: Floats = 0.5 + 0.5 * np.tanh((np.asarray(scores, np.float64) - self.score) / (4 * self.spread))
        return confidences


def _gumbel(share: float) -> float:
    return -math.log(-math.log(share))


def cohort_normalized(scores: Floats) -> Floats:
    """Subtract each row's runners-up, since a common face is like many people and a poor picture is like nobody."""
    runners_up: Floats = np.sort(scores, axis=1)[:, -_COHORT - 1 : -1].mean(axis=1, keepdims=True)
    return scores - runners_up


def cross_validated_threshold(gallery: Gallery, embedding: Embedding) -> Threshold:
    """Learn anew without some of the people, and see what they score as strangers."""
    settings, is_shared = embedding.settings, len(gallery.faces) <= _MAX_SHARED
    gallery = embedding.extract_gallery(gallery, settings) if is_shared else gallery
    fold = np.random.default_rng(0).permutation(gallery.people)[gallery.person] % _FOLDS
    best: list[Floats] = []
    for number in range(_FOLDS):
        known, unknown = gallery.where(fold != number), gallery.where(fold == number).main_views()
        if not is_shared:
            known, unknown = (embedding.extract_gallery(part, settings) for part in (known, unknown))
        smaller = embedding.learn(known, settings)
        sample = np.random.default_rng(0).permutation(len(unknown.person))[:_MAX_STRANGERS]
        best.append(cohort_normalized(smaller.scores(unknown.faces[sample], smaller.templates(known))).max(axis=1))
        if sum(map(len, best)) >= _ENOUGH_STRANGERS and unknown.people >= MIN_PEOPLE:
            break
    return (Threshold.from_quartiles if embedding.has_long_tail else Threshold.from_tail)(np.concatenate(best))
