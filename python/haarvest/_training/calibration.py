"""Turns a model's strengths into confidences, with the working point at one half."""

import math
from typing import NamedTuple

import numpy as np

from haarvest._detection.scanning import Decision
from haarvest._training.matching import Trial

MIDPOINT_SHARE = 0.09
"""Of the learned objects' usual strength: where the working point is expected."""
_PRIOR_SLOPE = 2.0
_OBJECTS_PER_PICTURE = 0.25
_MOST_PAD, _PAD_DOUBT = 5, 1e-4
_MIDPOINT_DOUBT, _SLOPE_DOUBT = 0.5, 0.4  # Standard deviations of their logarithms.


class Calibration(NamedTuple):
    """The confidence is `1 / (1 + (midpoint / strength) ** slope)`."""

    midpoint: float
    slope: float
    zoom: float = 1.0
    pad: float = 0.0

    def applied_to(self, decision: Decision) -> Decision:
        return decision._replace(**self._asdict())


def usual_strength(trial: Trial) -> float:
    return float(np.median(trial.strength[trial.is_right])) if trial.is_right.any() else Decision().midpoint


def object_weight_among_crops(trial: Trial, pictures: int) -> float:
    """Sheets of crops are crowded with objects, which real pictures are not."""
    return min(1.0, _OBJECTS_PER_PICTURE * pictures / trial.objects)


def fit_sizes(trial: Trial) -> tuple[float, float]:
    """The zoom and pad that bring found boxes to the labelled size. People leave a few pixels around any object."""
    if not len(trial.sides):
        return 1.0, 0.0
    found, true = trial.sides.T
    inverse, excess = 1 / found, true / found - 1
    centred = inverse - inverse.mean()
    pad = float(np.clip(centred @ excess / (centred @ centred + _PAD_DOUBT), 0, min(_MOST_PAD, 0.12 / inverse.mean())))
    return float(np.clip(1 + excess.sum() / (len(found) + 2) - pad * inverse.mean(), 0.85, 1.15)), pad


def calibrate(expected: float, held_out: Trial | None, object_weight: float = 1.0) -> Calibration:
    """Logistic regression on the held-out boxes, from a prior that stands alone when there are none.

    `expected` is the prior's midpoint. A held-out object counts `object_weight` times.
    """
    steps = np.linspace(-1, 1, 81)
    midpoints = math.log(expected) + 5 * steps[:, None]
    slopes = _PRIOR_SLOPE * np.exp(1.2 * steps[None, ::4])
    cost = (5 * steps[:, None] / _MIDPOINT_DOUBT) ** 2 / 2 + (np.log(slopes / _PRIOR_SLOPE) / _SLOPE_DOUBT) ** 2 / 2
    if held_out is not None:
        is_wrong = ~held_out.is_right
        is_wrong[held_out.look_alikes()] = False
        for chosen, sign, weight in ((held_out.is_right, 1, object_weight), (is_wrong, -1, 1.0)):
            levels, counts = np.unique(np.log(held_out.strength[chosen]).round(1), return_counts=True)
            margins = sign * slopes[..., None] * (levels - midpoints[..., None])
            # Some labels are wrong, so no box may cost without limit.
            cost -= weight * (np.log(0.01 + np.exp(-np.logaddexp(0, -margins))) * counts).sum(axis=-1)
    row, column = np.unravel_index(cost.argmin(), cost.shape)
    return Calibration(math.exp(midpoints[row, 0]), float(slopes[0, column]))
