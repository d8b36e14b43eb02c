"""Pictures that nothing was tuned on, at any size."""

from functools import cache

import cv2
import numpy as np
from PIL import Image

from harness import DATA, ROOT


@cache
def mosaic() -> np.ndarray:
    """Sixteen colour photos, as one of 12 megapixels."""
    paths = sorted((DATA / "faces/wider_dev/images").iterdir())[::9]
    photos = [Image.open(path).resize((1000, 750)) for path in paths]
    return np.vstack([np.hstack(photos[row : row + 4]) for row in range(0, 16, 4)])


def photo(width: float, height: float, mode: str = "RGB") -> np.ndarray:
    """A part of the mosaic, which repeats if need be."""
    tile = mosaic() if mode == "RGB" else np.asarray(Image.fromarray(mosaic()).convert(mode))
    rows, columns = max(round(height), 64), max(round(width), 64)
    more = [(0, max(rows - 3000, 0)), (0, max(columns - 4000, 0)), (0, 0)]
    return np.pad(tile[:rows, :columns], more[: tile.ndim], "wrap")


def crowd(side: int) -> np.ndarray:
    """Faces of 40 px, shoulder to shoulder."""
    face = Image.open(ROOT / "examples/astronaut.jpg").convert("L").crop((130, 20, 320, 210)).resize((80, 80))
    return np.tile(face, (side // 80, side // 80))


def odd_images(side: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {
        "noise": rng.integers(0, 256, (side, side), np.uint8),
        "blurred noise": cv2.resize(rng.integers(0, 256, (side // 6, side // 6), np.uint8), (side, side)),
        "flat": np.full((side, side), 128, np.uint8),
        "stripes": np.tile(np.repeat(np.uint8([60, 200]), 5), (side, side // 10)).T.copy(),
        "crowd": crowd(side),
    }
