"""Read an image's size from its first bytes. Datasets have thousands of images, and training has a second."""

import os
import struct

from haarvest._image.reading import ImageLike, image_size, name_of
from haarvest._util.zips import ZipMember
from haarvest.errors import PictureError, cause_of

_HEAD_BYTES = 4096
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)
_JPEG_METADATA = 0xE1
_PNG_METADATA = (b"eXIf", b"iTXt", b"tEXt", b"zTXt")


def upright_size(image: ImageLike, name: str | None = None) -> tuple[int, int]:
    """Return what `image_size` would, but call it only for images that may carry an orientation."""
    name = name or name_of(image)
    try:
        if isinstance(image, ZipMember):
            head = image.content()
        elif isinstance(image, str | os.PathLike):
            with open(image, "rb", buffering=0) as file:  # noqa: PTH123
                head = file.read(_HEAD_BYTES)
        else:
            return image_size(image, name)
    except (OSError, ValueError) as error:
        raise PictureError(f"cannot read {name}: {cause_of(error)}") from error
    try:
        size = _plain_jpeg_size(head) or _plain_png_size(head)
    except struct.error:
        size = None
    if size and all(size):
        return size
    return image_size(head if isinstance(image, ZipMember) else image, name)


def _plain_jpeg_size(head: bytes) -> tuple[int, int] | None:
    at, size = 2, None
    while head.startswith(b"\xff\xd8"):
        lead, marker, length = struct.unpack_from(">BBH", head, at)
        if lead != 0xFF or marker == _JPEG_METADATA:
            break
        if marker == 0xDA:
            return size
        if marker in _JPEG_FRAMES:
            size = struct.unpack_from(">HH", head, at + 5)[::-1]
        at += 2 + length
    return None


def _plain_png_size(head: bytes) -> tuple[int, int] | None:
    at = 8
    while head.startswith(b"\x89PNG\r\n\x1a\n"):
        length, kind = struct.unpack_from(">I4s", head, at)
        if kind in _PNG_METADATA:
            break
        if kind == b"IDAT":
            return struct.unpack_from(">II", head, 16)
        at += 12 + length
    return None
