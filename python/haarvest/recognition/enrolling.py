"""From users' pictures and names to a gallery."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from haarvest.errors import DataError, PictureError
from haarvest.images import ImageLike
from haarvest.recognition import people
from haarvest.recognition.framing import Framing
from haarvest.recognition.gallery import Gallery
from haarvest.recognition.model import SPACES, Model
from haarvest.recognition.people import Name, warn
from haarvest.recognition.settings import Settings

MAX_PICTURES = 20_000
_SAMPLED_PICTURES, _SAMPLED_EACH = 48, 3


def new_model(method: str, settings: Settings, pictures: list[ImageLike], names: list[Name], order: str) -> Model:
    _check_size(len(pictures))
    places = defaultdict(list)
    for place, name in enumerate(names):
        places[name].append(place)
    each = max(_SAMPLED_EACH, _SAMPLED_PICTURES // len(places))
    sampled = [_spread(own, each) for own in _spread([*places.values()], _SAMPLED_PICTURES // _SAMPLED_EACH)]
    sample = ((people.portrayal(pictures[i], order, i).pixels for i in own) for own in sampled)
    framing = Framing.suiting(sample, is_quick=not SPACES[method].needs_fine_detail)
    return Model(method, settings, framing, tuple(places), _gallery(framing, pictures, names, order))


def enrolled(model: Model, name: Name, pictures: list[ImageLike], order: str) -> Model:
    _check_size(model.gallery.pictures + len(pictures))
    return model.with_person(name, _gallery(model.framing, pictures, [name] * len(pictures), order))


def _spread(items: Sequence[Any], most: int) -> Sequence[Any]:
    return items[:: -(-len(items) // most)]


def _check_size(pictures: int) -> None:
    if pictures > MAX_PICTURES:
        raise DataError(f"a gallery holds up to {MAX_PICTURES:,} pictures, not {pictures:,}; use fewer of each person")


def _gallery(framing: Framing, pictures: list[ImageLike], names: list[Name], order: str) -> Gallery:
    """People are numbered in the order in which they first occur."""
    numbers = {name: place for place, name in enumerate(dict.fromkeys(names))}
    found = (
        (one.name, views)
        for some in people.portrayals(pictures, order)
        for one, views in zip(some, framing.views(some), strict=True)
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
    patches, person, is_second = zip(*rows, strict=True)
    return Gallery(np.concatenate(patches), np.array(person), np.array(is_second))
