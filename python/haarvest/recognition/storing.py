"""A recogniser in the model file."""

from dataclasses import fields
from typing import Any

import numpy as np

from haarvest._detection import container
from haarvest._util.validation import number
from haarvest.errors import ModelError
from haarvest.recognition.framing import Framing
from haarvest.recognition.gallery import HEIGHT, WIDTH, Gallery, Indexes
from haarvest.recognition.model import SPACES, Learned, Model
from haarvest.recognition.people import checked_name
from haarvest.recognition.settings import TAKEN_BY, Settings, checked
from haarvest.recognition.space import Space, Templates
from haarvest.recognition.strangers import Bar, Bars

_KIND, _VERSION = "recognizer", 1
_HUGE = 1e20


def to_bytes(method: str, settings: Settings, model: Model | None) -> bytes:
    chosen = {name: getattr(settings, name) for name in TAKEN_BY[method]}
    header: dict[str, Any] = {"kind": _KIND, "version": _VERSION, "method": method, "settings": chosen, "names": []}
    if model is None:
        return container.pack(header, {})
    learned, framing = model.learned(), model.framing
    shape = [framing.shape.real.tolist(), framing.shape.imag.tolist()]
    header |= {"names": model.names, "framing": {**vars(framing), "shape": shape}}
    header |= {"bars": model.bars(), "learned_from": learned.views}
    arrays = {"patches": model.gallery.faces, "person": model.gallery.person, "is_second": model.gallery.is_second}
    arrays |= {f"space/{name}": getattr(learned.space, name) for name in _arrays_of(learned.space)}
    for part, templates in enumerate(learned.templates):
        arrays |= {f"templates/{part}": templates.vectors, f"owners/{part}": templates.person}
    return container.pack(header, arrays)


def from_bytes(content: bytes, name: str) -> tuple[str, Settings, Model | None]:
    if not content.startswith(container.MAGIC):
        raise ModelError(f"cannot load {name}: it is not a gallery of faces, which `recognize fit` or `save` writes")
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
    if len(set(names)) != len(names) or not all((abs(array) < np.float32(_HUGE)).all() for array in arrays.values()):
        raise ValueError("it repeats a name, or holds a number that is out of range")
    gallery = _gallery(arrays, len(names))
    space = _space(SPACES[header["method"]], arrays, settings)
    probes = space.embed(space.describe(gallery.faces[:1], settings))
    templates = [_templates(arrays, part, own.shape[1], len(names)) for part, own in enumerate(probes)]
    bars = Bars(*(Bar(number("a bar", score), number("a spread", spread, 1e-9)) for score, spread in header["bars"]))
    learned = Learned(space, templates, int(header["learned_from"]), bars)
    return Model(header["method"], settings, _framing(header["framing"]), names, gallery, learned)


def _gallery(arrays: container.Arrays, people: int) -> Gallery:
    patches, is_second = arrays["patches"], arrays["is_second"].astype(bool)
    gallery = Gallery(patches, _owners(arrays["person"], len(patches), people), is_second)
    is_shaped = patches.shape[1:] == (HEIGHT, WIDTH) and is_second.shape == gallery.person.shape
    if patches.dtype != np.uint8 or not is_shaped or gallery.firsts().people != people:
        raise ValueError("its pictures do not match its people")
    return gallery


def _space(kind: type[Space], arrays: container.Arrays, settings: Settings) -> Space:
    own = [arrays[f"space/{name}"] for name in _arrays_of(kind)]
    space = kind(settings, *own)
    if not space.size or [array.shape for array in own] != space.shapes() or any(array.itemsize < 4 for array in own):
        raise ValueError("its components do not fit together")
    return space


def _templates(arrays: container.Arrays, part: int, length: int, people: int) -> Templates:
    vectors = arrays[f"templates/{part}"]
    person = _owners(arrays[f"owners/{part}"], len(vectors), people)
    if vectors.shape[1:] != (length,) or (np.diff(person) < 0).any():
        raise ValueError("its templates do not fit its components, or are out of order")
    return Templates(vectors, person)


def _owners(person: Any, rows: int, people: int) -> Indexes:
    if person.shape != (rows,) or not np.array_equal(np.unique(person), np.arange(people)):
        raise ValueError("its rows do not match its people")
    return np.asarray(person, np.intp)


def _framing(stored: dict[str, Any]) -> Framing:
    x, y = np.array(stored["shape"], np.float64).reshape(2, 5)
    number("the landmarks' extent", float(np.ptp(x) + np.ptp(y)), 1e-3, 1e7)
    number("the landmarks' place", float(abs(x).max() + abs(y).max()), 0, 1e7)
    stretch, size = number("the stretch", stored["stretch"], 1e-6, 1e6), tuple(map(int, stored["crop_size"]))
    is_quick = bool(stored.get("is_quick", False))
    return Framing(x + 1j * y, stretch, bool(stored["of_crops"]), size, bool(stored["trusts_crops"]), is_quick)
