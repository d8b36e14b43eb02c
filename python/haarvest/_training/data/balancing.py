"""Makes a detector find the objects of every group about equally often."""

import numpy as np
from numpy.typing import NDArray

_WEAK_SHARE = 0.25
_EAGERNESS = 0.5
_BOOSTS = (0.55, 4.5)  # Beyond these the other groups lose more than the weakest gains.


class Balance:
    """Draws more often from the groups whose objects score low."""

    def __init__(self, odds: NDArray[np.float64], groups: NDArray[np.intp]) -> None:
        """Both have an entry for each example. Group -1 is no group, and is left alone."""
        self._odds, self._groups = odds, groups
        self._boosts = np.ones(groups.max() + 1)

    @property
    def odds(self) -> NDArray[np.float64]:
        return np.asarray(self._odds * np.append(self._boosts, 1)[self._groups])

    def update(self, examples: NDArray[np.intp], scores: NDArray[np.int16]) -> None:
        """From the scores of windows that were cut from these examples."""
        grouped = self._groups[examples] >= 0
        if not grouped.any():
            return
        groups, is_weak = self._groups[examples[grouped]], scores[grouped] <= np.quantile(scores[grouped], _WEAK_SHARE)
        counts = np.bincount(groups, minlength=len(self._boosts))
        rates = (np.bincount(groups, is_weak, len(counts)) + 20 * is_weak.mean()) / (counts + 20)
        boosts = self._boosts * (rates / is_weak.mean()) ** _EAGERNESS
        self._boosts = (boosts / boosts.mean()).clip(*_BOOSTS)
