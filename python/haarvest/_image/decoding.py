"""Opening image files and decoding them with Pillow, including the kinds that it alone would refuse or misread."""

import io
import math
import mimetypes
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, UnidentifiedImageError

from haarvest._image.arrays import to_pixels
from haarvest._image.tone import flatten
from haarvest._util.extras import needing
from haarvest.errors import HaarvestError, PictureError, cause_of, warn

_HEIF_START = re.compile(rb"....ftyp(he[iv][cxms]|mif1|msf1)", re.DOTALL)
_TIFF_START = re.compile(rb"II[*+]\0|MM\0[*+]")
_VIDEO_START = re.compile(rb"....(ftyp(?!avi[fs]|crx)|moov)|RIFF....AVI |\x1aE\xdf\xa3|FLV|\0\0\x01", re.DOTALL)
_IS_VIDEO = "it is a video; use detector.batch, which gives a result for each frame"
_TIFF_BITS, _TIFF_PLANAR, _TIFF_SAMPLE_FORMAT = 258, 284, 339
_DEEP_FORMATS = ("PNG", "TIFF", "PPM", "JPEG2000")
_JPEG_2000_HEADER = re.compile(rb"\xff\x4f\xff\x51.{38}(.)", re.DOTALL)  # The group is the bits of a sample, less one.
_FEW_LEVELS = 65  # The top 8 of 16 bits span fewer levels than this if the camera has 14 bits or fewer.
_MAX_TOP_BYTE = 16  # A 12-bit camera reaches no higher in the top 8 of 16 bits.
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    """Turn any error of a decoder into a `PictureError` that names the image."""
    try:
        yield
    except HaarvestError:
        raise
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise PictureError(f"cannot read {name}: {cause_of(error).strip()}") from error


@contextmanager
def open_image(source: Any, name: str) -> Iterator[Image.Image]:
    """Open a path, bytes or a file object. Errors inside the block are given the image's name too."""
    if isinstance(source, bytes | bytearray | memoryview):
        source = io.BytesIO(source)
    elif not isinstance(source, str | os.PathLike) and not hasattr(source, "read"):
        hint = " (cv2.imread gives None for a file that it cannot read)" if source is None else ""
        hint = "; for many pictures, use detector.batch" if isinstance(source, list | tuple) else hint
        raise PictureError(
            f"a picture is a path, bytes, a file, a Pillow image or an array, not {type(source).__name__}{hint}"
        )
    with naming_errors(name):
        try:
            image: Image.Image = Image.open(source)
        except UnidentifiedImageError:
            image = _open_other_format(source, name)
        except OSError as error:
            if isinstance(source, str) and source.startswith("data:"):
                raise ValueError("it is a data URL; pass its bytes, from urllib.request.urlopen(url).read()") from error
            if isinstance(source, str) and re.match(r"\w{2,}://", source):
                hint = "use detector.batch for files on servers, and pass a live stream's frames as arrays"
                raise ValueError(f"it is a URL; {hint}") from error
            raise
        with image:
            if image.format == "EPS":  # Pillow would hand it to Ghostscript to run.
                raise ValueError("it is a PostScript program; convert it to PNG")
            if image.format == "MPEG":
                raise ValueError(_IS_VIDEO)
            tags = getattr(image, "tag_v2", {})
            is_deep_planar = tags.get(_TIFF_PLANAR) == 2 and tags.get(_TIFF_BITS, ())[1:2] == (16,)
            yield _read_scientific_tiff(image.fp, name) if is_deep_planar else image  # type: ignore[attr-defined]


def is_jpeg(image: Image.Image) -> bool:
    return image.format in ("JPEG", "MPO")


def decode(image: Image.Image, name: str, grey: bool, second: Image.Image | None = None) -> Image.Image:
    """Decode an image from `open_image` into mode L or RGB. The result may be the image itself.

    Args:
        image: The opened file, at the page to decode.
        name: What to call it in an error.
        grey: Whether colour may be dropped.
        second: The same file opened again, which saves reopening it for every page of 16-bit colour.
    """
    return to_plain(from_all_bits(image, name, second), name, grey)


