"""Every kind of picture that users pass, read as upright 8-bit pixels."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from haarvest.arrays import Pixels, colour_step, to_pixels
from haarvest.errors import HaarvestError, PictureError, cause_of
from haarvest.extras import needing
from haarvest.files import FilePath

ImageLike = FilePath | bytes | bytearray | memoryview | IO[bytes] | Image.Image | NDArray[Any]

_SUFFIXES = ".avif .bmp .gif .heic .heif .hif .jfif .jp2 .jpe .jpeg .jpg .pbm .pgm .png .pnm .ppm .tif .tiff .webp"
PICTURE_SUFFIXES = frozenset(_SUFFIXES.split())
_EXIF_ORIENTATION = 0x0112
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_JPEG_READ_BYTES = 1 << 18  # Each read takes the GIL, so few are better.


class Orientation(NamedTuple):
    """What makes stored pixels upright: swapping the axes, then mirroring each."""

    swap: bool = False
    mirror_x: bool = False
    mirror_y: bool = False

    def apply(self, pixels: Pixels) -> Pixels:
        swapped = pixels.swapaxes(0, 1) if self.swap else pixels
        return swapped[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]

    def undo(self, xyxy: NDArray[np.float32], width: int, height: int) -> NDArray[np.float32]:
        """Boxes of the upright picture, which has this size, in stored pixels."""
        x1, y1, x2, y2 = xyxy.T
        x1, x2 = (width - x2, width - x1) if self.mirror_x else (x1, x2)
        y1, y2 = (height - y2, height - y1) if self.mirror_y else (y1, y2)
        return np.stack((y1, x1, y2, x2) if self.swap else (x1, y1, x2, y2), axis=1)


UPRIGHT = Orientation()
_ORIENTATIONS = {
    2: Orientation(mirror_x=True),
    3: Orientation(mirror_x=True, mirror_y=True),
    4: Orientation(mirror_y=True),
    5: Orientation(swap=True),
    6: Orientation(swap=True, mirror_x=True),
    7: Orientation(swap=True, mirror_x=True, mirror_y=True),
    8: Orientation(swap=True, mirror_y=True),
}


class Picture(NamedTuple):
    pixels: Pixels
    """Upright, and `shrink` times smaller than `width` and `height`, rounded up."""
    width: int
    height: int
    shrink: int = 1
    own_orientation: Orientation = UPRIGHT
    """How the caller's own pixels were turned. Only a Pillow image has one; a file's boxes are upright."""


def read_picture(image: ImageLike, order: str = "rgb", *, grey: bool = False, max_shrink: float = 1) -> Picture:
    """Read any picture. `grey` says that colour is not needed, and `max_shrink` how much a JPEG may be reduced."""
    if isinstance(image, np.ndarray):
        pixels = to_pixels(image, order)
        return Picture(pixels, pixels.shape[1], pixels.shape[0])
    colour_step(order)
    if isinstance(image, Image.Image):
        with _explaining(name_of(image)):
            pixels, orientation = _decode(image, grey, name_of(image))
        return Picture(pixels, pixels.shape[1], pixels.shape[0], own_orientation=orientation)
    if hasattr(image, "__array__") or hasattr(image, "__array_interface__"):
        return read_picture(np.asarray(image), order)
    with _opened(image) as opened:
        width, height = opened.size
        wanted = max(1, int(min(max_shrink, width, height)))
        is_jpeg = opened.format in ("JPEG", "MPO")  # Another format's draft may be its thumbnail.
        drafted = opened.draft("L" if grey else None, (width // wanted, height // wanted)) if is_jpeg else None
        if drafted and opened.mode == "L":
            pixels, orientation = _decode_grey_jpeg(opened)
        else:
            pixels, orientation = _decode(opened, grey, name_of(image))
    shrink = round(width / drafted[1][2]) if drafted else 1
    if shrink == 1:
        return Picture(pixels, pixels.shape[1], pixels.shape[0])
    return Picture(pixels, *((height, width) if orientation.swap else (width, height)), shrink)


def picture_size(image: ImageLike) -> tuple[int, int]:
    """The upright width and height. Most files are not decoded for this."""
    if not isinstance(image, str | os.PathLike | bytes | io.BytesIO):
        return read_picture(image)[1:3]
    with _opened(image) as opened:
        if opened.format == "TIFF":  # Pillow turns these itself, while it loads them.
            opened.load()
        return (opened.height, opened.width) if _orientation_of(opened).swap else opened.size


def stored_orientation(image: ImageLike) -> Orientation:
    """How a file is turned, for labels from a tool that took no notice of EXIF."""
    with _opened(image) as opened:
        return _orientation_of(opened)


def page_count(image: ImageLike) -> int:
    """The pages of a TIFF file; any other file has one."""
    with _opened(image) as opened:
        return int(getattr(opened, "n_frames", 1)) if opened.format == "TIFF" else 1


def read_pages(image: ImageLike) -> Iterator[Pixels]:
    """Each page of a file, upright."""
    with _opened(image) as opened:
        for page in range(getattr(opened, "n_frames", 1)):
            opened.seek(page)
            yield _decode(opened, False, name_of(image))[0]


def to_pillow(image: ImageLike, order: str = "rgb") -> Image.Image:
    """A new 8-bit Pillow image, in the pixels that the picture's boxes refer to."""
    if isinstance(image, Image.Image):
        with _explaining(name_of(image)):
            return Image.fromarray(_decode(image, False, name_of(image), upright=False)[0])
    return Image.fromarray(read_picture(image, order).pixels)


