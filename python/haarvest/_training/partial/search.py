"""Finds the objects that have no box, by self-training: fit the likeness, adopt the best boxes, and fit it again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.boxes import iou, nms
from haarvest._detection.postprocessing import Nms
from haarvest._refiner.model import Patch
from haarvest._refiner.sampler import jittered, oriented_offsets, stretch, tilts
from haarvest._refiner.symmetry import Symmetry
from haarvest._refiner.trunks import bundled_trunks
from haarvest._training.data.augmentation import Augmentation, Positives
from haarvest._training.data.images import AnnotatedImage, Boxes
from haarvest._training.partial.grid import WINDOW_PATCH, WindowGrid, tiles_of, window_features, window_shapes
from haarvest._training.partial.likeness import Floats, Likeness, Samples
from haarvest._training.trainer import Step

_ROUNDS = {"quick": 2, "normal": 3, "high": 5}
# Larger patches tell an object from its parts better, and cost their area.
_PATCHES = {"quick": Patch.centred(32, 1.4), "normal": Patch.centred(32, 1.4), "high": Patch.centred(48, 1.3)}
_TILES = 800  # Self-training looks at so many, nearest the given boxes. They also bound the memory of a search.
_MOST_ANCHORS = 32  # Only so many of an image's boxes draw tiles to them.
_ANYWHERE, _AROUND_GIVEN, _AROUND_ADOPTED = 2000, 1200, 600  # These count the samples.
_CANDIDATES, _WINDOWS_PER_CANDIDATE = 500, 6  # The large trunk sees so many boxes, and two more for each object.
_TARGET_IOUS = 0.3, 0.75  # A box's target rises from 0 to 1 between these.
_TILT = 7
_AUGMENTATION = Augmentation(gamma=0.2, min_contrast=0.6, blur=1, saturation=0.4, colour_cast=4)
_WINDOW_SHARE = 0.25  # The small trunk's score has this share in the final one.
# This lowers the score of a box whose size is unlike any given one. Without it, self-training drifts to small things,
# which are many and show little.
_SIZE_PENALTY = 1.0
_ADOPTED, _UNSURE = 0.65, 0.5  # These are shares of a usual object's score.
_LEAST_USUAL = 0.8  # Where all objects have a box, the best of the rest must not pass for a usual one.
_EXTRA_ROUNDS, _SETTLED = 2, 3  # A large crowd gets more rounds, while they find this many boxes for each learned.
_GROWTH = 3  # A round adopts at most so many boxes for each that it has learned from.


class Found(NamedTuple):
    """Boxes, best first, with their classes and scores."""

    xyxy: Boxes
    class_id: NDArray[np.intp]
    score: Floats

    def where(self, kept: NDArray[np.bool_] | NDArray[np.intp]) -> Found:
        return Found(self.xyxy[kept], self.class_id[kept], self.score[kept])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))


class Search:
    """Learns from `images`, each of which has a box, and can then search any image.

    Attributes:
        found: The best boxes of the last round in each of `images`, apart from those that it already has.
    """

    _usual_scores: Floats
    _least_response: float

    def __init__(
        self, images: Sequence[AnnotatedImage], classes: int, effort: str, rng: Generator, threads: int
    ) -> None:
        self._patch, self._rounds = _PATCHES[effort], _ROUNDS[effort]
        self._trunk = _core.Predictor(self._patch, [bundled_trunks()["large"]])
        self._images, self._classes, self._rng, self._threads = images, classes, rng, threads
        self._given = [
            Found(one.xyxy[one.is_object], one.class_id[one.is_object], np.ones(one.is_object.sum(), np.float32))
            for one in images
        ]
        given = Found.joined(self._given)
        sizes = given.xyxy[:, 2:] - given.xyxy[:, :2]
        self._log_sides = [np.log(sizes[given.class_id == number]).mean(axis=1) for number in range(classes)]
        self._shapes = window_shapes(sizes)
        self._grids, self._is_whole, quota = [], [], -(-_TILES // len(images))
        for image, own in zip(images, self._given, strict=True):
            tiles = tiles_of(image.pyramid, self._shapes)
            self._grids.append(WindowGrid(image.pyramid, _nearest(tiles, own.xyxy, quota), threads))
            self._is_whole.append(len(tiles) <= quota)
        chosen = [rng.permutation(len(grid.xyxy))[: -(-_ANYWHERE // len(images))] for grid in self._grids]
        self._anywhere = [grid.xyxy[own] for grid, own in zip(self._grids, chosen, strict=True)]
        self._coarse = Likeness(
            np.vstack([*map(WindowGrid.features, self._grids, chosen, strict=True)]), is_normalised=False
        )
        self._fine = Likeness(
            np.vstack([*map(self._features, images, self._anywhere, strict=True)]), is_normalised=True
        )
        self.found = [own.where(own.score < 0) for own in self._given]

    def fit(self) -> Iterator[Step]:
        """Yield after each round. The search is usable after any."""
        adopted = self.found
        for number in range(self._rounds + _EXTRA_ROUNDS):
            known = [Found.joined(pair) for pair in zip(self._given, adopted, strict=True)]
            count = sum(len(own.xyxy) for own in known)
            is_any_adopted = any(len(own.xyxy) for own in adopted)
            self._learn(adopted if is_any_adopted else self._given, known, _AROUND_ADOPTED if number else _AROUND_GIVEN)
            responses = [self._responses(grid) for grid in self._grids]
            candidates = _CANDIDATES + 2 * count
            self._least_response = _kth_best(np.hstack(responses), _WINDOWS_PER_CANDIDATE * candidates)
            self.found = [
                _apart(self._judged(image, grid, own), image)
                for image, grid, own in zip(self._images, self._grids, responses, strict=True)
            ]
            found, before = Found.joined(self.found), Found.joined(adopted).class_id
            self._usual_scores = np.ones(self._classes, np.float32)
            for class_id in np.unique(found.class_id):
                best = -np.sort(-found.score[found.class_id == class_id])
                self._usual_scores[class_id] = best[: max(3, np.sum(before == class_id) // 2)].mean().clip(_LEAST_USUAL)
            least = max(_ADOPTED, _kth_best(self._relative(found), _GROWTH * count))
            adopted = [own.where(self._relative(own) >= least) for own in self.found]
            yield Step(0.0)
            if number + 1 >= self._rounds and np.sum(self._relative(found) >= _ADOPTED) <= _SETTLED * count:
                break

    def unboxed(self, image: AnnotatedImage) -> tuple[Found, Found]:
        """Return the boxes that are taken for objects, and those that may be."""
        if image in self._images and self._is_whole[index := self._images.index(image)]:
            found = self.found[index]
        else:
            tiles = tiles_of(image.pyramid, self._shapes)
            grids = (
                WindowGrid(image.pyramid, tiles[n : n + _TILES], self._threads) for n in range(0, len(tiles), _TILES)
            )
            found = _apart(Found.joined([self._judged(image, grid, self._responses(grid)) for grid in grids]), image)
        scores = self._relative(found)
        return found.where(scores >= _ADOPTED), found.where((scores >= _UNSURE) & (scores < _ADOPTED))

    def _relative(self, found: Found) -> Floats:
        return found.score / self._usual_scores[found.class_id]

    def _learn(self, objects: Sequence[Found], known: Sequence[Found], count: int) -> None:
        """Fit both models to `count` more patches around the objects. `known` has all that count as objects."""
        rng, joined = self._rng, Found.joined(objects)
        weights = 1 / np.bincount(joined.class_id)[joined.class_id]
        chosen = np.sort(rng.choice(len(weights), count, p=weights / weights.sum()))
        xyxy = jittered(joined.xyxy[chosen], rng.uniform(0.02, 0.3, (count, 1)), rng).astype(np.float32)
        groups = np.split(xyxy, np.searchsorted(chosen, np.cumsum([len(own.xyxy) for own in objects]))[:-1])
        targets, offsets, is_near = map(
            np.concatenate, zip(*map(self._labelled, groups, known, strict=True), strict=True)
        )
        orientations = Symmetry(mirror=True, rotation=True).draw(count, rng)
        samples = Samples(targets, oriented_offsets(offsets, orientations), is_near)
        anywhere = np.vstack([own.targets for own in map(self._labelled, self._anywhere, known, strict=True)])
        boxes = Positives(self._images, groups, [], tight=False)
        fields, _ = boxes.augment(np.arange(count), self._patch.object_box, _AUGMENTATION, rng)
        turns = orientations, tilts(_TILT, count, rng)
        stretch(fields, xyxy, WINDOW_PATCH, *turns)
        self._coarse.fit(window_features(boxes.pyramids, fields, self._threads), samples, anywhere)
        stretch(fields, xyxy, self._patch, *turns)
        self._fine.fit(self._trunk.extract(boxes.pyramids, fields, self._threads), samples, anywhere)

    def _labelled(self, xyxy: Boxes, known: Found) -> Samples:
        overlaps, (low, high) = iou(xyxy, known.xyxy), _TARGET_IOUS
        nearest, overlap = known.where(overlaps.argmax(axis=1)), overlaps.max(axis=1)
        targets = np.eye(self._classes)[nearest.class_id] * ((overlap[:, None] - low) / (high - low)).clip(0, 1)
        offsets = (nearest.xyxy - xyxy) / np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)
        return Samples(targets.astype(np.float32), offsets, overlap > low)

    def _responses(self, grid: WindowGrid) -> Floats:
        responses: Floats = np.max([grid.responses(own) + bias for own, bias in self._coarse.on_raw_features()], axis=0)
        return responses

    def _judged(self, image: AnnotatedImage, grid: WindowGrid, responses: Floats) -> Found:
        """Move the promising windows onto what they show, in three steps that each merge them further."""
        chosen = np.flatnonzero(responses >= self._least_response)
        xyxy, coarse = self._coarse.predict(grid.features(chosen), grid.xyxy[chosen])
        scores, most = coarse, len(chosen) // _WINDOWS_PER_CANDIDATE + 2
        for overlap, count in ((0.55, most), (0.65, 2 * most // 3)):
            kept = nms(xyxy, scores.max(axis=1), overlap)[:count]
            coarse, (xyxy, scores) = coarse[kept], self._fine.predict(self._features(image, xyxy[kept]), xyxy[kept])
        scores = (1 - _WINDOW_SHARE) * scores + _WINDOW_SHARE * coarse
        log_sides = np.log(xyxy[:, 2:] - xyxy[:, :2]).mean(axis=1, keepdims=True)
        for class_id, given in enumerate(self._log_sides):
            penalties = _SIZE_PENALTY * np.square(log_sides - given)
            scores[:, class_id] *= np.exp(-penalties.min(axis=1, initial=np.inf))
        xyxy = xyxy.clip(0, [image.pyramid.width, image.pyramid.height] * 2).astype(np.float32)
        found = Found(xyxy, scores.argmax(axis=1), scores.max(axis=1))
        return found.where((found.score > 0) & (xyxy[:, 2:] > xyxy[:, :2] + 2).all(axis=1))

    def _features(self, image: AnnotatedImage, xyxy: Boxes) -> NDArray[np.int16]:
        fields = _core.new_augmentations(len(xyxy))
        fields["visible"][:, 2:] = image.pyramid.width, image.pyramid.height
        stretch(fields, xyxy, self._patch)
        return self._trunk.extract([image.pyramid], fields, self._threads)


def _apart(found: Found, image: AnnotatedImage) -> Found:
    """Keep one box for each thing that has none yet, of any class."""
    count = len(image.xyxy)
    ranks = np.hstack([np.full(count, 1e9), found.score])
    kept = nms(np.vstack([image.xyxy, found.xyxy]), ranks, Nms().iou, Nms().of_smaller)
    return found.where(kept[kept >= count] - count)


def _nearest(tiles: Boxes, xyxy: Boxes, count: int) -> Boxes:
    """Return the tiles that lie nearest the boxes."""
    distances = np.full(len(tiles), np.inf)
    for box in xyxy[:_MOST_ANCHORS]:
        distances = np.minimum(
            distances, np.hypot(*np.maximum(tiles[:, :2] - box[2:], box[:2] - tiles[:, 2:]).clip(0).T)
        )
    nearest: Boxes = tiles[np.argsort(distances, kind="stable")[:count]]
    return nearest


def _kth_best(values: Floats, count: int) -> float:
    return float(np.partition(values, -count)[-count]) if len(values) > count else float(values.min(initial=np.inf))