def from_all_bits(image: Image.Image, name: str, second: Image.Image | None = None) -> Image.Image:
    """Return an image from `open_image` as it is or, if it has 16-bit colour, mapped to opaque 8-bit colour."""
    deep = _deep_colours(image, name, second)
    return image if deep is None else _from_deep(deep, name)


def with_all_bits(image: Image.Image, name: str) -> Image.Image:
    """Return a user's Pillow image, or its file read again if that has 16-bit colour and the image is unedited."""
    path = getattr(image, "filename", "")
    source = path if Path(os.fsdecode(path)).is_file() else getattr(image, "fp", None)
    if image.format in _DEEP_FORMATS and image.mode in ("RGB", "RGBA") and source:
        # The file may have changed or gone since it was opened.
        with suppress(OSError, EOFError), Image.open(source, formats=[image.format]) as again:
            again.seek(image.tell())
            deep = _deep_colours(again, name)
            if deep is not None and (again.size, again.mode) == (image.size, image.mode):
                difference = np.asarray(ImageChops.difference(again, image))
                if difference.max() <= 1:  # Pillow rounds a PPM file's samples, and truncates the others.
                    whole = _from_deep(deep, name)
                    whole.info["exif"] = image.getexif().tobytes()
                    return whole
    # One bright pixel settles it for nearly every image, at no cost.
    if image.mode in ("L", "RGB") and all(image.size) and np.array(image.getpixel((0, 0))).max() <= _MAX_TOP_BYTE:
        extrema = np.array(image.getextrema())
        if extrema.min() < extrema.max() <= _MAX_TOP_BYTE:
            warn(
                "a Pillow image is almost black. If its file has 16-bit colour, Pillow kept only the top 8 bits; "
                "pass the file's path or bytes"
            )
    return image


def to_plain(image: Image.Image, name: str, grey: bool) -> Image.Image:
    """Convert a Pillow image to opaque mode L or RGB. The result may be the image itself."""
    image.load()
    if not image.width or not image.height or image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        if values.dtype == np.int32 and image.format == "TIFF" and image.getexif().get(_TIFF_SAMPLE_FORMAT, 1) == 1:
            values = values.view(np.uint32)  # Pillow holds unsigned 32-bit samples as signed ones.
        plain = Image.fromarray(to_pixels(values, name=name))  # Pillow would clip deep pixels.
        return flatten(plain, values != image.info["transparency"]) if "transparency" in image.info else plain
    is_grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        image = image.convert("LA" if image.mode == "La" else "RGBA")
        image = flatten(image.convert("L" if is_grey else "RGB"), image.getchannel("A"))
    elif image.mode in ("LAB", "YCbCr", "HSV"):
        image = image.convert("RGB")
    mode = "L" if grey or is_grey else "RGB"
    return image if image.mode == mode else image.convert(mode)


def with_end_marker(file: IO[bytes]) -> bytes | None:
    """Mend a JPEG that lacks only its end marker, as some cameras write them. Return None if pixels are missing.

    A progressive file that ends exactly between two scans passes too. It is a whole image, with less detail.
    """
    file.seek(0)
    content = file.read().removesuffix(b"\xff")
    # A decoder that has all its data never reads the filler, so different fillers give the same pixels.
    mended = [content + filler * 64 + b"\xff\xd9" for filler in (b"\x00", b"\x55", b"\xaa", b"\xe3")]
    with suppress(OSError):
        if len({zlib.crc32(Image.open(io.BytesIO(one)).tobytes()) for one in mended}) == 1:
            return mended[0]
    return None


def _open_other_format(source: Any, name: str) -> Image.Image:
    """Open a file that Pillow did not identify, or say what it is."""
    Image.init()
    with suppress(UnidentifiedImageError):  # Pillow can miss a format while another thread loads its plugins.
        return Image.open(source)
    with nullcontext(source) if hasattr(source, "read") else Path(source).open("rb") as file:
        file.seek(0)
        start = file.read(12)
        if _TIFF_START.match(start):
            return _read_scientific_tiff(file, name)
        if _HEIF_START.match(start):
            with needing("heic", f"reading {name}"):
                from pillow_heif import HeifImageFile  # Registering the plugin would change the whole process.
            image: Image.Image = HeifImageFile(io.BytesIO(start + file.read()))
            _check_size(image.width * image.height)
            return image
    if not start:
        raise ValueError("it is empty")
    if _VIDEO_START.match(start) or (mimetypes.guess_type(name)[0] or "").startswith("video/"):
        raise ValueError(_IS_VIDEO)
    raise ValueError("it is not a picture in a format that Pillow reads, or is damaged")


