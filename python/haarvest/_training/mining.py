"""Mines hard negatives: the windows of the training images that a model still takes for objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._training.data.images import AnnotatedImage, Boxes
from haarvest._training.data.layout import WindowLayout
from haarvest._training.matching import Matches, Proposer, first_within, scanned_pixels

_NEVER = 2.0  # No overlap reaches this.


EarlierSample = tuple[NDArray[np.float32], NDArray[np.float32]]
"""These are the scores of an earlier sample, and their importance weights."""


class MiningImage(NamedTuple):
    """An image to mine for windows of these sizes. Each of `ignored` is a `_core.IGNORE_REGION`."""

    pyramid: _core.Pyramid
    min_size: float
    max_size: float = np.inf
    ignored: NDArray[np.void] = np.empty(0, _core.IGNORE_REGION)


class MinedNegatives(NamedTuple):
    rows: NDArray[np.intp]
    """These rows of the output were filled."""
    importance_weight: NDArray[np.float32]
    """Each window represents this share of all windows."""


class NegativeMiner:
    def __init__(self, images: Sequence[AnnotatedImage], class_id: int, layout: WindowLayout, near_iou: float) -> None:
        """A window that overlaps an object by more than `near_iou` is no negative."""
        # A box that could not be read may hold an object, so its image is mined only if there is no other.
        images = [image for image in images if image.is_complete] or images
        self._images, self._class_id, self._layout, self._near_iou = list(images), class_id, layout, near_iou
        self._pyramids = [image.pyramid for image in images]
        self._labels = [_avoiding(image.objects(class_id), near_iou, image.ignored(class_id)) for image in images]
        self._avoid = list(self._labels)
        self._min_sizes = np.array([image.smallest(layout.min_size, layout.own_size) for image in images])
        self.window_count = 0.7 * np.sum([scanned_pixels(image, layout) for image in images])
        self.has_labelled_images = any(image.example >= 0 and len(image.xyxy) for image in images)
        """Only those may lack labels, since crops and backgrounds are sorted by what they show."""
        self._best_scores = np.full(len(images), np.inf)
        self.suspected_unlabelled: list[tuple[AnnotatedImage, Boxes]] = []

    def exclude_unlabelled(self, find: Proposer, least_score: float, pixels: float, threads: int) -> None:
        """Keep what seem to be objects without a label out of the negatives, from now until the next call.

        About `pixels` are searched, in the images where mining last met a window of at least `least_score`.
        """
        suspects = [self._images[i] for i in np.argsort(-self._best_scores) if self._best_scores[i] >= least_score]
        if not suspects:
            return
        labelled = [image for image in self._images if len(image.objects(self._class_id))]
        tried = first_within(suspects, self._layout, pixels) + first_within(labelled, self._layout, pixels / 8)
        tried = list(dict.fromkeys(tried))
        matches = Matches.of(find, tried, self._class_id, self._layout, threads)
        self.suspected_unlabelled = [
            (tried[matches.image_index[one]], matches.xyxy[one]) for one in matches.suspected_unlabelled().tolist()
        ]
        self._avoid, numbers = list(self._labels), {image: number for number, image in enumerate(self._images)}
        for image, xyxy in self.suspected_unlabelled:
            number, excluded = numbers[image], xyxy[None]
            self._avoid[number] = np.concatenate(
                [self._avoid[number], _avoiding(excluded, self._near_iou, excluded[:0])]
            )
            self._pyramids[number] = image.pyramid

    def desaturate_some(self, share: float, rng: Generator) -> None:
        """Mine a new choice of the images without their colours."""
        is_greyed = (rng.permutation(len(self._images)) + rng.random() < share * len(self._images)).tolist()
        self._pyramids = [
            one.pyramid.without_colour() if grey else one.pyramid
            for one, grey in zip(self._images, is_greyed, strict=True)
        ]

    def rotate_backgrounds(self, rng: Generator) -> None:
        """Give each image without boxes another of its eight orientations, which makes its windows new."""
        for index, turn in enumerate((rng.random((len(self._images), 3)) < 0.5).tolist()):
            if not len(self._images[index].xyxy) and not len(self._avoid[index]):
                self._pyramids[index] = self._images[index].pyramid.oriented(*turn)

    def mine(
        self,
        scanner: _core.Scanner,
        budget: int,
        out: NDArray[np.uint16],
        rng: Generator,
        threads: int,
        earlier: EarlierSample | None = None,
        temperature: float = 1,
    ) -> MinedNegatives:
        """Fill `out` from about `budget` windows. Each call shifts the levels, and enlarges if windows run short.

        Windows are drawn in proportion to `exp(score / temperature)`.
        """
        zoom = np.clip(np.sqrt(budget / self.window_count), 1, 2)
        finest = np.maximum(self._min_sizes / zoom, np.minimum(self._min_sizes, self._layout.own_size / 2))
        finest = finest * rng.uniform(0.9, 1.1, len(finest))
        mining_images = [
            MiningImage(pyramid, size, ignored=avoid)
            for pyramid, size, avoid in zip(self._pyramids, finest.tolist(), self._avoid, strict=True)
        ]
        min_cutoff = _cutoff_for(2 * len(out) / min(budget, self.window_count), *earlier) if earlier else -np.inf
        seed = int(rng.integers(1 << 63))
        found, cutoff, scanned = scanner.mine(
            mining_images,
            out,
            budget=budget,
            seed=seed,
            min_cutoff=min_cutoff,
            temperature=temperature,
            threads=threads,
        )
        self._best_scores = np.where([a is b for a, b in zip(self._avoid, self._labels, strict=True)], -np.inf, np.inf)
        np.maximum.at(self._best_scores, found["image"], found["score"])
        importance_weight = np.exp(np.maximum(cutoff - found["score"] / temperature, 0)) / max(scanned, 1)
        return MinedNegatives(found["row"].astype(np.intp), importance_weight)


def _cutoff_for(share: float, scores: NDArray[np.float32], importance_weight: NDArray[np.float32]) -> float:
    """Return the highest cutoff at which mining would still keep this share of all windows."""
    levels, level_of = np.unique(np.floor(scores), return_inverse=True)
    cutoffs = np.arange(levels.min(initial=0), levels.max(initial=0) + 16, 0.25)
    kept = (np.exp(np.minimum(levels - cutoffs[:, None], 0)) * np.bincount(level_of, importance_weight)).sum(axis=1)
    return float(cutoffs[kept >= share].max(initial=-np.inf))


def _avoiding(objects: Boxes, near_iou: float, ignored: Boxes) -> NDArray[np.void]:
    regions = np.empty(len(objects) + len(ignored), _core.IGNORE_REGION)
    regions["xyxy"], regions["iou"] = np.vstack([objects, ignored]), near_iou
    regions["inside"] = np.repeat([_NEVER, 0.6], [len(objects), len(ignored)])
    return regions
