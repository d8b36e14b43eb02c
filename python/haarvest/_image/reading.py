"""Every kind of image that users pass, read as upright 8-bit pixels.

Each reader takes `name`, which is what its errors call the image. By default that is the path or the file's own name.
"""

import io
import os
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest._image.arrays import Pixels, colour_step, to_pixels
from haarvest._image.decoding import (
    decode,
    is_jpeg,
    naming_errors,
    open_image,
    to_plain,
    with_all_bits,
    with_end_marker,
)
from haarvest._util.files import FilePath

ImageLike = FilePath | bytes | bytearray | memoryview | IO[bytes] | Image.Image | NDArray[Any]

_SUFFIXES = ".avif .bmp .gif .heic .heif .hif .jfif .jp2 .jpe .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp"
IMAGE_SUFFIXES = frozenset(_SUFFIXES.split())
_EXIF_ORIENTATION = 0x0112
_MAX_NAME_LENGTH = 1024  # A longer string is no path, but an image as text.


class Orientation(NamedTuple):
    """The steps that make stored pixels upright: the axes are swapped first, and then each is mirrored."""

    swap: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    def apply(self, pixels: Pixels) -> Pixels:
        swapped = pixels.swapaxes(0, 1) if self.swap else pixels
        return swapped[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]

    def undo(self, xyxy: NDArray[np.float32], width: int, height: int) -> NDArray[np.float32]:
        """Map boxes from the upright image, which has this size, back to stored pixels."""
        x1, y1, x2, y2 = xyxy.T
        x1, x2 = (width - x2, width - x1) if self.mirror_x else (x1, x2)
        y1, y2 = (height - y2, height - y1) if self.mirror_y else (y1, y2)
        return np.stack((y1, x1, y2, x2) if self.swap else (x1, y1, x2, y2), axis=1)


UPRIGHT = Orientation()
_TRANSPOSES = {
    Orientation(mirror_x=True): Image.Transpose.FLIP_LEFT_RIGHT,
    Orientation(mirror_x=True, mirror_y=True): Image.Transpose.ROTATE_180,
    Orientation(mirror_y=True): Image.Transpose.FLIP_TOP_BOTTOM,
    Orientation(swap=True): Image.Transpose.TRANSPOSE,
    Orientation(swap=True, mirror_x=True): Image.Transpose.ROTATE_270,
    Orientation(swap=True, mirror_x=True, mirror_y=True): Image.Transpose.TRANSVERSE,
    Orientation(swap=True, mirror_y=True): Image.Transpose.ROTATE_90,
}
_BY_EXIF_NUMBER = dict(enumerate(_TRANSPOSES, 2))


class DecodedImage(NamedTuple):
    """A decoded image.

    Attributes:
        pixels: The upright pixels. They are `shrink` times fewer across and down than the size, rounded up.
        width: The full width of the upright image.
        height: Its full height.
        shrink: The factor by which a JPEG was reduced while it was decoded.
        own_orientation: How the caller's own pixels were turned. Only a Pillow image has one, since the boxes of a
            file are given upright.
    """

    pixels: Pixels
    width: int
    height: int
    shrink: int = 1
    own_orientation: Orientation = UPRIGHT


def read_image(
    image: ImageLike, order: str = "rgb", *, grey: bool = False, max_shrink: float = 1, name: str | None = None
) -> DecodedImage:
    """Read any image. `grey` says that colour is not needed, and `max_shrink` how much a JPEG may be reduced."""
    if isinstance(image, np.ndarray):
        pixels = to_pixels(image, order, name or "the array")
        return DecodedImage(pixels, pixels.shape[1], pixels.shape[0])
    colour_step(order)
    if _is_array_like(image):
        return read_image(np.asarray(image), order, name=name)
    name = name or name_of(image)
    if isinstance(image, Image.Image):
        with naming_errors(name):
            plain, orientation = to_plain(with_all_bits(image, name), name, grey), orientation_of(image)
        pixels = orientation.apply(np.asarray(plain))
        return DecodedImage(pixels, pixels.shape[1], pixels.shape[0], own_orientation=orientation)
    with open_image(image, name) as file:
        size = file.size
        plain, orientation, shrink = _decode_file(file, name, grey, max_shrink)
        width, height = plain.size if shrink == 1 else size
        pixels = orientation.apply(np.asarray(plain))
    return DecodedImage(pixels, *((height, width) if orientation.swap else (width, height)), shrink)


