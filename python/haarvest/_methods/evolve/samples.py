"""The windows that boosting works on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._methods.evolve.soft_cascade import Learners
from haarvest._training.data.features import LANES, new_bank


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
        self.example = np.zeros(ends[-1], np.intp)
        """For objects, the example that each was cut from."""
        self._row_of_column = np.arange(ends[-1])
        self._frame, self._threads = frame, threads

    @property
    def votes(self) -> NDArray[np.float32]:
        return self.scores * np.float32(_core.SCORE_UNIT)

    @property
    def priors(self) -> NDArray[np.float32]:
        priors: NDArray[np.float32] = self.stands_for * (self.scores != _core.REJECTED)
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

    def tail(self) -> "Tail":
        left = np.flatnonzero(self.scores != _core.REJECTED)
        scores = self.scores[left].astype(np.intp)
        top = int(scores.max(initial=_core.REJECTED))
        return Tail(top, np.bincount(top - scores, self.stands_for[left], minlength=1).cumsum())


class Tail(NamedTuple):
    """The share of all such windows that reach each score, from the top one down to the lowest that is still in."""

    top: int
    shares: NDArray[np.float64]

    def score_reached_by(self, share: float) -> int:
        return self.top - min(int(self.shares.searchsorted(share)), len(self.shares) - 1)

    def reaching(self, scores: NDArray[np.intp]) -> NDArray[np.float64]:
        return np.where(scores > self.top, 0, self.shares.take(self.top - scores, mode="clip"))
