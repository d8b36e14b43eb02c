"""Hard negatives: the windows of the training pictures that a model still takes for objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest.training.layout import Layout
from haarvest.training.scenes import Boxes, Scene
from haarvest.training.trial import Finder, Trial

_NEVER = 2.0  # An overlap that nothing reaches.


class Mined(NamedTuple):
    rows: NDArray[np.intp]
    """The rows of the output that were filled."""
    stands_for: NDArray[np.float32]
    """The share of all windows that each represents."""
    scene: NDArray[np.intp]
    xyxy: Boxes
    scores: NDArray[np.float32]


class Miner:
    def __init__(self, scenes: Sequence[Scene], class_id: int, layout: Layout, near_iou: float) -> None:
        """A window that overlaps an object by more than `near_iou` is no negative."""
        self._scenes, self._class_id, self._layout, self._near_iou = list(scenes), class_id, layout, near_iou
        self._pictures = [scene.pyramid for scene in scenes]
        self._labels = [_avoiding(scene.objects(class_id), near_iou, scene.ignored(class_id)) for scene in scenes]
        self._avoid = list(self._labels)
        self._own_size = layout.own_size
        self._min_sizes = np.array([scene.smallest(layout.min_size, layout.own_size) for scene in scenes])
        self._windows = 0.7 * ([scene.area for scene in scenes] * (layout.own_size / self._min_sizes) ** 2).sum()
        self.look_alikes: list[tuple[Scene, Boxes]] = []

    def spare_look_alikes(self, find: Finder, threads: int) -> None:
        """Keep what seem to be objects without a label out of the negatives, from now until the next call."""
        trial = Trial.of(find, self._scenes, self._class_id, self._layout, threads)
        chosen = trial.look_alikes()
        self.look_alikes = [(self._scenes[trial.scene[one]], trial.xyxy[one]) for one in chosen.tolist()]
        self._avoid = list(self._labels)
        for scene in np.unique(trial.scene[chosen]).tolist():
            xyxy = trial.xyxy[chosen[trial.scene[chosen] == scene]]
            self._avoid[scene] = np.vstack([self._labels[scene], _avoiding(xyxy, self._near_iou, xyxy[:0])])
            self._pictures[scene] = self._scenes[scene].pyramid

    def turn_backgrounds(self, rng: Generator) -> None:
        """Give each picture without boxes another of its eight orientations, which makes its windows new."""
        for index, turn in enumerate((rng.random((len(self._scenes), 3)) < 0.5).tolist()):
            if not len(self._scenes[index].xyxy) and not len(self._avoid[index]):
                self._pictures[index] = self._scenes[index].pyramid.turned(*turn)

    def mine(self, scanner: _core.Scanner, budget: int, out: NDArray[np.uint16], rng: Generator, threads: int) -> Mined:
        """Fill `out` from about `budget` windows. Each call shifts the levels, and enlarges if windows run short."""
        zoom = np.clip(np.sqrt(budget / self._windows), 1, 2)
        finest = np.maximum(self._min_sizes / zoom, np.minimum(self._min_sizes, self._own_size / 2))
        finest = finest * rng.uniform(0.9, 1.1, len(finest))
        quarries = [
            (picture, size, np.inf, avoid)
            for picture, size, avoid in zip(self._pictures, finest.tolist(), self._avoid, strict=True)
        ]
        found, cutoff, scanned = scanner.mine(quarries, budget, int(rng.integers(1 << 63)), out, threads)
        stands_for = np.exp(np.maximum(cutoff - found[:, 6], 0)) / max(scanned, 1)
        return Mined(found[:, 0].astype(np.intp), stands_for, found[:, 1].astype(np.intp), found[:, 2:6], found[:, 6])


def _avoiding(objects: Boxes, near_iou: float, ignored: Boxes) -> NDArray[np.float32]:
    rows = np.empty((len(objects) + len(ignored), 6), np.float32)
    rows[: len(objects), :4], rows[len(objects) :, :4] = objects, ignored
    rows[:, 4], rows[: len(objects), 5], rows[len(objects) :, 5] = near_iou, _NEVER, 0.6
    return rows
