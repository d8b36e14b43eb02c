"""A recogniser in the model file."""

from dataclasses import fields
from typing import Any

import numpy as np

from haarvest.errors import ModelError
from haarvest.models import container
from haarvest.models.options import number
from haarvest.recognition.framing import Framing
from haarvest.recognition.gallery import HEIGHT, WIDTH, Gallery, Indexes
from haarvest.recognition.model import SPACES, Learned, Model
from haarvest.recognition.people import checked_name
from haarvest.recognition.settings import TAKEN_BY, Settings, checked
from haarvest.recognition.space import Space, Templates
from haarvest.recognition.strangers import Bar, Bars

_KIND, _VERSION = "recognizer", 1


def to_bytes(method: str, settings: Settings, model: Model | None) -> bytes:
    chosen = {name: getattr(settings, name) for name in TAKEN_BY[method]}
    header: dict[str, Any] = {"kind": _KIND, "version": _VERSION, "method": method, "settings": chosen, "names": []}
    if model is None:
        return container.pack(header, {})
    learned, framing = model.learned(), model.framing
    shape = [framing.shape.real.tolist(), framing.shape.imag.tolist()]
    header |= {"names": model.names, "framing": {**vars(framing), "shape": shape}}
    header |= {"bars": model.bars(), "learned_from": learned.views}
    arrays = vars(model.gallery) | {f"space/{name}": getattr(learned.space, name) for name in _arrays_of(learned.space)}
    for part, templates in enumerate(learned.templates):
        arrays |= {f"templates/{part}": templates.vectors, f"owners/{part}": templates.person}
    return container.pack(header, arrays)


def from_bytes(content: bytes, name: str) -> tuple[str, Settings, Model | None]:
    header, arrays = container.unpack(content, name)
    if header.get("kind") != _KIND:
        raise ModelError(f"cannot load {name}: it is not a gallery of faces; a detector is opened with haarvest.load")
    try:
        if header["version"] > _VERSION:
            raise ModelError(f"cannot load {name}: it is a gallery from a later haarvest; upgrade haarvest")
        settings = checked(header["method"], header["settings"])
        return header["method"], settings, _model(header, arrays, settings) if header["names"] else None
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        raise container.damaged(name, error) from error


def _arrays_of(space: Space | type[Space]) -> list[str]:
    return [field.name for field in fields(space) if field.name != "settings"]


def _model(header: dict[str, Any], arrays: container.Arrays, settings: Settings) -> Model:
    names = tuple(map(checked_name, header["names"]))
    if len(set(names)) != len(names) or not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("it repeats a name, or holds a number that is not finite")
    patches = arrays["patches"]
    gallery = Gallery(patches, _owners(arrays["person"], len(patches), len(names)), arrays["is_second"].astype(bool))
    if patches.dtype != np.uint8 or patches.shape[1:] != (HEIGHT, WIDTH) or gallery.firsts().people != len(names):
        raise ValueError("its pictures do not match its people")
    kind = SPACES[header["method"]]
    space = kind(settings, *(arrays[f"space/{name}"] for name in _arrays_of(kind)))
    templates = []
    for part in range(len(space.embed(patches[:1]))):
        vectors = arrays[f"templates/{part}"]
        templates.append(Templates(vectors, _owners(arrays[f"owners/{part}"], len(vectors), len(names))))
        if (np.diff(templates[-1].person) < 0).any():
            raise ValueError("its templates are out of order")
    if space.scores(patches[:1], templates).shape != (1, len(names)):
        raise ValueError("its templates do not match its people")
    bars = Bars(*(Bar(number("a bar", score), number("a spread", spread, 1e-9)) for score, spread in header["bars"]))
    learned = Learned(space, templates, int(header["learned_from"]), bars)
    return Model(header["method"], settings, _framing(header["framing"]), names, gallery, learned)


def _owners(person: Any, rows: int, people: int) -> Indexes:
    if person.shape != (rows,) or not np.array_equal(np.unique(person), np.arange(people)):
        raise ValueError("its rows do not match its people")
    return np.asarray(person, np.intp)


def _framing(stored: dict[str, Any]) -> Framing:
    x, y = np.array(stored["shape"], np.float64).reshape(2, 5)
    number("the landmarks' extent", float(np.ptp(x) + np.ptp(y)), 1e-3, 1e7)
    stretch, size = number("the stretch", stored["stretch"], 1e-6, 1e6), tuple(map(int, stored["crop_size"]))
    return Framing(x + 1j * y, stretch, bool(stored["of_crops"]), size, bool(stored["trusts_crops"]))
