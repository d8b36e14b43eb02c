"""An image's pixels in its own mode, to be edited and made into an image that keeps nothing else of the original."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base

from haarvest._image.arrays import Pixels
from haarvest._image.decoding import from_all_bits, is_jpeg, to_plain, with_end_marker
from haarvest._image.reading import UPRIGHT, orientation_of

_BLACK = {"LA": (0, 255), "RGBA": (0, 0, 0, 255), "CMYK": (0, 0, 0, 255)}


class Canvas:
    """Editable pixels, with their orientation and colour profile.

    Args:
        image: The pixels.
        source: The image that has the metadata, which may be the same.

    Attributes:
        pixels: A copy of the stored pixels. Colours that full transparency would hide are cleared.
        upright_pixels: An upright view of the same array.
        black: The value of an opaque black pixel.
    """

    def __init__(self, image: Image.Image, source: Image.Image) -> None:
        image.load()
        self._is_bilevel = image.mode == "1" and not image.has_transparency_data
        self._profile = None if image.mode == "LAB" else source.info.get("icc_profile")
        self._orientation = orientation_of(source)
        self._exif = Image.Exif()
        if self._orientation != UPRIGHT:
            self._exif[Base.Orientation] = int(source.getexif()[Base.Orientation])
        if image.mode.startswith(("I", "F")):
            image = to_plain(image, "the picture", grey=True) if image.has_transparency_data else image
        elif (mode := _editable_mode(image)) != image.mode:
            image = image.convert(mode)
        self.mode, self.black = image.mode, _BLACK.get(image.mode, 0)
        self.pixels: NDArray[Any] = np.array(image)
        self.upright_pixels = self._orientation.apply(self.pixels)
        if self.mode.endswith("A"):
            clear_transparent(self.pixels)

    def views(self, name: str) -> list[Pixels]:
        """Return the upright image in 8 bits as it is shown and, if partly transparent, also as it is stored."""
        if self.mode in ("L", "RGB"):
            return [self.upright_pixels]
        shown = np.asarray(to_plain(self.image(upright=True), name, grey=False))
        if self.mode.endswith("A") and ((self.pixels[..., -1] + np.uint8(1)) > 1).any():
            return [shown, self.upright_pixels[..., 0 if self.mode == "LA" else slice(3)]]
        return [shown]

    def image(self, upright: bool = False) -> Image.Image:
        """Return a new image, whose only metadata are its colour profile and any orientation."""
        pixels = np.ascontiguousarray(self.upright_pixels if upright else self.pixels)
        image = Image.frombytes(self.mode, pixels.shape[1::-1], pixels.data)
        image = image.convert("1") if self._is_bilevel else image
        if self._profile:
            image.info["icc_profile"] = self._profile
        if self._exif and not upright:
            image.info["exif"] = self._exif.tobytes()
        return image


def read_canvas(file: Any, name: str, second: Image.Image | None = None) -> Canvas:
    """Decode the current frame of an image from `open_image`. `second` is the same file opened again, for speed."""
    try:
        return Canvas(from_all_bits(file, name, second), file)
    except OSError as error:
        if not (is_jpeg(file) and "truncated" in str(error) and (mended := with_end_marker(file.fp))):
            raise
        return read_canvas(Image.open(io.BytesIO(mended)), name)


def clear_transparent(pixels: NDArray[Any]) -> None:
    """Clear the colours of pixels whose last channel is zero. A cut-out often still holds the whole photo there."""
    pixels[pixels[..., -1] == 0] = 0


def _editable_mode(image: Image.Image) -> str:
    is_grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        return "LA" if is_grey else "RGBA"
    return "L" if is_grey else "CMYK" if image.mode == "CMYK" else "RGB"
