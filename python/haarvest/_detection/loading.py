"""From a name, a path or bytes to the right kind of detector."""

import os
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from haarvest._detection import container
from haarvest._detection.detector import Detector
from haarvest.detections import Detections
from haarvest.errors import ModelError, cause_of
from haarvest.files import FilePath
from haarvest.images import ImageLike

BUNDLED = ("face", "person")
MAX_MODEL_BYTES = 256 << 20

# Each kind's module and class, imported when a model needs it.
_KINDS = {
    "cascade": ("haarvest._methods.opencv_cascade.model", "CascadeDetector"),
    "evolved": ("haarvest._methods.evolve.model", "EvolvedDetector"),
    "forest": ("haarvest._methods.trees.model", "ForestDetector"),
    "hog": ("haarvest._methods.hog.model", "HogDetector"),
    "reviewed": ("haarvest._methods.evolve.reviewed", "ReviewedDetector"),
    "viola-jones": ("haarvest._methods.viola_jones.model", "ViolaJonesDetector"),
    "vote": ("haarvest._methods.haar.model", "VoteDetector"),
}


def load(model: FilePath | bytes | Detector = "face") -> Detector:
    """Load a bundled model by name, a model file by path, or a model file's bytes."""
    if isinstance(model, Detector):
        return model
    if isinstance(model, bytes | bytearray | memoryview):
        return _from_bytes(bytes(model), "the model's bytes")
    if not isinstance(model, str | os.PathLike):
        raise ModelError(f"a model is a name, a path or bytes, not {type(model).__name__}")
    if model in BUNDLED:
        return _bundled(model)
    return _from_bytes(read_model_file(model), os.fsdecode(model))


def detect(image: ImageLike, **options: Any) -> Detections:
    """Find faces with the bundled model. The options are those of calling a `Detector`."""
    return _bundled("face")(image, **options)


def read_model_file(path: FilePath) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:  # noqa: PTH111, PTH123
            content = file.read(MAX_MODEL_BYTES + 1)
    except IsADirectoryError:
        raise ModelError(f"cannot load {path}: it is a folder, where a model was expected") from None
    except (OSError, ValueError) as error:
        is_bare_name = Path(path).stem == path
        hint = f" (the bundled models are: {', '.join(BUNDLED)})" if is_bare_name else ""
        raise ModelError(f"cannot load {path}: {cause_of(error)}{hint}") from error
    if len(content) > MAX_MODEL_BYTES:
        raise ModelError(f"cannot load {path}: it is larger than a model may be ({MAX_MODEL_BYTES >> 20} MB)")
    return content


@cache
def _bundled(name: str) -> Detector:
    return load(Path(__file__).with_name("bundled") / f"{name}.hv")


def _from_bytes(content: bytes, name: str) -> Detector:
    if not content.startswith(container.MAGIC):
        if b"<opencv_storage" in content or content.startswith(b"<?xml"):
            from haarvest._methods.opencv_cascade.model import CascadeDetector

            return CascadeDetector.from_xml(content, name)
        raise ModelError(f"cannot load {name}: {_what_else(content)}")
    header, arrays = container.unpack(content, name)
    try:
        if header["kind"] not in _KINDS:
            raise ModelError(f"cannot load {name}: this haarvest has no detector of the kind {header['kind']!r}")
        module, class_name = _KINDS[header["kind"]]
        detector: Detector = getattr(import_module(module), class_name)(header, arrays)
    except (LookupError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
        raise container.damaged(name, error) from error
    return detector


def _what_else(content: bytes) -> str:
    start = content[:2048].lower()
    if b"<html" in start or b"<!doctype html" in start:
        return "it is an HTML page, not a model; download the raw file instead"
    return "it is not a haarvest model" if content else "it is empty"
