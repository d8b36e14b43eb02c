"""Turns a model's box scores into confidences, with the working point at one half."""

import math

import numpy as np

from haarvest._detection.postprocessing import BoxAdjustment, Calibration
from haarvest._training.matching import Matches

MIDPOINT_SHARE = 0.09
"""The working point is expected at this share of the learned objects' median box score.

Less finds more, with more false alarms.
"""
_PRIOR_SLOPE = 2.0  # A higher slope gives surer confidences, which cost more when they are wrong.
_OBJECTS_PER_IMAGE = 0.25  # A model from crops expects this many. More lowers its working point.
_MOST_PAD, _PAD_RIDGE = 5, 1e-4  # These keep a few noisy boxes from inflating all the others.
# These are of the logarithms. A wider prior trusts a few held-out images more.
_MIDPOINT_PRIOR_STD, _SLOPE_PRIOR_STD = 0.5, 0.4


def median_box_score(matches: Matches) -> float:
    return (
        float(np.median(matches.box_score[matches.is_true_positive]))
        if matches.is_true_positive.any()
        else Calibration().midpoint
    )


def positive_weight_for_crops(matches: Matches, images: int) -> float:
    """Return how much an object counts. Mosaics of crops are crowded with objects, which real images are not."""
    return min(1.0, _OBJECTS_PER_IMAGE * images / matches.objects)


def fit_box_adjustment(matches: Matches) -> BoxAdjustment:
    """Fit the zoom and pad that bring found boxes to the labelled size. People leave a few pixels around any object."""
    if not len(matches.sides):
        return BoxAdjustment()
    found, true = matches.sides.T
    inverse, excess = 1 / found, true / found - 1
    centred = inverse - inverse.mean()
    pad = float(np.clip(centred @ excess / (centred @ centred + _PAD_RIDGE), 0, min(_MOST_PAD, 0.12 / inverse.mean())))
    return BoxAdjustment(float(np.clip(1 + excess.sum() / (len(found) + 2) - pad * inverse.mean(), 0.85, 1.15)), pad)


def calibrate(
    expected: float, validation: Matches | None, positive_weight: float = 1.0, slope: float = _PRIOR_SLOPE
) -> Calibration:
    """Fit a logistic regression to the validation boxes, with a prior that stands alone when there are none.

    `expected` and `slope` are the prior's midpoint and slope. A validation object counts `positive_weight` times.
    """
    steps = np.linspace(-1, 1, 81)
    midpoints = math.log(expected) + 5 * steps[:, None]
    slopes = slope * np.exp(1.2 * steps[None, ::4])
    cost = (5 * steps[:, None] / _MIDPOINT_PRIOR_STD) ** 2 / 2 + (np.log(slopes / slope) / _SLOPE_PRIOR_STD) ** 2 / 2
    if validation is not None:
        is_false_positive = ~validation.is_true_positive
        is_false_positive[validation.suspected_unlabelled()] = False
        for chosen, sign, weight in ((validation.is_true_positive, 1, positive_weight), (is_false_positive, -1, 1.0)):
            levels, counts = np.unique(np.log(validation.box_score[chosen]).round(1), return_counts=True)
            margins = sign * slopes[..., None] * (levels - midpoints[..., None])
            # Some labels are wrong, so no box may cost without limit.
            cost -= weight * (np.log(0.01 + np.exp(-np.logaddexp(0, -margins))) * counts).sum(axis=-1)
    row, column = np.unravel_index(cost.argmin(), cost.shape)
    return Calibration(math.exp(midpoints[row, 0]), float(slopes[0, column]))