def name_of(image: object) -> str:
    """What to call a picture in a message."""
    if isinstance(image, str | os.PathLike):
        return os.fsdecode(image)
    name = getattr(image, "filename", None) or getattr(image, "name", None)
    return name if isinstance(name, str) else "the picture"


@contextmanager
def _opened(image: Any) -> Iterator[Image.Image]:
    name = name_of(image)
    if isinstance(image, bytes | bytearray | memoryview):
        image = io.BytesIO(image)
    elif not isinstance(image, str | os.PathLike) and not hasattr(image, "read"):
        hint = " (cv2.imread gives None for a file that it cannot read)" if image is None else ""
        raise PictureError(
            f"a picture is a path, bytes, a file, a Pillow image or an array, not {type(image).__name__}{hint}"
        )
    with _explaining(name):
        try:
            opened: Image.Image = Image.open(image)
        except UnidentifiedImageError:
            opened = _open_unusual(image, name)
        with opened:
            if opened.format == "EPS":  # Pillow would hand it to Ghostscript to run.
                raise PictureError(f"cannot read {name}: it is a PostScript program; convert it to PNG")
            yield opened


def _open_unusual(image: Any, name: str) -> Image.Image:
    """What Pillow did not know may be HEIC, whose plugin is used without registering it for the whole process."""
    Image.init()
    with suppress(UnidentifiedImageError):  # Pillow can miss a format while another thread loads its plugins.
        return Image.open(image)
    with nullcontext(image) if hasattr(image, "read") else Path(image).open("rb") as file:
        file.seek(0)
        start = file.read(12)
        if start[4:8] != b"ftyp" or start[8:] not in _HEIF_BRANDS:
            cause = "it is not a picture in a format that Pillow reads" if start else "it is empty"
            raise PictureError(f"cannot read {name}: {cause}") from None
        with needing("heic", f"reading {name}"):
            from pillow_heif import HeifImageFile
        opened: Image.Image = HeifImageFile(io.BytesIO(start + file.read()))
    if Image.MAX_IMAGE_PIXELS and opened.width * opened.height > 2 * Image.MAX_IMAGE_PIXELS:
        raise PictureError(
            f"cannot read {name}: it has more than Pillow's limit of {2 * Image.MAX_IMAGE_PIXELS} pixels"
        )
    return opened


@contextmanager
def _explaining(name: str) -> Iterator[None]:
    try:
        yield
    except HaarvestError:
        raise
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise PictureError(f"cannot read {name}: {cause_of(error)}") from error


def _orientation_of(image: Image.Image) -> Orientation:
    try:
        return _ORIENTATIONS.get(image.getexif().get(_EXIF_ORIENTATION, 1), UPRIGHT)
    except (SyntaxError, ValueError, TypeError):  # Damaged metadata does not spoil the pixels.
        return UPRIGHT


def _decode(image: Image.Image, grey: bool, name: str, upright: bool = True) -> tuple[Pixels, Orientation]:
    image.load()
    orientation = _orientation_of(image) if upright else UPRIGHT
    if not image.mode.startswith(("I", "F")):  # Pillow would clip deep pixels instead of scaling them.
        if image.mode in ("P", "PA", "LAB", "RGBa"):
            image = image.convert("RGBA")
        mode = "L" if grey or image.mode in ("1", "L", "LA") else "RGB"
        if mode == "L" and image.mode in ("YCbCr", "HSV"):
            image = image.convert("RGB")
        image = image if image.mode == mode else image.convert(mode)
    return orientation.apply(to_pixels(np.asarray(image), name=name)), orientation


def _decode_grey_jpeg(image: Any) -> tuple[Pixels, Orientation]:
    """Decodes straight into an array. `np.asarray` would hold the picture three times, and copy it with the GIL."""
    pixels = np.zeros((image.height, image.width), np.uint8)
    image.im = shared = Image.frombuffer("L", image.size, pixels, "raw", "L", 0, 1).im
    image.decodermaxblock = _JPEG_READ_BYTES
    image.load()
    orientation = _orientation_of(image)
    return orientation.apply(pixels if image.im is shared else np.asarray(image)), orientation
