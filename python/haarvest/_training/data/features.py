"""Objects as windows of channels, and whether they look the same in a mirror."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._methods.evolve.soft_cascade import Window
from haarvest._training.data.augmentation import Jitter, Objects
from haarvest._training.data.layout import Framing, lay_out

_POOLS = 7  # A window is pooled into about this many squares each way.
_MIRROR_SAMPLES = 200
LANES = 32


def new_bank(frame: _core.Frame, columns: int) -> NDArray[np.uint16]:
    """Room for windows side by side. Rows are an odd number of cache lines apart, to spread over the cache."""
    stride = (-(-columns // LANES) | 1) * LANES
    memory = np.empty(frame.description_len * stride + LANES, np.uint16)
    start = -memory.ctypes.data % 64 // 2
    return memory[start : start + frame.description_len * stride].reshape(-1, stride)


@dataclass(frozen=True)
class Cutter:
    window: Window
    object_box: tuple[float, ...]
    rng: Generator
    threads: int

    def describe(
        self, objects: Objects, chosen: NDArray[np.intp], jitter: Jitter, out: NDArray[np.uint16]
    ) -> NDArray[np.float64]:
        """Fill the first rows of `out` with varied windows on the chosen objects. Returns their boxes' nudges."""
        box_in_patch = np.add(self.object_box, _core.CELL * _core.REACH).tolist()
        fields, nudges = objects.variations(chosen, box_in_patch, jitter, self.rng)
        _core.Frame(*self.window).describe(objects.pictures, fields, out[: len(chosen)], self.threads)
        return nudges

    def pools(self) -> NDArray[np.int16]:
        """Rectangles that tile every channel."""
        width, height = self.window[:2]
        side = np.sqrt(width * height) / _POOLS
        xs, ys = (np.unique(np.linspace(0, size, max(1, round(size / side)) + 1).round()) for size in (width, height))
        grid = [
            (x, y, w, h) for y, h in zip(ys, np.diff(ys), strict=False) for x, w in zip(xs, np.diff(xs), strict=False)
        ]
        return np.array([(c, *square) for c in range(len(self.window.channel_names)) for square in grid], np.int16)

    def pooled(
        self, objects: Objects, chosen: NDArray[np.intp], jitter: Jitter
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each varied window, 32 times the mean of each pool; and its box's nudge."""
        frame = _core.Frame(*self.window)
        rows, bank = np.empty((len(chosen), frame.description_len), np.uint16), new_bank(frame, len(chosen))
        nudges = self.describe(objects, chosen, jitter, rows)
        frame.transpose(rows, np.arange(len(chosen)), bank, 0, self.threads)
        return frame.means(bank, self.pools())[:, : len(chosen)].T.astype(np.float64), nudges


def is_alike(objects: Objects, change: Jitter, colour: bool, rng: Generator, threads: int) -> bool:
    """Whether changed objects lie about as near to the other objects as unchanged ones do."""
    layout = lay_out(objects.xyxy[:, 2:] - objects.xyxy[:, :2], Framing(32, _core.CELL, margin=0), None, None)
    cutter = Cutter(Window(*layout.cells, False, colour), layout.object_box, rng, threads)
    chosen = rng.permutation(len(objects))[:_MIRROR_SAMPLES]
    plain, changed = (cutter.pooled(objects, chosen, jitter)[0] for jitter in (Jitter(), change))
    if len(chosen) < 2:
        return False

    def nearest_other(points: NDArray[np.float64]) -> NDArray[np.float64]:
        distances = (points**2).sum(axis=1)[:, None] - 2 * points @ plain.T + (plain**2).sum(axis=1)
        np.fill_diagonal(distances, np.inf)
        nearest: NDArray[np.float64] = distances.min(axis=1)
        return nearest + 1

    return bool(np.median(nearest_other(changed) / nearest_other(plain)) < 1.25)
