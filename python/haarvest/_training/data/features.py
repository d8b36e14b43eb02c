"""Extracts channel features from objects, and tests whether a transform changes how they look."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.channels import Window
from haarvest._training.data.augmentation import Augmentation, Positives
from haarvest._training.data.layout import WindowSpec, window_layout

_POOLS = 7  # A window is pooled into about this many squares each way.
_MIRROR_SAMPLES = 200
_MOST_DISTANCE_RATIO = 1.25  # A higher ratio mirrors more classes, at the risk of mirroring text and arrows.
LANES = 32


def new_bank(kernels: _core.ChannelWindow, columns: int) -> NDArray[np.uint16]:
    """Allocate room for windows side by side. Rows are an odd number of cache lines apart, to spread over the cache."""
    stride = (-(-columns // LANES) | 1) * LANES
    memory = np.empty(kernels.descriptor_len * stride + LANES, np.uint16)
    start = -memory.ctypes.data % 64 // 2
    return memory[start : start + kernels.descriptor_len * stride].reshape(-1, stride)


@dataclass(frozen=True)
class FeatureExtractor:
    window: Window
    object_box: tuple[float, ...]
    rng: Generator
    threads: int

    def extract(
        self, positives: Positives, chosen: NDArray[np.intp], augmentation: Augmentation, out: NDArray[np.uint16]
    ) -> NDArray[np.float64]:
        """Fill the first rows of `out` with augmented windows on the chosen objects, and return their box deltas."""
        box_in_patch = np.add(self.object_box, _core.CELL * _core.REACH).tolist()
        fields, box_deltas = positives.augment(chosen, box_in_patch, augmentation, self.rng)
        _core.ChannelWindow(*self.window).extract(positives.pyramids, fields, out[: len(chosen)], self.threads)
        return box_deltas

    def pools(self) -> NDArray[np.int16]:
        """Return rectangles that tile every channel."""
        width, height = self.window[:2]
        side = np.sqrt(width * height) / _POOLS
        xs, ys = (np.unique(np.linspace(0, size, max(1, round(size / side)) + 1).round()) for size in (width, height))
        grid = [
            (x, y, w, h) for y, h in zip(ys, np.diff(ys), strict=False) for x, w in zip(xs, np.diff(xs), strict=False)
        ]
        return np.array([(c, *square) for c in range(len(self.window.channel_names)) for square in grid], np.int16)

    def pooled(
        self, positives: Positives, chosen: NDArray[np.intp], augmentation: Augmentation
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return 32 times the mean of each pool for each augmented window, and the windows' box deltas."""
        kernels = _core.ChannelWindow(*self.window)
        rows, bank = np.empty((len(chosen), kernels.descriptor_len), np.uint16), new_bank(kernels, len(chosen))
        box_deltas = self.extract(positives, chosen, augmentation, rows)
        kernels.transpose(rows, np.arange(len(chosen)), bank, 0, self.threads)
        return kernels.means(bank, self.pools())[:, : len(chosen)].T.astype(np.float64), box_deltas


def is_invariant_to(positives: Positives, change: Augmentation, colour: bool, rng: Generator, threads: int) -> bool:
    """Tell whether changed objects lie about as near to the other objects as unchanged ones do."""
    layout = window_layout(
        positives.xyxy[:, 2:] - positives.xyxy[:, :2], WindowSpec(32, _core.CELL, margin=0), None, None
    )
    extractor = FeatureExtractor(Window(*layout.cells, False, colour), layout.object_box, rng, threads)
    chosen = rng.permutation(len(positives))[:_MIRROR_SAMPLES]
    plain, changed = (extractor.pooled(positives, chosen, augmentation)[0] for augmentation in (Augmentation(), change))
    if len(chosen) < 2:
        return False

    def nearest_other(points: NDArray[np.float64]) -> NDArray[np.float64]:
        distances = (points**2).sum(axis=1)[:, None] - 2 * points @ plain.T + (plain**2).sum(axis=1)
        np.fill_diagonal(distances, np.inf)
        nearest: NDArray[np.float64] = distances.min(axis=1)
        return nearest + 1

    return bool(np.median(nearest_other(changed) / nearest_other(plain)) < _MOST_DISTANCE_RATIO)
