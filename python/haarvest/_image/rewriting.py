"""A picture file, written again in its own format from edited pixels.

Only what is named here is carried over. So no kind of thumbnail, preview, gain map, trailer or tag can slip through.
"""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from PIL import Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin
from PIL.ExifTags import IFD, Base, Interop

from haarvest._image.canvas import Canvas, read_canvas
from haarvest._image.decoding import is_jpeg, open_image
from haarvest.errors import OutputError, PictureError, cause_of

Edit = Callable[[list[Canvas], list[float], int | None], None]
"""This edits a still picture, a page or a whole animation. It gets the frames, their times, and any page number."""

_ANIMATED = ("AVIF", "GIF", "PNG", "WEBP")
_FORMATS = (*_ANIMATED, "BMP", "HEIF", "JPEG", "JPEG2000", "PPM", "TIFF")
_MAX_ANIMATION_PIXELS = 1_000_000_000  # Pillow's encoders need every frame in memory.
_SHORTEST_FRAME = 20  # Players show a frame for at least this many milliseconds.
_QUALITY = 90
_PNG_COLOUR_CHUNKS = (b"cHRM", b"cICP", b"gAMA", b"sRGB")
_AVIF_COLOURS = re.compile(rb"(?<=colrnclx)....", re.DOTALL)  # These bytes name the primaries and the transfer curve.
_REDUCED_PAGE = 1  # This bit of a TIFF page's NewSubfileType marks a preview of another page.


def rewritten(content: bytes, name: str, edit: Edit) -> bytes:
    """Return the file with every page and frame edited, and no metadata but orientation, colour, density and timing."""
    output = io.BytesIO()
    with open_image(content, name) as file, open_image(content, name) as second:
        kind = "JPEG" if is_jpeg(file) else file.format or "TIFF"  # A TIFF that tifffile read has no format.
        if kind not in _FORMATS:
            raise PictureError(f"cannot write a copy of {name}: it is in the {kind} format; convert it to PNG")
        if kind == "TIFF":
            with TiffImagePlugin.AppendingTiffWriter(output) as pages:
                for canvas, page in _pages(file, name, second):
                    edit([canvas], [0], page)
                    _save([canvas], pages, kind, name, _options(kind, file, content))
                    pages.newFrame()
                return output.getvalue()
        canvases, durations = _frames(file, name)
        times = [0.0]
        for duration in durations[:-1]:
            times.append(times[-1] + max(duration, _SHORTEST_FRAME) / 1000)
        edit(canvases, times, None)
        options = _options(kind, file, content)
        if len(canvases) > 1:
            options |= {"save_all": True, "duration": durations} | _animation_options(kind, file, canvases)
        _save(canvases, output, kind, name, options)
    if kind == "AVIF" and (colours := _AVIF_COLOURS.search(content)):  # Pillow has no option for them.
        return _AVIF_COLOURS.sub(lambda _: colours[0], output.getvalue())
    return output.getvalue()


def _pages(file: Any, name: str, second: Image.Image) -> Iterator[tuple[Canvas, int | None]]:
    """Yield a TIFF's pages, without its previews, in which a face may be too small to find."""
    count, is_empty = getattr(file, "n_frames", 1), True
    for page in range(count):
        file.seek(page)
        if count == 1 or not file.tag_v2.get(Base.NewSubfileType, 0) & _REDUCED_PAGE:
            is_empty = False
            yield read_canvas(file, name, second), page if count > 1 else None
    if is_empty:
        raise ValueError("all its pages are previews")


def _frames(file: Any, name: str) -> tuple[list[Canvas], list[float]]:
    """Return the frames, and the milliseconds of each. The further images of a JPEG or HEIC are no frames."""
    count = getattr(file, "n_frames", 1) if file.format in _ANIMATED else 1
    if count == 1:
        return [read_canvas(file, name)], [0]
    if count * file.width * file.height > _MAX_ANIMATION_PIXELS:
        raise ValueError(f"its frames have over {_MAX_ANIMATION_PIXELS:,} pixels in all; convert it to a video")
    canvases, durations = [], []
    for number in range(bool(file.info.get("default_image")), count):  # An APNG's default image is a preview.
        file.seek(number)
        canvases.append(Canvas(file, file))
        durations.append(file.info.get("duration", 0))
    return canvases, durations


def _options(kind: str, file: Any, content: bytes) -> dict[str, Any]:
    # Pillow reports 1 dpi for a TIFF that states none.
    options = {"dpi": dpi} if 1 < min(dpi := file.info.get("dpi", (0,))) <= max(dpi) < 1 << 16 else {}
    match kind:
        case "JPEG":  # With its own tables, the blocks that were not edited stay almost as they were.
            options |= {"qtables": file.quantization, "subsampling": JpegImagePlugin.get_sampling(file)}
            return options | ({"exif": _adobe_rgb_exif(file)} if _is_adobe_rgb(file) else {})
        case "PNG":
            return options | {"pnginfo": _png_colours(content), "compress_level": 3}
        case "TIFF":
            is_packed = file.info.get("compression", "raw") != "raw"
            return options | {"compression": "tiff_adobe_deflate" if is_packed else "raw"}
        case "WEBP":
            return {"quality": _QUALITY, "lossless": re.findall(rb"VP8[ L]", content)[:1] == [b"VP8L"]}
        case "HEIF":
            return {"quality": _QUALITY, "nclx_profile": file.info.get("nclx_profile")}
        case "AVIF":
            return {"quality": _QUALITY, "speed": 8}
    return options


def _animation_options(kind: str, file: Any, canvases: list[Canvas]) -> dict[str, Any]:
    options = {"loop": file.info["loop"]} if "loop" in file.info else {}
    if kind == "GIF" and any(one.mode.endswith("A") and not one.pixels[..., -1].all() for one in canvases):
        options["disposal"] = 2  # Otherwise the frame before would show through.
    return options


def _save(canvases: list[Canvas], output: Any, kind: str, name: str, options: dict[str, Any]) -> None:
    first, *others = (canvas.image() for canvas in canvases)
    options = {str(key): value for key, value in first.info.items()} | options
    try:
        if kind == "HEIF":
            import pillow_heif

            pillow_heif.encode(first.mode, first.size, first.tobytes(), output, **options)
        else:
            first.save(output, kind, append_images=others, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise OutputError(f"cannot write a copy of {name}: {cause_of(error)}") from error


def _is_adobe_rgb(file: Image.Image) -> bool:
    """Cameras name this colour space in EXIF, and embed no profile."""
    with suppress(KeyError, SyntaxError, ValueError, TypeError):  # The tag is missing, or the metadata is damaged.
        return bool(file.getexif().get_ifd(IFD.Interop)[Interop.InteropIndex] == "R03")
    return False


def _adobe_rgb_exif(file: Image.Image) -> Image.Exif:
    exif, orientation = Image.Exif(), file.getexif().get(Base.Orientation)
    exif[Base.Orientation] = orientation if orientation in range(1, 9) else 1
    exif[IFD.Exif] = {Base.ColorSpace: 0xFFFF, IFD.Interop: {Interop.InteropIndex: "R03"}}
    return exif


def _png_colours(content: bytes) -> PngImagePlugin.PngInfo:
    """Return the chunks that say how a PNG's colours are meant."""
    chunks, start = PngImagePlugin.PngInfo(), 8
    while (kind := content[start + 4 : start + 8]) not in (b"IDAT", b""):
        end = start + 8 + int.from_bytes(content[start : start + 4])
        if kind in _PNG_COLOUR_CHUNKS:
            chunks.add(kind, content[start + 8 : end])
        start = end + 4
    return chunks
