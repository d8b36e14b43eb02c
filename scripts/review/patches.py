"""The patches that a review's network learns from: varied objects, and the cascade's false alarms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._training.data.augmentation import FIELDS, Augmentation, Positives, systematic_resample
from haarvest._training.data.images import AnnotatedImage, Boxes
from haarvest._training.data.splits import Split
from haarvest._training.matching import Proposer
from haarvest._util.threads import map_on_threads

SIDE = _core.REVIEW_SIDE
Patches = NDArray[np.uint8]

TONE = Augmentation(
    mirror=0.5, gamma=0.35, gamma_bias=0.2, min_contrast=0.5, illumination=0.5, blur=1.4, noise=5, occlusion=0.2
)
PROPOSED = TONE._replace(shift=(3.2, 3.2), scale=0.36, aspect=0.1, degrees=14)
"""How far a cascade's boxes are off,"""
CORRECTED = TONE._replace(shift=(1.6, 1.6), scale=0.15, aspect=0.1, degrees=13)
"""and how far they still are at the second look."""
ALARMING = TONE._replace(shift=(1, 1), scale=0.08, aspect=0.08, degrees=4, blur=1.1, illumination=0.3, occlusion=0)
"""A false alarm that varied more would no longer be hard."""

NEAR_IOU = 0.25  # A box that overlaps an object by more is no false alarm.
EASY_WEIGHT = 0.02  # Of a false alarm that the network already turns down.
MOST_CUT = 0.12  # Of a crop's side.
BURNT_SHARE = 0.12
SLICES = 4  # Only one slice of the pictures is held in a turned copy at a time.


class Supply:
    def __init__(
        self,
        part: Split,
        box: Sequence[float],
        leans: NDArray[np.float64],
        propose: Proposer,
        min_size: float,
        rng: Generator,
        threads: int,
    ) -> None:
        """`box` is the object's box in shares of a crop. A patch shows a whole crop."""
        self._part, self._box, self._propose, self._min_size = part, np.array(box), propose, min_size
        self._leans, self._rng, self._threads = leans, rng, threads
        self._backdrops = [scene for scene in part.images if not len(scene.xyxy)]
        self.framing = (self._box * SIDE).tolist()

    def objects(self, odds: NDArray[np.float64], count: int) -> tuple[Patches, NDArray[np.float32], NDArray[np.intp]]:
        """Patches, their corrections of x, y and size with their leans, and their examples. `odds` is by example."""
        objects, rng = self._part.positives, self._rng
        chosen = rng.permutation(systematic_resample(odds[objects.example], count, rng.random()))
        halves = zip(np.array_split(chosen, 2), (PROPOSED, CORRECTED), strict=True)
        varied = [objects.augment(half, self.framing, jitter, rng) for half, jitter in halves]
        fields, nudges = (np.vstack(parts) for parts in zip(*varied, strict=True))
        leaning = self._leans[objects.example[chosen]] * np.sign(np.linalg.det(fields.view(FIELDS)["map"][:, 0, :, :2]))
        corrections = np.c_[nudges[:, :2], nudges[:, 2:].mean(axis=1), leaning].astype(np.float32)
        return self._draw(objects, fields), corrections, objects.example[chosen]

    def false_alarms(self, review: _core.Review | None, count: int) -> Patches:
        """From a new view of the pictures, the more often the more that the review believes them."""
        shares = enumerate(map(len, np.array_split(np.arange(count), SLICES)))
        return np.vstack([self._false_alarms_in(self._part.images[n::SLICES], review, own) for n, own in shares])

    def _false_alarms_in(self, pictures: list[AnnotatedImage], review: _core.Review | None, count: int) -> Patches:
        rng = self._rng

        def mine(job: tuple[AnnotatedImage, list[bool], float]) -> tuple[AnnotatedImage, Boxes, NDArray[np.float32]]:
            scene, turn, zoom = job
            scene = scene if len(scene.xyxy) else replace(scene, pyramid=scene.pyramid.turned(*turn))
            xyxy = self._propose(scene.pyramid, self._min_size / zoom)[:, :4]
            xyxy = xyxy[iou(xyxy, scene.xyxy).max(axis=1, initial=0) < NEAR_IOU] if len(scene.xyxy) else xyxy.copy()
            return scene, xyxy, review.examine(scene.pyramid, xyxy)[:, 4] if review else np.zeros(len(xyxy), np.float32)

        turns, zooms = (rng.random((len(pictures), 3)) < 0.5).tolist(), rng.uniform(1, 1.6, len(pictures)).tolist()
        jobs = list(zip(pictures, turns, zooms, strict=True))
        scenes, boxes, odds = zip(*map_on_threads(mine, jobs, self._threads), strict=True)
        alarms = Positives(scenes, boxes, self._backdrops, tight=True)
        weights = EASY_WEIGHT + 1 / (1 + np.exp(-2 - np.hstack(odds, dtype=np.float64)))
        chosen = systematic_resample(weights, count, rng.random())
        fields, _ = alarms.augment(chosen, self.framing, ALARMING, rng)
        # Half lose their surroundings as the crops have, or made-up surroundings would be a sign of the object.
        cropped = np.flatnonzero(rng.random(count) < 0.5)
        fields.view(FIELDS)["visible"][cropped, 0] = self._crops_about(alarms.xyxy[chosen[cropped]])
        return self._draw(alarms, fields)

    def _crops_about(self, xyxy: Boxes) -> NDArray[np.float64]:
        sizes = (xyxy[:, 2:] - xyxy[:, :2]) / (self._box[2:] - self._box[:2])
        centres = xyxy[:, :2] + sizes * (0.5 - self._box[:2] + self._rng.uniform(-0.08, 0.08, sizes.shape))
        halves = sizes / 2 * np.exp(self._rng.uniform(-0.2, 0.25, (len(sizes), 1)))
        return np.hstack([centres - halves, centres + halves]).clip(0)

    def _draw(self, objects: Positives, fields: NDArray[np.float32]) -> Patches:
        named, rng, count = fields.view(FIELDS)[:, 0], self._rng, len(fields)
        # A crop's edge would give its box away, so it moves.
        visible = named["visible"]
        sizes = np.minimum(np.tile(visible[:, 2:] - visible[:, :2], 2), SIDE * np.abs(named["map"][:, 1, 1:2]))
        visible += sizes * MOST_CUT * rng.random((count, 4)) ** 3 * (1, 1, -1, -1)
        burnt = rng.random(count) < BURNT_SHARE
        named["gain"][burnt] = rng.uniform(1, 2.5, burnt.sum())
        named["offset"][burnt] = (1 - named["gain"][burnt]) * rng.uniform(0, 100, burnt.sum())
        parts = np.array_split(fields, 4 * self._threads)
        return np.vstack(
            map_on_threads(lambda part: _core.draw(objects.pyramids, part, SIDE, SIDE), parts, self._threads)
        )
