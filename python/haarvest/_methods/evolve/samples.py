"""The windows that boosting works on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._methods.evolve.soft_cascade import WeakLearners
from haarvest._training.data.features import LANES, new_bank


class WindowSamples:
    """Windows of one class, in parts that are replaced one at a time.

    Each is held twice: as a row, which is quick to copy, and as a column of a bank, which is quick to score.
    """

    def __init__(self, kernels: _core.ChannelWindow, part_sizes: list[int], threads: int) -> None:
        ends = np.cumsum([-(-size // LANES) * LANES for size in part_sizes]).tolist()
        self.parts = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self.rows = np.empty((ends[-1], kernels.descriptor_len), np.uint16)
        self.bank = new_bank(kernels, ends[-1])
        self.raw_scores = np.full(ends[-1], _core.REJECTED, np.int16)
        self.importance_weight = np.zeros(ends[-1], np.float32)
        """Each window represents this share of all such windows."""
        self.example = np.zeros(ends[-1], np.intp)
        """Each positive was cut from this example."""
        self._row_of_column = np.arange(ends[-1])
        self._kernels, self._threads = kernels, threads

    @property
    def scores(self) -> NDArray[np.float32]:
        return self.raw_scores * np.float32(_core.SCORE_UNIT)

    @property
    def initial_weights(self) -> NDArray[np.float32]:
        initial_weights: NDArray[np.float32] = self.importance_weight * (self.raw_scores != _core.REJECTED)
        return initial_weights

    def adopt(
        self,
        part: slice,
        rows: NDArray[np.intp],
        importance_weight: NDArray[np.floating] | float,
        learners: WeakLearners,
    ) -> None:
        """Make these rows of the part, which the caller has just filled, its samples."""
        filled = slice(part.start, part.start + len(rows))
        self._row_of_column[filled] = part.start + rows
        self._kernels.transpose(self.rows, self._row_of_column[filled], self.bank, part.start, self._threads)
        self.importance_weight[part], self.importance_weight[filled] = 0, importance_weight
        self.raw_scores[:] = np.where(self.importance_weight > 0, 0, _core.REJECTED)
        self.add(learners)

    def add(self, learners: WeakLearners) -> None:
        self._kernels.score(self.bank, learners, self.raw_scores, self._threads)

    def reject_below(self, reject_threshold: int) -> None:
        self.raw_scores[self.raw_scores < reject_threshold] = _core.REJECTED

    def histograms(self, learners: WeakLearners, weights: NDArray[np.float32]) -> NDArray[np.float64]:
        return self._kernels.histograms(self.bank, learners, weights, self._threads)

    def draw(
        self, weights: NDArray[np.float32], count: int, bank: NDArray[np.uint16], first: int, offset: float
    ) -> None:
        """Put `count` windows, chosen in proportion to their weights, into another bank from its column `first`."""
        totals = np.cumsum(weights, dtype=np.float64)
        chosen = np.searchsorted(totals, (np.arange(count) + offset) * (totals[-1] / count), side="right")
        self._kernels.transpose(
            self.rows, self._row_of_column[chosen.clip(max=len(totals) - 1)], bank, first, self._threads
        )

    def tail(self) -> ScoreTail:
        left = np.flatnonzero(self.raw_scores != _core.REJECTED)
        scores = self.raw_scores[left].astype(np.intp)
        top = int(scores.max(initial=_core.REJECTED))
        return ScoreTail(top, np.bincount(top - scores, self.importance_weight[left], minlength=1).cumsum())


class ScoreTail(NamedTuple):
    """Holds the share of all such windows that reach each score, from the top one down to the lowest that passes."""

    top: int
    shares: NDArray[np.float64]

    def score_reached_by(self, share: float) -> int:
        return self.top - min(int(self.shares.searchsorted(share)), len(self.shares) - 1)

    def reaching(self, scores: NDArray[np.intp]) -> NDArray[np.float64]:
        return np.where(scores > self.top, 0, self.shares.take(self.top - scores, mode="clip"))
