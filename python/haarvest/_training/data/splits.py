"""The decoded data, and its training and validation splits for one class."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from haarvest._image.reading import to_pillow
from haarvest._training.data.augmentation import Positives
from haarvest._training.data.images import AnnotatedImage, Boxes, load
from haarvest._training.data.mosaics import MosaicBuilder
from haarvest.datasets import Dataset, Example
from haarvest.errors import DataError, warn

WHOLE_CROP = (0.0, 0.0, 1.0, 1.0)
FEWEST_TO_HOLD_OUT = 8  # With fewer images, holding some out would cost more than the estimate is worth.
_ENOUGH_MOSAICS, _MOST_MOSAICS = 600, 1200  # More mosaics give mining more near misses, and take memory.


@dataclass(frozen=True)
class Split:
    """Some of the images, as seen for one class."""

    examples: Sequence[int]
    positives: Positives
    other_classes: Positives
    """These are the boxes of other classes."""
    images: list[AnnotatedImage]
    """Mining and validation scan these."""


class TrainingData:
    held_out: list[int] | None = None
    """If these examples are set, every class holds them out, so that models can be compared on them."""

    def __init__(
        self,
        dataset: Dataset,
        backgrounds: Sequence[Example],
        *,
        colour: bool | None,
        finest_shrink: float,
        box: Sequence[float] = WHOLE_CROP,
        threads: int,
    ) -> None:
        """`box` is the object's box in shares of a crop, if the data is crops."""
        self.classes, self.is_crops, self.box = dataset.classes, dataset.crops, box
        self.examples = [*dataset.examples, *backgrounds]
        if tuple(box) != WHOLE_CROP:
            self.examples = [replace(one, xyxy=_inner(one.xyxy, box)) for one in self.examples]
        self.sample_weight = np.array([example.weight for example in self.examples], np.float64)
        numbers = {group: n for n, group in enumerate(sorted({one.group for one in self.examples if one.group}))}
        self.groups = np.array([numbers.get(example.group or "", -1) for example in self.examples], np.intp)
        loaded = load(self.examples, colour, finest_shrink, threads)
        self._loaded = {number: one for number, one in enumerate(loaded) if one}
        with_objects = [number for number in self._loaded if len(self.examples[number].xyxy)]
        if not with_objects:
            raise DataError("none of the pictures with objects can be read")
        if self.is_crops and len(with_objects) == len(self._loaded):
            raise DataError("crops need pictures without the object too: add a false/ folder, or pass negatives")
        self.is_colour = any(one.is_colour for one in self._loaded.values()) if colour else self._suits_colour()

    def _suits_colour(self) -> bool:
        """Tell whether some class comes mostly in colour, and colour alone would not tell it from the negatives."""
        shares = [np.mean([self._loaded[n].is_colour for n in own]) for own in self._images_by_class.values()]
        if max(shares, default=0) < 0.5:
            return False
        if not self.is_crops:  # Each image brings negatives that are as colourful as its own background.
            return True
        empty = [one for number, one in self._loaded.items() if not len(self.examples[number].xyxy)]
        # Other classes are coloured negatives, so with several it is enough that the background is neutral by nature.
        if np.mean([one.has_colour_channels if len(shares) > 1 else one.is_colour for one in empty]) >= 0.5:
            return True
        if len(shares) > 1:
            warn("colour is not used, since the crops have it but the negatives are grey; add negatives in colour")
        return False

    @property
    def readable(self) -> list[int]:
        """The examples that could be decoded."""
        return list(self._loaded)

    def images_of(self, class_id: int) -> NDArray[np.intp]:
        """Return the examples that show the class."""
        return np.array(self._images_by_class.get(class_id, []), np.intp)

    @cached_property
    def _images_by_class(self) -> dict[int, list[int]]:
        by_class: dict[int, list[int]] = {}
        for number, one in self._loaded.items():
            for class_id in {class_id for chip in one.chips for class_id in chip.class_id[~chip.ignore].tolist()}:
                by_class.setdefault(class_id, []).append(number)
        return by_class

    def split(self, class_id: int, share: float, rng: Generator) -> tuple[list[int], list[int]]:
        """Return the examples to learn from, and those to hold out: none, if too few show the class."""
        if self.held_out is not None:
            return sorted(self._loaded.keys() - set(self.held_out)), self.held_out
        own = self.images_of(class_id)
        others = np.setdiff1d(list(self._loaded), own)
        if len(own) < FEWEST_TO_HOLD_OUT or (self.is_crops and self._count_empty(others) < FEWEST_TO_HOLD_OUT):
            return list(self._loaded), []
        held = {n for group in (own, others) for n in rng.permutation(group)[: round(share * len(group))].tolist()}
        return [number for number in self._loaded if number not in held], sorted(held)

    def subset(self, examples: Sequence[int], class_id: int, crop_size: tuple[float, float], rng: Generator) -> Split:
        """Return these examples as a split for one class. `crop_size` is the size at which the detector sees a crop."""
        chips, views = self.chips(examples), self.views(examples)
        backgrounds = [view for view in views if not len(view.xyxy)]
        own = [chip.objects(class_id) for chip in chips]
        other_classes = [
            chip.xyxy[(chip.class_id != class_id) & ~chip.ignore]
            for chip in chips
            if len(self.classes) > 1 or not self.is_crops
        ]
        return Split(
            examples,
            Positives(chips, own, backgrounds, self.is_crops),
            Positives(chips[: len(other_classes)], other_classes, backgrounds, self.is_crops),
            self._mosaics_of(chips, backgrounds, crop_size, rng) if self.is_crops else views,
        )

    def chips(self, examples: Iterable[int]) -> list[AnnotatedImage]:
        """Return the images that these examples' objects are cut from."""
        return [chip for number in examples for chip in self._loaded[number].chips if len(chip.xyxy)]

    def views(self, examples: Iterable[int]) -> list[AnnotatedImage]:
        """Return the images that show these examples as a whole."""
        return [view for number in examples for view in self._loaded[number].views]

    def places(self, boxes: Iterable[tuple[AnnotatedImage, Boxes]]) -> list[dict[str, Any]]:
        """List boxes in their examples' pixels."""
        return [
            place_of(self.examples[image.example], image, xyxy)
            for image, xyxy in boxes
            if image.example >= 0 and not image.is_copy
        ]

    def _count_empty(self, examples: NDArray[np.intp]) -> int:
        return sum(not len(self.examples[number].xyxy) for number in examples.tolist())

    def _mosaics_of(
        self, crops: list[AnnotatedImage], empty: list[AnnotatedImage], crop_size: tuple[float, float], rng: Generator
    ) -> list[AnnotatedImage]:
        mosaic_builder = MosaicBuilder(
            self._image_of, [(crop.example, crop.class_id[0]) for crop in crops], crop_size, self.box, rng
        )
        largest_crop = 3 * np.median([crop.area * crop.shrink**2 for crop in crops])
        false_crops = [image.example for image in empty if image.area * image.shrink**2 <= largest_crop]
        large = [image for image in empty if image.area * image.shrink**2 > largest_crop]
        # A few false crops among many backgrounds are not worth a mosaic.
        mosaics = [*mosaic_builder.among(false_crops)] if len(false_crops) > len(large) / 10 else []
        if large:
            count = min(len(crops) // 10 + 2, max(_ENOUGH_MOSAICS, len(crops) // 24), _MOST_MOSAICS)
            mosaics += [
                mosaic_builder.onto(large[i].example) for i in np.resize(rng.permutation(len(large)), count).tolist()
            ]
        return [*large, *mosaics]

    def _image_of(self, number: int) -> Image.Image:
        pixels, example = self._loaded[number].pixels, self.examples[number]
        image = to_pillow(example.image, example.order) if pixels is None else Image.fromarray(pixels)
        mode = "RGB" if self.is_colour else "L"
        return image if image.mode == mode else image.convert(mode)


def place_of(example: Example, image: AnnotatedImage, xyxy: Boxes) -> dict[str, Any]:
    """Describe a box in its example's pixels. Reports get shared, so an image is named by its own folder alone."""
    return {
        "source": "/".join(PurePath(example.name).parts[-2:]),
        "xyxy": (xyxy * image.shrink + image.origin * 2).round().clip(0).astype(int).tolist(),
    }


def _inner(xyxy: NDArray[np.float32], shares: Sequence[float]) -> NDArray[np.float32]:
    corners, sizes = xyxy[:, [0, 1, 0, 1]], xyxy[:, [2, 3, 2, 3]] - xyxy[:, [0, 1, 0, 1]]
    inner: NDArray[np.float32] = (corners + sizes * shares).astype(np.float32)
    return inner
