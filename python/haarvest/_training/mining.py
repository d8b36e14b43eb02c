"""Hard negatives: the windows of the training pictures that a model still takes for objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._training.data.images import Boxes, Scene
from haarvest._training.data.layout import Layout
from haarvest._training.matching import Finder, Trial, scanned_pixels, within

_NEVER = 2.0  # An overlap that nothing reaches.


Known = tuple[NDArray[np.float32], NDArray[np.float32]]
"""The scores of an earlier sample, and the share of all windows that each stands for."""


class Mined(NamedTuple):
    rows: NDArray[np.intp]
    """The rows of the output that were filled."""
    stands_for: NDArray[np.float32]
    """The share of all windows that each represents."""


class Miner:
    def __init__(self, scenes: Sequence[Scene], class_id: int, layout: Layout, near_iou: float) -> None:
        """A window that overlaps an object by more than `near_iou` is no negative."""
        self._scenes, self._class_id, self._layout, self._near_iou = list(scenes), class_id, layout, near_iou
        self._pictures = [scene.pyramid for scene in scenes]
        self._labels = [_avoiding(scene.objects(class_id), near_iou, scene.ignored(class_id)) for scene in scenes]
        self._avoid = list(self._labels)
        self._min_sizes = np.array([scene.smallest(layout.min_size, layout.own_size) for scene in scenes])
        self.window_count = 0.7 * np.sum([scanned_pixels(scene, layout) for scene in scenes])
        self.has_boxed_pictures = any(scene.example >= 0 and len(scene.xyxy) for scene in scenes)
        """Those may lack labels; crops and backgrounds are sorted by what they show."""
        self._best_scores = np.full(len(scenes), np.inf)
        self.look_alikes: list[tuple[Scene, Boxes]] = []

    def spare_look_alikes(self, find: Finder, least_score: float, pixels: float, threads: int) -> None:
        """Keep what seem to be objects without a label out of the negatives, from now until the next call.

        About `pixels` are searched, in the scenes where mining last met a window of at least `least_score`.
        """
        suspects = [self._scenes[i] for i in np.argsort(-self._best_scores) if self._best_scores[i] >= least_score]
        if not suspects:
            return
        labelled = [scene for scene in self._scenes if len(scene.objects(self._class_id))]
        tried = within(suspects, self._layout, pixels) + within(labelled, self._layout, pixels / 8)
        tried = list(dict.fromkeys(tried))
        trial = Trial.of(find, tried, self._class_id, self._layout, threads)
        self.look_alikes = [(tried[trial.scene[one]], trial.xyxy[one]) for one in trial.look_alikes().tolist()]
        self._avoid, numbers = list(self._labels), {scene: number for number, scene in enumerate(self._scenes)}
        for scene, xyxy in self.look_alikes:
            number, spared = numbers[scene], xyxy[None]
            self._avoid[number] = np.vstack([self._avoid[number], _avoiding(spared, self._near_iou, spared[:0])])
            self._pictures[number] = scene.pyramid

    def grey_some(self, share: float, rng: Generator) -> None:
        """Mine a new choice of the pictures without their colours."""
        is_greyed = (rng.permutation(len(self._scenes)) + rng.random() < share * len(self._scenes)).tolist()
        self._pictures = [
            one.pyramid.greyed() if grey else one.pyramid for one, grey in zip(self._scenes, is_greyed, strict=True)
        ]

    def turn_backgrounds(self, rng: Generator) -> None:
        """Give each picture without boxes another of its eight orientations, which makes its windows new."""
        for index, turn in enumerate((rng.random((len(self._scenes), 3)) < 0.5).tolist()):
            if not len(self._scenes[index].xyxy) and not len(self._avoid[index]):
                self._pictures[index] = self._scenes[index].pyramid.turned(*turn)

    def mine(
        self,
        scanner: _core.Scanner,
        budget: int,
        out: NDArray[np.uint16],
        rng: Generator,
        threads: int,
        known: Known | None = None,
    ) -> Mined:
        """Fill `out` from about `budget` windows. Each call shifts the levels, and enlarges if windows run short."""
        zoom = np.clip(np.sqrt(budget / self.window_count), 1, 2)
        finest = np.maximum(self._min_sizes / zoom, np.minimum(self._min_sizes, self._layout.own_size / 2))
        finest = finest * rng.uniform(0.9, 1.1, len(finest))
        quarries = [
            (picture, size, np.inf, avoid)
            for picture, size, avoid in zip(self._pictures, finest.tolist(), self._avoid, strict=True)
        ]
        least_cutoff = _cutoff_for(2 * len(out) / min(budget, self.window_count), *known) if known else -np.inf
        found, cutoff, scanned = scanner.mine(
            quarries, (budget, int(rng.integers(1 << 63)), least_cutoff), out, threads
        )
        self._best_scores = np.where([a is b for a, b in zip(self._avoid, self._labels, strict=True)], -np.inf, np.inf)
        np.maximum.at(self._best_scores, found[:, 1].astype(np.intp), found[:, 6])
        stands_for = np.exp(np.maximum(cutoff - found[:, 6], 0)) / max(scanned, 1)
        return Mined(found[:, 0].astype(np.intp), stands_for)


def _cutoff_for(share: float, scores: NDArray[np.float32], stands_for: NDArray[np.float32]) -> float:
    """The highest cutoff at which mining would still keep this share of all windows."""
    levels, level_of = np.unique(np.floor(scores), return_inverse=True)
    cutoffs = np.arange(levels.min(initial=0), levels.max(initial=0) + 16, 0.25)
    kept = (np.exp(np.minimum(levels - cutoffs[:, None], 0)) * np.bincount(level_of, stands_for)).sum(axis=1)
    return float(cutoffs[kept >= share].max(initial=-np.inf))


def _avoiding(objects: Boxes, near_iou: float, ignored: Boxes) -> NDArray[np.float32]:
    rows = np.empty((len(objects) + len(ignored), 6), np.float32)
    rows[: len(objects), :4], rows[len(objects) :, :4] = objects, ignored
    rows[:, 4], rows[: len(objects), 5], rows[len(objects) :, 5] = near_iou, _NEVER, 0.6
    return rows
