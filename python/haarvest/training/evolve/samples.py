"""The windows that boosting works on."""

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest.models.soft_cascade import Learners
from haarvest.training.patches import LANES, new_bank


class WindowSamples:
    """Windows of one class, in parts that are replaced one at a time.

    Each is held twice: as a row, which is quick to copy, and as a column of a bank, which is quick to score.
    """

    def __init__(self, frame: _core.Frame, part_sizes: list[int], threads: int) -> None:
        ends = np.cumsum([-(-size // LANES) * LANES for size in part_sizes]).tolist()
        self.parts = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self.rows = np.empty((ends[-1], frame.description_len), np.uint16)
        self.bank = new_bank(frame, ends[-1])
        self.scores = np.full(ends[-1], _core.REJECTED, np.int16)
        self.stands_for = np.zeros(ends[-1], np.float32)
        """Each window's share of all such windows."""
        self.emphasis = np.ones(ends[-1], np.float32)
        self._row_of_column = np.arange(ends[-1])
        self._frame, self._threads = frame, threads

    @property
    def votes(self) -> NDArray[np.float32]:
        return self.scores * np.float32(_core.SCORE_UNIT)

    @property
    def priors(self) -> NDArray[np.float32]:
        priors: NDArray[np.float32] = self.stands_for * self.emphasis * (self.scores != _core.REJECTED)
        return priors

    def adopt(
        self, part: slice, rows: NDArray[np.intp], stands_for: NDArray[np.floating] | float, learners: Learners
    ) -> None:
        """Make these rows of the part, which the caller has just filled, its samples."""
        filled = slice(part.start, part.start + len(rows))
        self._row_of_column[filled] = part.start + rows
        self._frame.transpose(self.rows, self._row_of_column[filled], self.bank, part.start, self._threads)
        self.stands_for[part], self.stands_for[filled] = 0, stands_for
        self.scores[:] = np.where(self.stands_for > 0, 0, _core.REJECTED)
        self.add(learners)

    def add(self, learners: Learners) -> None:
        self._frame.score(self.bank, learners, self.scores, self._threads)

    def reject_below(self, floor: int) -> None:
        self.scores[self.scores < floor] = _core.REJECTED

    def histograms(self, learners: Learners, weights: NDArray[np.float32]) -> NDArray[np.float64]:
        return self._frame.histograms(self.bank, learners, weights, self._threads)

    def draw(self, weights: NDArray[np.float32], count: int, bank: NDArray[np.uint16], first: int, luck: float) -> None:
        """Put `count` windows, chosen in proportion to their weights, into another bank from its column `first`."""
        totals = np.cumsum(weights, dtype=np.float64)
        chosen = np.searchsorted(totals, (np.arange(count) + luck) * (totals[-1] / count), side="right")
        self._frame.transpose(
            self.rows, self._row_of_column[chosen.clip(max=len(totals) - 1)], bank, first, self._threads
        )

    def score_passing(self, share: float) -> int:
        """The highest score that this share of all such windows reaches, or the lowest if fewer are left."""
        left = self.scores != _core.REJECTED
        if not left.any():
            return _core.REJECTED
        scores = self.scores[left]
        top = int(scores.max())
        from_top = np.bincount(top - scores.astype(np.intp), self.stands_for[left]).cumsum()
        return top - min(int(np.searchsorted(from_top, share)), len(from_top) - 1)

    @property
    def share_left(self) -> float:
        return float(self.stands_for[self.scores != _core.REJECTED].sum())