def image_size(image: ImageLike, name: str | None = None) -> tuple[int, int]:
    """Return the upright width and height. Most files are not decoded for this."""
    if isinstance(image, Image.Image) and not image.info and not image.format:
        return image.size
    if not isinstance(image, str | os.PathLike | bytes | io.BytesIO):
        return read_image(image, name=name)[1:3]
    with open_image(image, name or name_of(image)) as file:
        if file.format == "TIFF":  # Pillow turns these itself, while it loads them.
            file.load()
        return (file.height, file.width) if orientation_of(file).swap else file.size


def stored_orientation(image: ImageLike, name: str | None = None) -> Orientation:
    """Return how a file is turned, for labels from a tool that took no notice of EXIF."""
    with open_image(image, name or name_of(image)) as file:
        return orientation_of(file)


def orientation_of(image: Image.Image) -> Orientation:
    """Return the orientation that a Pillow image's EXIF data states."""
    try:
        return _BY_EXIF_NUMBER.get(image.getexif().get(_EXIF_ORIENTATION, 1), UPRIGHT)
    except SyntaxError, ValueError, TypeError:  # Damaged metadata does not spoil the pixels.
        return UPRIGHT


def page_count(image: ImageLike, name: str | None = None) -> int:
    """Count the pages of a TIFF file. Any other file has one."""
    with open_image(image, name or name_of(image)) as file:
        return int(getattr(file, "n_frames", 1)) if file.format == "TIFF" else 1


def read_pages(image: ImageLike, name: str | None = None) -> Iterator[Pixels]:
    """Yield each page of a file, upright."""
    name = name or name_of(image)
    with open_image(image, name) as file, open_image(image, name) as second:
        for page in range(getattr(file, "n_frames", 1)):
            file.seek(page)
            pixels = np.asarray(decode(file, name, False, second))
            yield orientation_of(file).apply(pixels)


def to_pillow(image: ImageLike, order: str = "rgb", *, side: int | None = None, name: str | None = None) -> Image.Image:
    """Return a new opaque 8-bit Pillow image, in the pixels that the image's boxes refer to.

    With `side`, a JPEG may be reduced, but its longer side stays at least that long.
    """
    if _is_array_like(image):
        return Image.fromarray(read_image(image, order, name=name).pixels)
    name = name or name_of(image)
    if isinstance(image, Image.Image):
        with naming_errors(name):
            return _copy(to_plain(with_all_bits(image, name), name, False))
    colour_step(order)
    with open_image(image, name) as file:
        return _copy(*_decode_file(file, name, False, max(file.size) / side if side else 1)[:2])


def for_reuse(image: ImageLike, name: str | None = None) -> ImageLike:
    """Return a file in the form that is cheapest both to scan and to draw on.

    That is the decoded image, except for a JPEG, whose luma is best decoded by itself.
    """
    name = name or name_of(image)
    with open_image(image, name) as file:
        return image if is_jpeg(file) else np.asarray(_copy(*_decode_file(file, name, False, 1)[:2]))


def name_of(image: object, default: str = "the picture") -> str:
    """Return what to call an image in a message: its path, its file's name, or else `default`."""
    if isinstance(image, str | os.PathLike):
        path = os.fsdecode(image)
        return f"{path[:40]}…" if len(path) > _MAX_NAME_LENGTH else path
    name = getattr(image, "filename", None) or getattr(image, "name", None)
    return name if isinstance(name, str) else default


def _is_array_like(image: object) -> bool:
    return not isinstance(image, Image.Image) and (hasattr(image, "__array__") or hasattr(image, "__array_interface__"))


def _decode_file(file: Any, name: str, grey: bool, max_shrink: float) -> tuple[Image.Image, Orientation, int]:
    """Return the stored pixels, their orientation, and the factor by which they were reduced."""
    width, height = file.size
    wanted = max(1, int(min(max_shrink, width, height)))
    # Only a JPEG is drafted, because another format's draft may be its thumbnail.
    draft = is_jpeg(file) and file.draft("L" if grey else None, (width // wanted, height // wanted))
    try:
        plain = decode(file, name, grey)
    except OSError as error:
        if not (is_jpeg(file) and "truncated" in str(error) and (mended := with_end_marker(file.fp))):
            raise
        return _decode_file(Image.open(io.BytesIO(mended)), name, grey, max_shrink)
    return plain, orientation_of(file), round(width / draft[1][2]) if draft else 1


def _copy(image: Image.Image, orientation: Orientation = UPRIGHT) -> Image.Image:
    """Make an upright copy that is free of the file, and of the metadata by which it would be turned again."""
    copy = image.copy() if orientation == UPRIGHT else image.transpose(_TRANSPOSES[orientation])
    copy.info = {}
    return copy
