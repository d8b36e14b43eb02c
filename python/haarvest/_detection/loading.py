"""Loads the right kind of detector from a name, a path or bytes."""

import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from haarvest._detection import container
from haarvest._detection.detections import Detections
from haarvest._detection.detector import Detector
from haarvest._image.reading import ImageLike
from haarvest._methods import DETECTORS, detector_class
from haarvest._util.files import FilePath
from haarvest.errors import ModelError, cause_of

BUNDLED = ("face", "face-wild", "person")
MAX_MODEL_BYTES = 256 << 20


def load(model: FilePath | bytes | Detector = "face") -> Detector:
    """Load a detector.

    Args:
        model: The name of a bundled model (`"face"`, `"face-wild"` or `"person"`), the path of a `.hv` file or of an
            OpenCV cascade in XML, or the bytes of either. A detector is returned as it is.

    Returns:
        The detector. Loading uses no pickle, so a model file cannot run code.

    Raises:
        ModelError: The file is missing, damaged, larger than 256 MB, or from a later version of haarvest.

    Example:
        >>> hv.load("person").classes
        ('person',)
    """
    if isinstance(model, Detector):
        return model
    if isinstance(model, bytes | bytearray | memoryview):
        return from_bytes(bytes(model), "the model's bytes")
    if not isinstance(model, str | os.PathLike):
        raise ModelError(f"a model is a name, a path or bytes, not {type(model).__name__}")
    if model in BUNDLED:
        return _bundled(model)
    return from_bytes(read_model_file(model), os.fsdecode(model))


def detect(
    image: ImageLike,
    *,
    threshold: float | None = None,
    min_size: float | None = None,
    max_size: float | None = None,
    angles: Iterable[float] = (0,),
    region: Sequence[float] | None = None,
    order: str = "rgb",
    threads: int | None = None,
    landmarks: bool = False,
) -> Detections:
    """Find the faces in one image with the bundled model.

    Args:
        image: A path, encoded bytes, a file object, a Pillow image or an array.
        threshold: The lowest confidence to keep, from 0 to 1. The default is 0.5.
        min_size: The width of the smallest faces to look for, in pixels. The default is 24.
        max_size: The width of the largest faces to look for. By default there is no limit.
        angles: The tilts to look for, in degrees anticlockwise. Each costs a scan.
        region: The only part to scan, as `(x1, y1, x2, y2)`. Boxes stay in the whole image's pixels.
        order: The channel order of an array: `"rgb"`, or `"bgr"` for OpenCV's.
        threads: How many threads to use. The default is `HAARVEST_THREADS`, or else every core.
        landmarks: Whether to find the eyes, the nose and the corners of the mouth too.

    Returns:
        The faces' boxes and confidences, best first.

    Raises:
        PictureError: The image cannot be read.
        SettingError: An option cannot work.

    Example:
        >>> faces = hv.detect("photo.jpg", min_size=40)
        >>> faces.draw("photo.jpg").save("boxes.jpg")
    """
    return _bundled("face")(
        image,
        threshold=threshold,
        min_size=min_size,
        max_size=max_size,
        angles=angles,
        region=region,
        order=order,
        threads=threads,
        landmarks=landmarks,
    )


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


def from_bytes(content: bytes, name: str) -> Detector:
    if not content.startswith(container.MAGIC):
        if b"<opencv_storage" in content or content.startswith(b"<?xml"):
            cascade: Detector = detector_class("cascade").from_xml(content, name)
            return cascade
        raise ModelError(f"cannot load {name}: {_what_else(content)}")
    header, arrays = container.unpack(content, name)
    try:
        if header["kind"] not in DETECTORS:
            raise ModelError(f"cannot load {name}: this haarvest has no detector of the kind {header['kind']!r}")
        detector: Detector = detector_class(header["kind"])(header, arrays)
    except (LookupError, AttributeError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
        raise container.damaged(name, error) from error
    return detector


def _what_else(content: bytes) -> str:
    start = content[:2048].lower()
    if b"<html" in start or b"<!doctype html" in start:
        return "it is an HTML page, not a model; download the raw file instead"
    return "it is not a haarvest model" if content else "it is empty"
