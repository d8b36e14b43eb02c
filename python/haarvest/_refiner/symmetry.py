"""Finds out from the data whether objects come mirrored or rotated, and makes such copies of images."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._refiner.model import Patch
from haarvest._refiner.trunks import bundled_trunks
from haarvest._training.data.augmentation import Augmentation, Positives
from haarvest._training.data.images import AnnotatedImage
from haarvest._util.threads import map_on_threads

Orientation = tuple[bool, bool, bool]
"""Whether the axes are swapped, and whether x and y are then mirrored."""

_UPRIGHT, _MIRRORED = (False, False, False), (False, True, False)
_ROTATED = [(True, True, False), (False, True, True), (True, False, True)]
_PATCH = Patch.centred(48, 1.1)
_OBJECTS = 240  # The test looks at so many. More make it steadier.
# Once changed, at least this share of the objects must lie within this many times their old distance from the others.
# Laxer values augment more often, at the risk of teaching poses that only look-alikes have.
_LEAST_SHARE, _MOST_RATIO = 0.1, 1.3
_MOST_CONFUSION = 0.45  # A change may take at most this share of a class's objects nearer to another, as with arrows.


class Symmetry(NamedTuple):
    """The changes that leave an object an object of its class."""

    mirror: bool
    rotation: bool

    @property
    def orientations(self) -> list[Orientation]:
        """List the orientations that it allows, starting with the upright one."""
        if self.mirror and self.rotation:
            return [(swap, x, y) for swap, x, y in product((False, True), repeat=3)]
        return [_UPRIGHT] + [_MIRRORED] * self.mirror + _ROTATED * self.rotation

    def draw(self, count: int, rng: Generator) -> NDArray[np.float64]:
        """Return the matrices of random allowed orientations."""
        return rng.choice(np.array([_matrix(one) for one in self.orientations]), count)


def _matrix(orientation: Orientation) -> NDArray[np.float64]:
    swap, *mirrors = orientation
    matrix: NDArray[np.float64] = np.eye(2)[:: -1 if swap else 1] * np.where(mirrors, -1, 1)
    return matrix


def find_symmetry(
    chips: Sequence[AnnotatedImage], is_crops: bool, mirror: bool | None, rng: Generator, threads: int
) -> Symmetry:
    """Compare the trunk's features of changed objects with those of the others. `mirror` overrides that test."""
    objects = Positives(chips, [chip.xyxy[chip.is_object] for chip in chips], [], is_crops)
    chosen, trunk = rng.permutation(len(objects))[:_OBJECTS], _core.Predictor(_PATCH, [bundled_trunks()["large"]])
    class_id = np.hstack([chip.class_id[chip.is_object] for chip in chips])[chosen]
    fields, _ = objects.augment(chosen, _PATCH.object_box, Augmentation(), rng)

    def features(orientation: Orientation) -> NDArray[np.float64]:
        changed = fields.copy()
        linear = fields["map"][..., :2] @ _matrix(orientation)
        changed["map"][..., 2] += (fields["map"][..., :2] - linear).sum(axis=2) * _PATCH.side / 2
        changed["map"][..., :2] = linear
        return trunk.extract(objects.pyramids, changed, threads).astype(np.float64)

    upright = features(_UPRIGHT)
    # Whole numbers keep the distances exact, so they cannot depend on how the BLAS splits its work.
    scales = 16 / (upright.std(axis=0) + 0.25 * upright.std(axis=0).mean() + 1)
    others = np.rint(upright * scales)
    # Objects of one image are often alike, so they are compared with those of the other images if there are any.
    example = objects.example[chosen]
    groups = example if len(set(example.tolist())) > 1 else np.arange(len(chosen))

    def neighbours(points: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return each point's distance from its nearest few others, and whether the nearest has its class."""
        points = np.rint(points * scales)
        distances = (points**2).sum(axis=1)[:, None] - 2 * points @ others.T + (others**2).sum(axis=1) + 1
        distances[groups[:, None] == groups] = np.inf
        # Near copies would be the very nearest, so the rank grows with the number of objects.
        return np.sort(distances)[:, len(chosen) // 40], class_id[distances.argmin(axis=1)] == class_id

    (before, was_right), counts = neighbours(upright), np.bincount(class_id).clip(1)

    def is_invariant(orientation: Orientation) -> bool:
        (after, is_right), is_compared = neighbours(features(orientation)), np.isfinite(before)
        # The fewer a class's objects, the more of them may change their nearest class by chance.
        confused = np.bincount(class_id, was_right.astype(int) - is_right) / counts - 1 / np.sqrt(counts)
        ratios = after[is_compared] / before[is_compared]
        return bool(
            len(ratios) and np.quantile(ratios, _LEAST_SHARE) < _MOST_RATIO and confused.max() < _MOST_CONFUSION
        )

    return Symmetry(is_invariant(_MIRRORED) if mirror is None else mirror, all(map(is_invariant, _ROTATED)))


def oriented_copies(
    images: Sequence[AnnotatedImage], symmetry: Symmetry, pixels: float, rng: Generator, threads: int
) -> list[AnnotatedImage]:
    """Return copies in the other allowed orientations, evenly from all images, up to about this many pixels."""
    choices = [rng.permutation(symmetry.orientations[1:]).tolist() for _ in images]
    order = rng.permutation(len(images)).tolist()
    jobs = [(images[index], choices[index][turn]) for turn in range(len(symmetry.orientations) - 1) for index in order]
    count = np.searchsorted(np.cumsum([image.area for image, _ in jobs]), pixels)
    return map_on_threads(lambda job: _oriented(*job), jobs[:count], threads)


def _oriented(image: AnnotatedImage, orientation: Orientation) -> AnnotatedImage:
    swap, mirror_x, mirror_y = orientation
    pyramid, xyxy = image.pyramid.oriented(*orientation), image.xyxy[:, [1, 0, 3, 2] if swap else [0, 1, 2, 3]]
    for axis, (is_mirrored, size) in enumerate(((mirror_x, pyramid.width), (mirror_y, pyramid.height))):
        if is_mirrored:
            xyxy[:, [axis, axis + 2]] = size - xyxy[:, [axis + 2, axis]]
    return replace(image, pyramid=pyramid, xyxy=np.ascontiguousarray(xyxy), is_copy=True)
