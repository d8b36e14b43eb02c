"""Chooses the patches that a head learns from: boxes near objects, the proposer's boxes, and boxes anywhere."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._refiner.data import RefinerData
from haarvest._refiner.head import Targets
from haarvest._refiner.hyperparameters import Hyperparameters, StageParameters
from haarvest._refiner.model import Patch
from haarvest._training.data.augmentation import Positives, systematic_resample
from haarvest._training.data.balancing import GroupBalancer
from haarvest._training.data.images import AnnotatedImage, Boxes

_PROPOSAL_JITTER = 0.05  # A false alarm that moved further would no longer be hard.
_CROPPED_SHARE = 0.05  # These patches show nothing beyond their box, like the crops that `classify` is given.
_UNIT_BOX = np.array([[-0.5, -0.5], [0.5, 0.5]])
_UPRIGHT = np.eye(2)
_NEAR_IOU = 0.25  # A box that overlaps an object by more learns to move onto it.
_IOU_CHUNK = 1024  # A crowd's IoUs are worked out for so many boxes at a time, which bounds memory.


class BoxPool(NamedTuple):
    """Boxes to draw from, each with the index of its image and the weight of its chance."""

    image_index: NDArray[np.intp]
    xyxy: Boxes
    weight: NDArray[np.float64]

    @classmethod
    def of(cls, boxes: Sequence[Boxes], weights: Sequence[NDArray[np.floating]]) -> BoxPool:
        """Join each image's boxes and weights."""
        index = np.repeat(np.arange(len(boxes)), [len(own) for own in boxes])
        return cls(index, np.vstack(boxes), np.hstack(weights).astype(np.float64))

    def draw(self, count: int, image_weights: NDArray[np.float64], rng: Generator) -> tuple[NDArray[np.intp], Boxes]:
        """Return the image indexes and the boxes of `count` draws, or of none if no box has any weight."""
        if not (weights := self.weight * image_weights[self.image_index]).any():
            return self.image_index[:0], self.xyxy[:0]
        chosen = systematic_resample(weights, count, rng.random())
        return self.image_index[chosen], self.xyxy[chosen]


class Patches(NamedTuple):
    """How to cut each patch from `pyramids`, what the head should say of it, and whether its image is held out."""

    pyramids: Sequence[_core.Pyramid]
    fields: NDArray[np.void]
    targets: Targets
    is_held_out: NDArray[np.bool_]


