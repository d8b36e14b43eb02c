"""Runs a model that is not yet calibrated on labelled scenes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from haarvest import _core, metrics
from haarvest._detection.scanning import Decision
from haarvest._training.data.images import Boxes, Scene
from haarvest._training.data.layout import Layout
from haarvest._util.threads import map_on_threads
from haarvest.boxes import area

Finder = Callable[[_core.Pyramid, float], NDArray[np.float32]]
"""For a picture and a smallest size, a row of x1, y1, x2, y2 and a positive strength for each box."""

_NEAR_IOU = 0.2
_FEWEST_SCENES = 4
_UNLEARNED = 0.6  # An object that was not learned has about this share of a learned one's strength,
_FAINTEST = 0.2  # and hardly less than this.
_MOST_UNLABELLED = 4  # For each labelled object.


def finder_of(scanner: _core.Scanner) -> Finder:
    """For a scanner of one class whose decision has the default midpoint and slope."""

    def find(pyramid: _core.Pyramid, min_size: float) -> NDArray[np.float32]:
        found = scanner.detect(pyramid, min_size, None, 1)[:, :5]
        found[:, 4] *= Decision().midpoint / np.maximum(1 - found[:, 4], 1e-7)
        return found

    return find


def scanned_pixels(scene: Scene, layout: Layout) -> float:
    return scene.area * (layout.own_size / scene.smallest(layout.min_size, layout.own_size)) ** 2


def within(scenes: Sequence[Scene], layout: Layout, pixels: float) -> list[Scene]:
    """The first scenes, up to about this many pixels as they are scanned; but a few in any case."""
    totals = np.cumsum([scanned_pixels(scene, layout) for scene in scenes])
    return list(scenes[: max(_FEWEST_SCENES, int(np.searchsorted(totals, pixels)))])


class Trial(NamedTuple):
    """Every box that was found, apart from those on ignored objects."""

    strength: NDArray[np.float64]
    is_right: NDArray[np.bool_]
    is_apart: NDArray[np.bool_]
    """From every labelled box, of any class."""
    scene: NDArray[np.intp]
    xyxy: Boxes
    sides: NDArray[np.float64]
    """For each right box: its mean side and its object's, in the pixels of the example."""
    objects: int

    @classmethod
    def of(cls, find: Finder, scenes: Sequence[Scene], class_id: int, layout: Layout, threads: int) -> Self:
        def scan(scene: Scene) -> NDArray[np.float32]:
            return find(scene.pyramid, scene.smallest(layout.min_size, layout.own_size))

        found = map_on_threads(scan, scenes, threads)
        scene = np.repeat(np.arange(len(scenes)), [len(rows) for rows in found])
        rows: NDArray[np.float32] = np.vstack(found)
        xyxy, strength = rows[:, :4], rows[:, 4].astype(np.float64)
        owner = np.repeat(np.arange(len(scenes)), [len(one.xyxy) for one in scenes])
        truth = np.vstack([one.xyxy for one in scenes])
        classes, ignore = np.hstack([one.class_id for one in scenes]), np.hstack([one.ignore for one in scenes])
        own = (classes == class_id) | (ignore & (classes < 0))
        outcome = metrics.match(
            xyxy, strength, truth[own], ignore=ignore[own], found_group=scene, truth_group=owner[own]
        )[0]
        near = metrics.match(xyxy, strength, truth, [_NEAR_IOU], ignore=True, found_group=scene, truth_group=owner)[0]
        shrinks = np.array([one.shrink for one in scenes])[scene[outcome >= 0], None]
        sides = np.sqrt(np.c_[area(xyxy[outcome >= 0]), area(truth[own][outcome[outcome >= 0]])]) * shrinks
        kept, is_apart = outcome != metrics.EXCUSED, near == metrics.FALSE_ALARM
        return cls(
            strength[kept],
            outcome[kept] >= 0,
            is_apart[kept],
            scene[kept],
            xyxy[kept],
            sides,
            int((own & ~ignore).sum()),
        )

    def without_near_misses(self) -> Self:
        """For labels too rough to say whether a box on an object fits it."""
        kept = self.is_right | self.is_apart
        return self._replace(**{name: getattr(self, name)[kept] for name in self._fields[:5]})

    @property
    def ap(self) -> float:
        return metrics.Curve.of(self.strength, self.is_right, self.objects).ap

    def strength_reached_by(self, share: float) -> float:
        """The strength that this share of the objects reach, or the least of those found."""
        right = np.sort(self.strength[self.is_right])[::-1]
        return float(right[min(int(share * self.objects), len(right) - 1)]) if len(right) else np.inf

    def look_alikes(self) -> NDArray[np.intp]:
        """The boxes that seem to be objects without a label, strongest first.

        Such objects score nearly as the labelled ones do, so the number that match the best quarter, or the best
        half, tells how many there are. Too large a number means only that the model is still poor.
        """
        unlabelled = np.flatnonzero(self.is_apart)
        unlabelled = unlabelled[np.argsort(-self.strength[unlabelled], kind="stable")]
        quartile, median = self.strength_reached_by(0.25), self.strength_reached_by(0.5)
        strength = self.strength[unlabelled]
        count = min(4 * np.sum(strength > _UNLEARNED * quartile), 2 * np.sum(strength > _UNLEARNED * median))
        most = np.sum(strength > _FAINTEST * median) if count <= _MOST_UNLABELLED * self.objects else 0
        return unlabelled[: min(int(count), int(most))]