def _read_scientific_tiff(file: IO[bytes], name: str) -> Image.Image:
    """Read a TIFF whose samples Pillow has no mode for, such as floats in colour."""
    import tifffile

    file.seek(0)
    with tifffile.TiffFile(file, name="image.tif") as tiff:
        if not tiff.series:
            raise ValueError("it is a TIFF that is damaged or cut short")
        series = tiff.series[0]
        if len(tiff.series) > 1 or series.axes not in ("YX", "YXS", "SYX"):
            raise ValueError(f"it is a stack of {series.dtype} pages; read it with tifffile, and pass each as an array")
        _check_size(math.prod(series.shape) // 3)
        array = series.asarray()
    return Image.fromarray(to_pixels(np.moveaxis(array, 0, 2) if series.axes == "SYX" else array, name=name))


def _check_size(pixels: int) -> None:
    if Image.MAX_IMAGE_PIXELS and pixels > 2 * Image.MAX_IMAGE_PIXELS:
        raise ValueError(f"it has more than Pillow's limit of {2 * Image.MAX_IMAGE_PIXELS} pixels")


def _from_deep(deep: NDArray[np.uint16], name: str) -> Image.Image:
    colours = Image.fromarray(to_pixels(deep[..., :3], name=name))
    return flatten(colours, deep[..., 3]) if deep.shape[2] == 4 else colours


def _deep_jpeg_2000(image: Any, name: str) -> NDArray[np.uint16] | None:
    """Decode deep colour with FFmpeg, if the 8 bits that Pillow gives are too few to show it."""
    image.fp.seek(0)
    content = image.fp.read()
    header = _JPEG_2000_HEADER.search(content)
    if image.mode not in ("RGB", "RGBA") or not header or header[1][0] & 0x7F < 8:
        return None
    if not 0 < np.ptp(np.asarray(image)[..., :3]) < _FEW_LEVELS:
        return None
    with needing("video", f"reading the 16-bit colour of {name}"):
        import av
    decoder = av.CodecContext.create("jpeg2000", "r")
    decoder.thread_count = 1
    (frame,) = decoder.decode(av.Packet(content))
    deep: NDArray[np.uint16] = frame.to_ndarray(format="rgb48le" if image.mode == "RGB" else "rgba64le")
    return deep


def _deep_colours(image: Any, name: str, second: Any = None) -> NDArray[np.uint16] | None:
    """Return all the bits of a file with 16-bit colour, or None for any other file.

    Pillow keeps only each sample's high byte, which is almost zero for a 10-bit camera. Decoding once more with the
    other byte order gives the low bytes.
    """
    if image.format not in _DEEP_FORMATS or not image.tile:
        return None
    if image.format == "JPEG2000":
        return _deep_jpeg_2000(image, name)
    if image.tile[0][0] == "ppm" and image.tile[0][3] == ("RGB", 65535):
        image.tile = [image.tile[0]._replace(codec_name="raw", args="RGB;16B")]
    arguments = image.tile[0].args
    match = re.fullmatch(r"(RGB[AX]?|LA);16([BLN])", arguments if isinstance(arguments, str) else arguments[0])
    if not match:
        return None
    # Grey with alpha has no other byte order, but its four bytes can be read as four channels.
    raw_mode = "RGBA" if match[1] == "LA" else f"{match[1]};16{_OTHER_BYTE_ORDER[match[2]]}"
    second = second or Image.open(image.fp)
    second.seek(image.tell())
    second.tile = [
        tile._replace(args=raw_mode if isinstance(tile.args, str) else (raw_mode, *tile.args[1:]))
        for tile in image.tile
    ]
    low = np.asarray(second)[..., [1, 1, 1, 3] if match[1] == "LA" else slice(None)]
    deep: NDArray[np.uint16] = np.asarray(image).astype(np.uint16) << 8 | low
    return deep
