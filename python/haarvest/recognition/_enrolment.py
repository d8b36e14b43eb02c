"""Turning users' images and names into a gallery."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from haarvest._image.reading import ImageLike
from haarvest.errors import DataError, PictureError, warn
from haarvest.recognition._alignment import Alignment
from haarvest.recognition._gallery import Gallery
from haarvest.recognition._inputs import Name, face_image, face_images
from haarvest.recognition._model import METHODS, Model
from haarvest.recognition._settings import Settings

MAX_IMAGES = 20_000
_SAMPLED_IMAGES, _SAMPLED_EACH = 48, 3  # A larger sample steadies the alignment, and costs a detection each.


def new_model(method: str, settings: Settings, images: list[ImageLike], names: list[Name], order: str) -> Model:
    _check_size(len(images))
    places = defaultdict(list)
    for place, name in enumerate(names):
        places[name].append(place)
    each = max(_SAMPLED_EACH, _SAMPLED_IMAGES // len(places))
    people = _evenly_sampled([*places.values()], _SAMPLED_IMAGES // _SAMPLED_EACH)
    sample = ((face_image(images[i], order, i).pixels for i in _evenly_sampled(own, each)) for own in people)
    alignment = Alignment.for_sample(sample, is_quick=not METHODS[method].needs_fine_detail)
    return Model(method, settings, alignment, tuple(places), _gallery(alignment, images, names, order))


def enrolled(model: Model, name: Name, images: list[ImageLike], order: str) -> Model:
    _check_size(model.gallery.images + len(images))
    return model.with_person(name, _gallery(model.alignment, images, [name] * len(images), order))


def _evenly_sampled(items: Sequence[Any], most: int) -> Sequence[Any]:
    return items[:: -(-len(items) // most)]


def _check_size(images: int) -> None:
    if images > MAX_IMAGES:
        raise DataError(f"a gallery holds up to {MAX_IMAGES:,} pictures, not {images:,}; use fewer of each person")


def _gallery(alignment: Alignment, images: list[ImageLike], names: list[Name], order: str) -> Gallery:
    """Align the faces, and number their people in the order in which they first occur."""
    numbers = {name: place for place, name in enumerate(dict.fromkeys(names))}
    found = (
        (one.name, views)
        for some in face_images(images, order)
        for one, views in zip(some, alignment.views(some), strict=True)
    )
    rows, faceless = [], {}
    for name, (source, views) in zip(names, found, strict=True):
        rows += [(patch, numbers[name], place > 0) for place, patch in enumerate(views)]
        if not views:
            faceless[source] = name
    seen = {person for _, person, _ in rows}
    for source, name in faceless.items():
        if numbers[name] not in seen:
            raise PictureError(f"no face was found in {source} or any other picture of {name}; use a clearer one")
        warn(f"no face was found in {source}, so it is left out")
    patches, person, is_extra_view = zip(*rows, strict=True)
    return Gallery(np.concatenate(patches), np.array(person), np.array(is_extra_view))
