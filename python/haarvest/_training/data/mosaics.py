"""Builds mosaics for data that comes as crops.

A detector must also learn that a part of an object, or an object seen from too far, is not one. Crops cannot show
that, so they are pasted among the false crops and onto the backgrounds.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle

import numpy as np
from numpy.random import Generator
from PIL import Image

from haarvest import _core
from haarvest._training.data.images import AnnotatedImage

_MOSAIC_SIDE = 600
_OBJECT_SHARE = 0.2  # This share of a mosaic's tiles holds objects.
_PASTED_SHARE = 0.5  # More objects on a background leave fewer of its windows to mine.
_LARGEST_ZOOM = 5


class MosaicBuilder:
    def __init__(
        self,
        image_of: Callable[[int], Image.Image],
        crops: Sequence[tuple[int, int]],
        crop_size: tuple[float, float],
        box: Sequence[float],
        rng: Generator,
    ) -> None:
        """`crops` has each object's example and class, and `box` is the object's box in shares of a crop."""
        self._image_of, self._size, self._box, self._rng = image_of, np.array(crop_size), np.array(box), rng
        self._crops = cycle([crops[i] for i in rng.permutation(len(crops)).tolist()])

    def among(self, false_crops: Sequence[int]) -> Iterator[AnnotatedImage]:
        """Yield mosaics that are tiled with the false crops, each once, and have objects between them."""
        width, height = (self._size * 1.5).round().astype(int).tolist()
        columns, rows = max(2, _MOSAIC_SIDE // width), max(2, _MOSAIC_SIDE // height)
        per_mosaic = round(columns * rows * (1 - _OBJECT_SHARE))
        order = self._rng.permutation(false_crops)
        for start in range(0, len(order), per_mosaic):
            own = order[start : start + per_mosaic].tolist()
            used_rows = min(rows, math.ceil(len(own) / (1 - _OBJECT_SHARE) / columns) + 1)
            mosaic = Image.new(self._image_of(own[0]).mode, (columns * width, used_rows * height))
            places = [
                (i % columns * width, i // columns * height)
                for i in self._rng.permutation(columns * used_rows).tolist()
            ]
            objects = max(1, round(len(places) * _OBJECT_SHARE))
            for place, example in zip(places[objects:], cycle(own)):
                mosaic.paste(self._image_of(example).resize((width, height), Image.Resampling.BILINEAR), place)
            yield self._with_objects(mosaic, places[:objects], (width, height))

    def onto(self, background: int) -> AnnotatedImage:
        """Return a background with objects of one random size on it."""
        mosaic = self._image_of(background).copy()
        mosaic.thumbnail((2 * _MOSAIC_SIDE, 2 * _MOSAIC_SIDE))
        zoom = min(1.1 * _LARGEST_ZOOM ** (self._rng.random() ** 2), *(mosaic.size / self._size))
        width, height = (self._size * zoom).astype(int).clip(1).tolist()
        across, down = (
            range(0, mosaic.width - width + 1, width * 3 // 2),
            range(0, mosaic.height - height + 1, height * 3 // 2),
        )
        places = [(x, y) for y in down for x in across]
        kept = self._rng.permutation(len(places))[: math.ceil(len(places) * _PASTED_SHARE)]
        return self._with_objects(mosaic, [places[i] for i in kept], (width, height))

    def _with_objects(
        self, mosaic: Image.Image, places: list[tuple[int, int]], size: tuple[int, int]
    ) -> AnnotatedImage:
        classes = []
        for place, (example, class_id) in zip(places, self._crops, strict=False):
            mosaic.paste(self._image_of(example).resize(size, Image.Resampling.BILINEAR), place)
            classes.append(class_id)
        xyxy = np.tile(np.reshape(places, (-1, 2)), 2) + self._box * np.tile(size, 2)
        pyramid = _core.Pyramid(np.asarray(mosaic), mosaic.mode == "RGB")
        return AnnotatedImage(
            pyramid, xyxy.astype(np.float32), np.array(classes, np.intp), np.zeros(len(classes), bool)
        )
