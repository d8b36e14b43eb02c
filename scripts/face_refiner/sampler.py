"""Samples the patches that the networks learn from: augmented faces, and the cascade's false positives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._refiner.model import Patch
from haarvest._training.data.augmentation import Augmentation, Positives, systematic_resample
from haarvest._training.data.images import AnnotatedImage, Boxes
from haarvest._training.data.splits import Split
from haarvest._training.matching import Proposer
from haarvest._util.threads import map_on_threads

SIDE = 32
Patches = NDArray[np.uint8]

PHOTOMETRIC = Augmentation(
    mirror=0.5, gamma=0.35, gamma_bias=0.2, min_contrast=0.5, illumination=0.5, blur=1.4, noise=5, occlusion=0.2
)
PROPOSED = PHOTOMETRIC._replace(shift=(3.2, 3.2), scale=0.36, aspect=0.1, degrees=14)
"""A cascade's boxes are about this far off."""
CORRECTED = PHOTOMETRIC._replace(shift=(1.6, 1.6), scale=0.15, aspect=0.1, degrees=13)
"""After the first stage they are about this far off."""
NEGATIVE = PHOTOMETRIC._replace(
    shift=(1, 1), scale=0.08, aspect=0.08, degrees=4, blur=1.1, illumination=0.3, occlusion=0
)
"""A negative that varied more would no longer be hard."""

NEAR_IOU = 0.25  # A box that overlaps an object by more is no negative.
EASY_WEIGHT = 0.02  # A negative that the network already rejects has this weight.
MOST_CUT = 0.12  # At most this share of a crop's side is cut off.
OVEREXPOSED_SHARE = 0.12
SLICES = 4  # Only one slice of the images is held in a rotated copy at a time.


class PatchSampler:
    def __init__(
        self,
        split: Split,
        box: Sequence[float],
        head_shifts: NDArray[np.float64],
        propose: Proposer,
        min_size: float,
        rng: Generator,
        threads: int,
    ) -> None:
        """`box` is the object's box in shares of a crop. A patch shows a whole crop."""
        self._split, self._box, self._propose, self._min_size = split, np.array(box), propose, min_size
        self._head_shifts, self._rng, self._threads = head_shifts, rng, threads
        self._backgrounds = [image for image in split.images if not len(image.xyxy)]
        self.patch = Patch(SIDE, tuple((self._box * SIDE).tolist()), is_standardised=True)

    def positives(
        self, sample_weight: NDArray[np.float64], count: int
    ) -> tuple[Patches, NDArray[np.float32], NDArray[np.intp]]:
        """Return patches, their edge offsets with shape (stage, patch, 4), and the examples that they show."""
        positives, rng = self._split.positives, self._rng
        chosen = rng.permutation(systematic_resample(sample_weight[positives.example], count, rng.random()))
        halves = zip(np.array_split(chosen, 2), (PROPOSED, CORRECTED), strict=True)
        augmented = [positives.augment(half, self.patch.object_box, own, rng) for half, own in halves]
        fields, box_deltas = (np.concatenate(parts) for parts in zip(*augmented, strict=True))
        offsets = np.tile(box_deltas[:, :2], 2) + box_deltas[:, 2:].mean(axis=1, keepdims=True) * (-0.5, -0.5, 0.5, 0.5)
        # The second network expects a face's features in the middle, so only its own box moves on to the whole head.
        head_shifts = self._head_shifts[positives.example[chosen]] * np.sign(np.linalg.det(fields["map"][..., :2]))
        by_stage = np.array([offsets, offsets + np.outer(head_shifts, (1, 0, 1, 0))], np.float32)
        return self._render(positives, fields), by_stage, positives.example[chosen]

    def hard_negatives(self, predictor: _core.Predictor | None, count: int) -> Patches:
        """Mine a new view of the images. A proposal is drawn more often if the predictor gives it a high logit."""
        shares = enumerate(map(len, np.array_split(np.arange(count), SLICES)))
        return np.vstack([self._negatives_in(self._split.images[n::SLICES], predictor, own) for n, own in shares])

    def _negatives_in(self, images: list[AnnotatedImage], predictor: _core.Predictor | None, count: int) -> Patches:
        rng = self._rng

        def mine(job: tuple[AnnotatedImage, list[bool], float]) -> tuple[AnnotatedImage, Boxes, NDArray[np.float32]]:
            image, orientation, zoom = job
            image = image if len(image.xyxy) else replace(image, pyramid=image.pyramid.oriented(*orientation))
            xyxy = self._propose(image.pyramid, self._min_size / zoom)["xyxy"]
            xyxy = xyxy[iou(xyxy, image.xyxy).max(axis=1, initial=0) < NEAR_IOU]
            return image, xyxy, predictor.predict(image.pyramid, xyxy, 1)[1][:, 0] if predictor else np.zeros(len(xyxy))

        orientations, zooms = rng.random((len(images), 3)) < 0.5, rng.uniform(1, 1.6, len(images))
        jobs = list(zip(images, orientations.tolist(), zooms.tolist(), strict=True))
        views, boxes, logits = zip(*map_on_threads(mine, jobs, self._threads), strict=True)
        negatives = Positives(views, boxes, self._backgrounds, tight=True)
        weights = EASY_WEIGHT + 1 / (1 + np.exp(-2 - np.hstack(logits, dtype=np.float64)))
        chosen = systematic_resample(weights, count, rng.random())
        fields, _ = negatives.augment(chosen, self.patch.object_box, NEGATIVE, rng)
        # Half lose their surroundings as the crops have, or made-up surroundings would be a sign of the object.
        cropped = np.flatnonzero(rng.random(count) < 0.5)
        fields["visible"][cropped] = self._crops_about(negatives.xyxy[chosen[cropped]])
        return self._render(negatives, fields)

    def _crops_about(self, xyxy: Boxes) -> NDArray[np.float64]:
        sizes = (xyxy[:, 2:] - xyxy[:, :2]) / (self._box[2:] - self._box[:2])
        centres = xyxy[:, :2] + sizes * (0.5 - self._box[:2] + self._rng.uniform(-0.08, 0.08, sizes.shape))
        halves = sizes / 2 * np.exp(self._rng.uniform(-0.2, 0.25, (len(sizes), 1)))
        return np.hstack([centres - halves, centres + halves]).clip(0)

    def _render(self, objects: Positives, fields: NDArray[np.void]) -> Patches:
        rng, count = self._rng, len(fields)
        # A crop's edge would give its box away, so it moves.
        visible = fields["visible"]
        sizes = np.minimum(np.tile(visible[:, 2:] - visible[:, :2], 2), SIDE * np.abs(fields["map"][:, 1, 1:2]))
        visible += sizes * MOST_CUT * rng.random((count, 4)) ** 3 * (1, 1, -1, -1)
        overexposed = rng.random(count) < OVEREXPOSED_SHARE
        fields["gain"][overexposed] = rng.uniform(1, 2.5, overexposed.sum())
        fields["offset"][overexposed] = (1 - fields["gain"][overexposed]) * rng.uniform(0, 100, overexposed.sum())
        parts = np.array_split(fields, 4 * self._threads)
        return np.vstack(
            map_on_threads(lambda part: _core.render_patches(objects.pyramids, part, SIDE, SIDE), parts, self._threads)
        )
