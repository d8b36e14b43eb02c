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
_LARGE_PIXELS = 1 << 25  # From here on, a progressive JPEG's chroma takes enough memory to be worth leaving out.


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
_TRANSPOSES = {
    Orientation(mirror_x=True): Image.Transpose.FLIP_LEFT_RIGHT,
    Orientation(mirror_x=True, mirror_y=True): Image.Transpose.ROTATE_180,
    Orientation(mirror_y=True): Image.Transpose.FLIP_TOP_BOTTOM,
    Orientation(swap=True): Image.Transpose.TRANSPOSE,
    Orientation(swap=True, mirror_x=True): Image.Transpose.ROTATE_270,
    Orientation(swap=True, mirror_x=True, mirror_y=True): Image.Transpose.TRANSVERSE,
    Orientation(swap=True, mirror_y=True): Image.Transpose.ROTATE_90,
}
_ORIENTATIONS = dict(enumerate(_TRANSPOSES, 2))
"""By their EXIF numbers."""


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
        shrink = _draft(opened, grey, max_shrink)
        if _is_jpeg(opened) and opened.mode == "L":
            pixels, orientation = _decode_grey_jpeg(opened, width * height >= _LARGE_PIXELS)
        else:
            pixels, orientation = _decode(opened, grey, name_of(image))
    if shrink == 1:
        return Picture(pixels, pixels.shape[1], pixels.shape[0])
    return Picture(pixels, *((height, width) if orientation.swap else (width, height)), shrink)


def picture_size(image: ImageLike) -> tuple[int, int]:
    """The upright width and height. Most files are not decoded for this."""
    if isinstance(image, Image.Image) and not image.info and not image.format:
        return image.size
    if not isinstance(image, str | os.PathLike | bytes | io.BytesIO):
        return read_picture(image)[1:3]
    with _opened(image) as opened:
        if opened.format == "TIFF":  # Pillow turns these itself, while it loads them.
            opened.load()
        return (opened.height, opened.width) if orientation_of(opened).swap else opened.size


def stored_orientation(image: ImageLike) -> Orientation:
    """How a file is turned, for labels from a tool that took no notice of EXIF."""
    with _opened(image) as opened:
        return orientation_of(opened)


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


def to_pillow(image: ImageLike, order: str = "rgb", *, side: int | None = None) -> Image.Image:
    """A new 8-bit Pillow image, in the pixels that the picture's boxes refer to.

    With `side`, a JPEG may be reduced, but its longer side stays at least that.
    """
    if isinstance(image, Image.Image):
        with _explaining(name_of(image)):
            return _bare(_plain(image, False, name_of(image)).copy())
    if hasattr(image, "__array__") or hasattr(image, "__array_interface__"):
        return Image.fromarray(read_picture(image, order).pixels)
    colour_step(order)
    with _opened(image) as opened:
        _draft(opened, False, max(opened.size) / side if side else 1)
        return _upright(opened, name_of(image))


def for_reuse(image: ImageLike) -> ImageLike:
    """A file in the form that is cheapest to scan and also to draw on. Only a JPEG's luma is best decoded apart."""
    with _opened(image) as opened:
        return image if _is_jpeg(opened) else _upright(opened, name_of(image))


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
        hint = "; for many pictures, use detector.batch" if isinstance(image, list | tuple) else hint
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
            cause = "it is not a picture in a format that Pillow reads, or is damaged" if start else "it is empty"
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
        raise PictureError(f"cannot read {name}: {cause_of(error).strip()}") from error


def orientation_of(image: Image.Image) -> Orientation:
    try:
        return _ORIENTATIONS.get(image.getexif().get(_EXIF_ORIENTATION, 1), UPRIGHT)
    except (SyntaxError, ValueError, TypeError):  # Damaged metadata does not spoil the pixels.
        return UPRIGHT


def _is_jpeg(image: Image.Image) -> bool:
    return image.format in ("JPEG", "MPO")


def _draft(image: Image.Image, grey: bool, max_shrink: float) -> int:
    """Has a JPEG decode no more than is needed, and gives how many times smaller it will be."""
    width, height = image.size
    wanted = max(1, int(min(max_shrink, width, height)))
    # Another format's draft may be its thumbnail.
    drafted = _is_jpeg(image) and image.draft("L" if grey else None, (width // wanted, height // wanted))
    return round(width / drafted[1][2]) if drafted else 1


def _plain(image: Image.Image, grey: bool, name: str) -> Image.Image:
    """In mode L or RGB. It may be the image itself."""
    image.load()
    if not image.width or not image.height or image.mode.startswith(("I", "F")):
        return Image.fromarray(to_pixels(np.asarray(image), name=name))  # Pillow would clip deep pixels.
    if image.mode in ("P", "PA", "LAB", "RGBa"):
        image = image.convert("RGBA")
    mode = "L" if grey or image.mode in ("1", "L", "LA") else "RGB"
    if mode == "L" and image.mode in ("YCbCr", "HSV"):
        image = image.convert("RGB")
    return image if image.mode == mode else image.convert(mode)


def _bare(image: Image.Image) -> Image.Image:
    """The same pixels, uncopied, without the file or the metadata by which they would be turned again."""
    return Image.Image()._new(image.im)


def _upright(file: Image.Image, name: str) -> Image.Image:
    plain = _plain(file, False, name)
    if (orientation := orientation_of(file)) != UPRIGHT:
        return _bare(plain.transpose(_TRANSPOSES[orientation]))
    return _bare(plain.copy() if plain.readonly else plain)  # It may be mapped from a file that later changes.


def _decode(image: Image.Image, grey: bool, name: str) -> tuple[Pixels, Orientation]:
    pixels, orientation = np.asarray(_plain(image, grey, name)), orientation_of(image)
    return orientation.apply(pixels), orientation


def _decode_grey_jpeg(image: Any, is_large: bool) -> tuple[Pixels, Orientation]:
    """Decodes straight into an array. `np.asarray` would hold the picture three times, and copy it with the GIL."""
    if is_large and image.layers > 1 and image.info.get("progressive"):
        from haarvest.progressive import luma_only

        image.fp.seek(0)
        if pieces := luma_only(image.fp.read()):
            pieces.reverse()
            image.load_read = lambda _: pieces.pop() if pieces else b""  # Each is freed once it is decoded.
    pixels = np.zeros((image.height, image.width), np.uint8)
    image.im = shared = Image.frombuffer("L", image.size, pixels, "raw", "L", 0, 1).im
    image.decodermaxblock = _JPEG_READ_BYTES
    image.load()
    orientation = orientation_of(image)
    return orientation.apply(pixels if image.im is shared else np.asarray(image)), orientation