class PatchSampler:
    def __init__(self, data: RefinerData, classes: Sequence[int], params: Hyperparameters, rng: Generator) -> None:
        chips, self._balancer = data.chips, GroupBalancer(data.source.sample_weight, data.source.groups)
        self._chips, self._views, self._symmetry, self._is_crops = (
            chips,
            list(data.views),
            data.symmetry,
            data.source.is_crops,
        )
        self._classes, self._params, self._rng = classes, params, rng
        self._is_held_out = np.array([image in data.held_out for image in (*chips, *data.views)])
        class_ids = [chip.class_id[chip.is_object] for chip in chips]
        # A rare class gets more than its share of the patches, though less than an equal one.
        class_weight = np.bincount(np.hstack(class_ids)).clip(1) ** -0.5
        self._objects = BoxPool.of(
            [chip.xyxy[chip.is_object] for chip in chips], [class_weight[own] for own in class_ids]
        )

    def rebalance(self, examples: NDArray[np.intp], scores: NDArray[np.float32]) -> None:
        """Draw more often from the groups whose objects score low. A mosaic's objects have the example -1."""
        self._balancer.update(examples[examples >= 0], scores[examples >= 0])

    def ignore(self, view_index: int, xyxy: Boxes) -> None:
        """Keep these boxes of a view out of the negatives from now on."""
        view, added = self._views[view_index], np.ones(len(xyxy), np.intp)
        class_id, ignore = np.append(view.class_id, -added), np.append(view.ignore, added > 0)
        self._views[view_index] = replace(view, xyxy=np.vstack([view.xyxy, xyxy]), class_id=class_id, ignore=ignore)

    def draw(self, patch: Patch, proposals: BoxPool, stage: StageParameters) -> Patches:
        """Draw the stage's patches. The proposals' image indexes are those of the views."""
        rng, count, (object_share, proposal_share) = self._rng, stage.patches, stage.shares
        on_chips, objects = self._objects.draw(round(count * object_share), self._weights(self._chips), rng)
        on_views, proposed = proposals.draw(round(count * proposal_share), self._weights(self._views), rng)
        anywhere, random_boxes = self._anywhere(count - len(objects) - len(proposed))
        index = np.hstack([on_chips, len(self._chips) + on_views, len(self._chips) + anywhere])
        spreads = rng.uniform(0.02, stage.jitter, (len(objects), 1))
        xyxy = np.vstack([jittered(objects, spreads, rng), jittered(proposed, _PROPOSAL_JITTER, rng), random_boxes])
        images, order = [*self._chips, *self._views], np.argsort(index, kind="stable")
        groups = np.split(xyxy[order].astype(np.float32), np.cumsum(np.bincount(index, minlength=len(images)))[:-1])
        labelled = [self._labelled(image, boxes) for image, boxes in zip(images, groups, strict=True)]
        backgrounds = [view for view in self._views if not len(view.xyxy)]
        positives = Positives(images, [one[0] for one in labelled], backgrounds, self._is_crops)
        _, class_id, overlap, offsets = (np.concatenate(parts) for parts in zip(*labelled, strict=True))
        orientations = self._symmetry.draw(len(positives), rng)
        low, high = stage.target_ious
        targets = Targets(
            np.searchsorted(self._classes, class_id),
            ((overlap - low) / (high - low)).clip(0, 1).astype(np.float32),
            oriented_offsets(offsets, orientations),
            (self._params.box_weight * (overlap > _NEAR_IOU)).astype(np.float32),
        )
        is_held_out = np.repeat(self._is_held_out, [len(one[0]) for one in labelled])
        return Patches(positives.pyramids, self._fields(positives, patch, orientations), targets, is_held_out)

    def _weights(self, images: Sequence[AnnotatedImage]) -> NDArray[np.float64]:
        """Return the weight of each image's example, or 1 for a mosaic."""
        return np.append(self._balancer.sample_weight, 1)[[image.example for image in images]]

    def _anywhere(self, count: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        rng = self._rng
        index = systematic_resample(self._weights(self._views), count, rng.random())
        like = rng.choice(self._objects.xyxy, count)
        sizes = np.array([(view.pyramid.width, view.pyramid.height) for view in self._views])[index]
        centres, sides = rng.random((count, 2)) * sizes, like[:, 2:] - like[:, :2]
        return index, jittered(np.hstack([centres - sides / 2, centres + sides / 2]), 0.35, rng)

    def _labelled(
        self, image: AnnotatedImage, boxes: Boxes
    ) -> tuple[Boxes, NDArray[np.intp], NDArray[np.floating], NDArray[np.floating]]:
        """Return the boxes whose meaning is sure, and the class, IoU and offsets of each one's nearest object."""
        if not (len(image.xyxy) and len(boxes)):
            count = len(boxes) * image.is_complete
            return boxes[:count], np.zeros(count, np.intp), np.zeros(count), np.zeros((count, 4))
        chunks = (iou(boxes[start : start + _IOU_CHUNK], image.xyxy) for start in range(0, len(boxes), _IOU_CHUNK))
        nearest, overlap = map(np.hstack, zip(*((one.argmax(axis=1), one.max(axis=1)) for one in chunks), strict=True))
        is_near = overlap > _NEAR_IOU
        is_unsure = (image.ignore[nearest] & is_near) | (~is_near & (not image.is_complete))
        # A box of a class that is not trained is background, unless it is ignored.
        overlap = np.where(image.class_id[nearest] < 0, 0, overlap)[~is_unsure]
        boxes, nearest = boxes[~is_unsure], nearest[~is_unsure]
        offsets = (image.xyxy[nearest] - boxes) / np.tile(boxes[:, 2:] - boxes[:, :2], 2)
        return boxes, image.class_id[nearest].clip(0), overlap, offsets

    def _fields(self, boxes: Positives, patch: Patch, orientations: NDArray[np.float64]) -> NDArray[np.void]:
        """Give each patch its light and surround from the common augmentation, and stretch it to its box."""
        rng, count, augmentation = self._rng, len(boxes), self._params.augmentation
        fields, _ = boxes.augment(np.arange(count), patch.object_box, augmentation, rng)
        xyxy = boxes.xyxy
        stretch(fields, xyxy, patch, orientations, tilts(augmentation.degrees, count, rng))
        # Where objects come as crops, negatives must lose their surround too, or its lack would be a sign of an object.
        cropped = np.flatnonzero(rng.random(count) < (0.5 if self._is_crops else _CROPPED_SHARE))
        shown = jittered(xyxy[cropped], 0.12 if self._is_crops else 0.02, rng)
        fields["visible"][cropped] = shown.clip(0, np.tile(fields["visible"][cropped, 2:], 2))
        return fields


def tilts(degrees: float, count: int, rng: Generator) -> NDArray[np.float64]:
    """Return the matrices of random tilts with this standard deviation."""
    tilt = np.radians(rng.normal(0, degrees, count))
    return np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]]).transpose(2, 0, 1)


def stretch(
    fields: NDArray[np.void],
    xyxy: Boxes,
    patch: Patch,
    orientations: NDArray[np.float64] = _UPRIGHT,
    rotations: NDArray[np.float64] = _UPRIGHT,
) -> None:
    """Set the fields' maps so that each box fills the patch's square object box."""
    near, _, far, _ = patch.object_box
    linear = rotations @ (((xyxy[:, 2:] - xyxy[:, :2]) / (far - near))[:, :, None] * orientations)
    fields["map"][..., :2] = linear
    fields["map"][..., 2] = (xyxy[:, :2] + xyxy[:, 2:]) / 2 - linear.sum(axis=2) * (near + far) / 2


def oriented_offsets(offsets: NDArray[np.floating], orientations: NDArray[np.float64]) -> NDArray[np.float32]:
    """Return the edges' offsets as they are in patches of these orientations."""
    corners = (offsets.reshape(-1, 2, 2) + _UNIT_BOX) @ orientations
    return np.asarray(np.sort(corners, axis=1) - _UNIT_BOX, np.float32).reshape(-1, 4)


def jittered(xyxy: NDArray[np.floating], spread: NDArray[np.float64] | float, rng: Generator) -> NDArray[np.float64]:
    """Shift, scale and stretch boxes. The further one moves, the squarer it may get, as a proposer's boxes are."""
    sides, noise = xyxy[:, 2:] - xyxy[:, :2], rng.normal(size=(len(xyxy), 4)).clip(-2.5, 2.5) * spread
    mean_side = np.sqrt(sides.prod(axis=1, keepdims=True))
    sides = mean_side * (sides / mean_side) ** (1 - np.minimum(3 * spread * rng.random((len(xyxy), 1)), 1))
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2 + 0.8 * noise[:, :2] * sides
    sides = np.maximum(sides * np.exp(1.3 * noise[:, 2:3] + noise[:, 3:] * (0.7, -0.7)), 1)
    return np.hstack([centres - sides / 2, centres + sides / 2])
