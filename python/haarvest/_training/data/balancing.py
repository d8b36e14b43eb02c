"""Makes a detector find the objects of every group about equally often."""

import numpy as np
from numpy.typing import NDArray

_WEAK_SHARE = 0.25  # This share of the positives, from the lowest score up, counts as weak.
_STEP_SIZE = 0.5  # Larger steps even the groups out sooner, but overshoot.
_BOOSTS = (0.55, 4.5)  # Beyond these the other groups lose more than the weakest gains.


class GroupBalancer:
    """Draws more often from the groups whose objects score low."""

    def __init__(self, sample_weight: NDArray[np.float64], groups: NDArray[np.intp]) -> None:
        """Both arrays have an entry for each example. Group -1 is no group, and is left alone."""
        self._sample_weight, self._groups = sample_weight, groups
        self._boosts = np.ones(groups.max() + 1)

    @property
    def sample_weight(self) -> NDArray[np.float64]:
        return np.asarray(self._sample_weight * np.append(self._boosts, 1)[self._groups])

    def update(self, examples: NDArray[np.intp], scores: NDArray[np.int16] | NDArray[np.float32]) -> None:
        """Adjust the groups' weights, given the scores of windows that were cut from these examples."""
        grouped = self._groups[examples] >= 0
        if not grouped.any():
            return
        groups, is_weak = self._groups[examples[grouped]], scores[grouped] <= np.quantile(scores[grouped], _WEAK_SHARE)
        counts = np.bincount(groups, minlength=len(self._boosts))
        rates = (np.bincount(groups, is_weak, len(counts)) + 20 * is_weak.mean()) / (counts + 20)
        boosts = self._boosts * (rates / is_weak.mean()) ** _STEP_SIZE
        self._boosts = (boosts / boosts.mean()).clip(*_BOOSTS)
