"""The gallery file. Its keys are the format, so they stay when the code's names change.

Version 1 also held thresholds for `verify` and for few people. Those are now worked out from the patches.
"""

from typing import Any

import numpy as np

from haarvest._detection import container
from haarvest._util.validation import number
from haarvest.errors import ModelError
from haarvest.recognition._alignment import Alignment
from haarvest.recognition._embedding import Embedding, Templates
from haarvest.recognition._gallery import HEIGHT, WIDTH, Gallery, Indexes
from haarvest.recognition._inputs import checked_name
from haarvest.recognition._model import METHODS, Learned, Model
from haarvest.recognition._open_set import MIN_PEOPLE, Threshold
from haarvest.recognition._settings import SETTING_NAMES, Settings, settings_for

_KIND, _VERSION = "recognizer", 2
_HUGE = 1e20


def to_bytes(method: str, settings: Settings, model: Model | None) -> bytes:
    chosen = {name: getattr(settings, name) for name in SETTING_NAMES[method]}
    header: dict[str, Any] = {"kind": _KIND, "version": _VERSION, "method": method, "settings": chosen, "names": []}
    if model is None:
        return container.pack(header, {})
    learned, alignment = model.learned(), model.alignment
    header |= {"names": model.names, "threshold": model.threshold(), "learned_from": learned.views}
    header["framing"] = {
        "shape": [alignment.shape.real.tolist(), alignment.shape.imag.tolist()],
        "stretch": alignment.stretch,
        "of_crops": alignment.of_crops,
        "crop_size": alignment.crop_size,
        "trusts_crops": alignment.crops_are_aligned,
        "is_quick": alignment.is_quick,
    }
    arrays = {"patches": model.gallery.faces, "person": model.gallery.person, "is_second": model.gallery.is_extra_view}
    arrays |= {f"space/{key}": getattr(learned.embedding, name) for key, name in learned.embedding.stored_as.items()}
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
        settings = settings_for(header["method"], header["settings"])
        return header["method"], settings, _model(header, arrays, settings) if header["names"] else None
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        raise container.damaged(name, error) from error


def _model(header: dict[str, Any], arrays: container.Arrays, settings: Settings) -> Model:
    names = tuple(map(checked_name, header["names"]))
    if len(set(names)) != len(names) or not all((abs(array) < np.float32(_HUGE)).all() for array in arrays.values()):
        raise ValueError("it repeats a name, or holds a number that is out of range")
    gallery = _gallery(arrays, len(names))
    embedding = _embedding(METHODS[header["method"]], arrays, settings)
    probes = embedding.embed(embedding.extract(gallery.faces[:1], settings))
    templates = [_templates(arrays, part, own.shape[1], len(names)) for part, own in enumerate(probes)]
    threshold = None
    if len(names) >= MIN_PEOPLE:
        score, spread = header["bars"][0] if header["version"] == 1 else header["threshold"]
        threshold = Threshold(number("the threshold", score), number("its spread", spread, 1e-9))
    learned = Learned(embedding, templates, int(header["learned_from"]), threshold)
    return Model(header["method"], settings, _alignment(header["framing"]), names, gallery, learned)


def _gallery(arrays: container.Arrays, people: int) -> Gallery:
    patches, is_extra_view = arrays["patches"], arrays["is_second"].astype(bool)
    gallery = Gallery(patches, _owners(arrays["person"], len(patches), people), is_extra_view)
    is_shaped = patches.shape[1:] == (HEIGHT, WIDTH) and is_extra_view.shape == gallery.person.shape
    if patches.dtype != np.uint8 or not is_shaped or gallery.main_views().people != people:
        raise ValueError("its pictures do not match its people")
    return gallery


def _embedding(kind: type[Embedding], arrays: container.Arrays, settings: Settings) -> Embedding:
    own = {name: arrays[f"space/{key}"] for key, name in kind.stored_as.items()}
    embedding, shapes = kind(settings, **own), [array.shape for array in own.values()]
    if not embedding.size or shapes != embedding.shapes() or any(array.itemsize < 4 for array in own.values()):
        raise ValueError("its components do not fit together")
    return embedding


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


def _alignment(stored: dict[str, Any]) -> Alignment:
    x, y = np.array(stored["shape"], np.float64).reshape(2, 5)
    number("the landmarks' extent", float(np.ptp(x) + np.ptp(y)), 1e-3, 1e7)
    number("the landmarks' place", float(abs(x).max() + abs(y).max()), 0, 1e7)
    stretch, size = number("the stretch", stored["stretch"], 1e-6, 1e6), tuple(map(int, stored["crop_size"]))
    is_quick = bool(stored.get("is_quick", False))
    return Alignment(x + 1j * y, stretch, bool(stored["of_crops"]), size, bool(stored["trusts_crops"]), is_quick)
