"""Runs an uncalibrated model on labelled images, and matches its boxes to the labels."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection import metrics
from haarvest._detection.boxes import area
from haarvest._detection.rotation import Rows
from haarvest._training.data.images import AnnotatedImage, Boxes
from haarvest._training.data.layout import WindowLayout
from haarvest._util.threads import map_on_threads

Proposer = Callable[[_core.Pyramid, float], Rows]
"""Given an image and a smallest size, it returns detections. Training reads their raw box scores."""

_NEAR_IOU = 0.2
_FEWEST_IMAGES = 4
_UNSEEN_SCORE_RATIO = 0.6  # An object that was not learned has about this share of a learned one's box score.
_LEAST_SCORE_RATIO = 0.2  # It hardly ever has less than this share.
_MOST_UNLABELLED = 4  # More suspects than this for each labelled object mean only that the model is poor.


def proposer_of(scanner: _core.Scanner) -> Proposer:
    return lambda pyramid, min_size: scanner.detect(pyramid, min_size, None, 1)


def scanned_pixels(image: AnnotatedImage, layout: WindowLayout) -> float:
    return image.area * (layout.own_size / image.smallest(layout.min_size, layout.own_size)) ** 2


def first_within(images: Sequence[AnnotatedImage], layout: WindowLayout, pixels: float) -> list[AnnotatedImage]:
    """Return the first images, up to about this many pixels as they are scanned, but a few in any case."""
    totals = np.cumsum([scanned_pixels(image, layout) for image in images])
    return list(images[: max(_FEWEST_IMAGES, int(np.searchsorted(totals, pixels)))])


class Matches(NamedTuple):
    """Every box that was found, apart from those on ignored objects."""

    box_score: NDArray[np.float64]
    is_true_positive: NDArray[np.bool_]
    is_on_background: NDArray[np.bool_]
    """Such a box overlaps no labelled box of any class."""
    image_index: NDArray[np.intp]
    xyxy: Boxes
    sides: NDArray[np.float64]
    """Each true positive has its mean side and its object's here, in the pixels of the example."""
    objects: int

    @classmethod
    def of(
        cls, find: Proposer, images: Sequence[AnnotatedImage], class_id: int, layout: WindowLayout, threads: int
    ) -> Self:
        def scan(image: AnnotatedImage) -> Rows:
            return find(image.pyramid, image.smallest(layout.min_size, layout.own_size))

        return cls.between(map_on_threads(scan, images, threads), images, class_id)

    @classmethod
    def between(cls, found: Sequence[Rows], images: Sequence[AnnotatedImage], class_id: int) -> Self:
        """Match each image's detections of the class to its labels."""
        image_index = np.repeat(np.arange(len(images)), [len(rows) for rows in found])
        rows = np.concatenate(found)
        xyxy, box_score = rows["xyxy"], rows["box_score"].astype(np.float64)
        owner = np.repeat(np.arange(len(images)), [len(one.xyxy) for one in images])
        truth = np.vstack([one.xyxy for one in images])
        classes, ignore = np.hstack([one.class_id for one in images]), np.hstack([one.ignore for one in images])
        own = (classes == class_id) | (ignore & (classes < 0))
        outcome = metrics.match(
            xyxy, box_score, truth[own], ignore=ignore[own], found_group=image_index, truth_group=owner[own]
        )[0]
        near = metrics.match(
            xyxy, box_score, truth, [_NEAR_IOU], ignore=True, found_group=image_index, truth_group=owner
        )[0]
        shrinks = np.array([one.shrink for one in images])[image_index[outcome >= 0], None]
        sides = np.sqrt(np.c_[area(xyxy[outcome >= 0]), area(truth[own][outcome[outcome >= 0]])]) * shrinks
        kept, is_on_background = outcome != metrics.EXCUSED, near == metrics.FALSE_ALARM
        return cls(
            box_score[kept],
            outcome[kept] >= 0,
            is_on_background[kept],
            image_index[kept],
            xyxy[kept],
            sides,
            int((own & ~ignore).sum()),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Pool the matches of several classes."""
        *arrays, objects = zip(*parts, strict=True)
        return cls._make([*map(np.concatenate, arrays), sum(objects)])

    def without_near_misses(self) -> Self:
        """Drop the false positives that lie on objects, for labels too rough to say whether a box fits."""
        kept = self.is_true_positive | self.is_on_background
        return self._replace(**{name: getattr(self, name)[kept] for name in self._fields[:5]})

    @property
    def ap(self) -> float:
        return metrics.Curve.of(self.box_score, self.is_true_positive, self.objects).ap

    def box_score_reached_by(self, share: float) -> float:
        """Return the box score that this share of the objects reach, or the least of those found."""
        right = np.sort(self.box_score[self.is_true_positive])[::-1]
        return float(right[min(int(share * self.objects), len(right) - 1)]) if len(right) else np.inf

    def suspected_unlabelled(self) -> NDArray[np.intp]:
        """Return the boxes that seem to be objects without a label, strongest first.

        Such objects score nearly as the labelled ones do, so the number that match the best quarter, or the best
        half, tells how many there are. Too large a number means only that the model is still poor.
        """
        unlabelled = np.flatnonzero(self.is_on_background)
        unlabelled = unlabelled[np.argsort(-self.box_score[unlabelled], kind="stable")]
        quartile, median = self.box_score_reached_by(0.25), self.box_score_reached_by(0.5)
        box_score = self.box_score[unlabelled]
        count = min(
            4 * np.sum(box_score > _UNSEEN_SCORE_RATIO * quartile), 2 * np.sum(box_score > _UNSEEN_SCORE_RATIO * median)
        )
        most = np.sum(box_score > _LEAST_SCORE_RATIO * median) if count <= _MOST_UNLABELLED * self.objects else 0
        return unlabelled[: min(int(count), int(most))]
