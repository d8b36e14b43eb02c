"""Pictures for the page. They are always encoded anew, so the browser shows just the pixels that haarvest reads."""

import base64
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest._image.encoding import encoded
from haarvest._image.reading import to_pillow

THUMBNAIL_SIDE, VIEW_SIDE = 240, 8192
_HEAT_STOPS = (0, 1, 64, 128, 192, 255)
_HEAT_COLOURS = ((0, 0, 16, 130), (50, 30, 130, 170), (130, 40, 150, 210), (225, 70, 90, 230), (252, 160, 50, 240))
_HOTTEST = (255, 250, 170, 250)


def fitted(path: Path, side: int, name: str | None = None) -> Image.Image:
    """Return the image, upright and no larger than `side`. An error calls it `name`."""
    image = to_pillow(path, side=side, name=name)
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    return image


def heat_map(scores: NDArray[np.float32], size: tuple[int, int]) -> Image.Image:
    """Return a translucent layer that is dark where every window was rejected."""
    shown = np.asarray(Image.fromarray(scores).resize(size, Image.Resampling.NEAREST))
    image = Image.fromarray(np.ceil(shown * 255).astype(np.uint8))
    ramps = [np.interp(range(256), _HEAT_STOPS, channel) for channel in zip(*_HEAT_COLOURS, _HOTTEST, strict=True)]
    image.putpalette(np.stack(ramps, axis=1).astype(np.uint8).tobytes(), "RGBA")
    return image


def data_url(image: Image.Image, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded(image, kind)).decode()}"
