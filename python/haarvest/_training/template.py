"""Makes training scenes from one cut-out of the object, which comes with no background and no variety.

Copies of it are pasted on invented grounds. So are things that must not pass for it: its tilted copies, which keep the
model selective enough to measure an angle, its jumbled parts, and bare patches with the same seams.
"""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from haarvest._image.arrays import is_one_image
from haarvest._image.reading import name_of, read_image
from haarvest._training.data.splits import FEWEST_TO_HOLD_OUT
from haarvest.datasets import Dataset, Example
from haarvest.datasets._storage import is_image_file
from haarvest.errors import DataError

_SCENES = FEWEST_TO_HOLD_OUT - 1  # An estimate from invented scenes would say nothing of real ones.
_CROWDS = 2  # So many more scenes have only tilted copies.
_CELLS = 7  # A scene has so many places along a side, each for one thing.
_SMALLEST_SIDE, _LARGEST_SIDE, _MOST_ASPECT = 6, 80, 20  # A larger cut-out is reduced, since no stage sees more.
_LEAST_CONTRAST = 2
# These shares of the places hold the object, a tilted copy, its jumbled parts and a bare patch. The rest stay empty.
_SHARES = (0.5, 0.1, 0.06, 0.14)
_SCALE, _STRETCH = 0.3, 0.25  # A copy's size and aspect ratio vary by up to these, in their logs.
_OWN_TILT, _WRONG_TILT = 7, 26  # The object is tilted up to the first, and a wrong copy by at least the second.
_TINT = 0.5  # The log of a colour channel's gain has up to this deviation. More finds objects of other colours.
_ALIKE = 0.75  # A tilted copy that correlates with the cut-out by more, as a round thing does, is no negative.


def is_template(data: Any) -> bool:
    """Tell whether the data is one image, and so has no labels."""
    if isinstance(data, str | os.PathLike):
        return is_image_file(os.fspath(data)) and not os.path.isdir(data)  # noqa: PTH112
    return isinstance(data, Image.Image) or (isinstance(data, np.ndarray) and is_one_image(data))


def template_scenes(template: Any, class_name: str | None, order: str, seed: int) -> Dataset:
    """Return labelled scenes of the cut-out. By default, its class is named after its file."""
    is_file = isinstance(template, str | os.PathLike)
    scenes = _SceneMaker(_cut_out(template, order), np.random.default_rng(seed))
    examples = [scenes.scene(_SHARES, clutter) for clutter in np.linspace(0, 1, _SCENES).tolist()]
    # In a crowd of tilted parts, pieces of neighbours line up to look like one.
    examples += [scenes.scene((0, 1), 0) for _ in range(_CROWDS if len(scenes.wrong_tilts) else 0)]
    return Dataset((class_name or (PurePath(template).stem if is_file else "object"),), tuple(examples))


def _cut_out(template: Any, order: str) -> Image.Image:
    """Return it in RGBA, without any transparent margin."""
    name = name_of(template, "the cut-out")
    image = Image.fromarray(read_image(template, order, name=name).pixels).convert("RGBA")
    if (alpha := _alpha_of(template)) and (opaque := alpha.point(lambda level: level > 127).getbbox()):
        image.putalpha(alpha)
        image = image.crop(opaque)
    if min(image.size) < _SMALLEST_SIDE or max(image.size) > _MOST_ASPECT * min(image.size):
        raise DataError(
            f"{name} has {image.width}×{image.height} px, but a cut-out needs at least {_SMALLEST_SIDE} px each way, "
            f"and may be at most {_MOST_ASPECT} times as long as it is wide"
        )
    zoom = min(1, _LARGEST_SIDE / math.sqrt(image.width * image.height))
    image = image.resize((round(zoom * image.width), round(zoom * image.height)), Image.Resampling.LANCZOS)
    if np.asarray(image).std(axis=(0, 1)).max() < _LEAST_CONTRAST:
        raise DataError(f"{name} is all of one colour; cut the object out with a little of what is around it")
    return image


def _alpha_of(template: Any) -> Image.Image | None:
    def of(image: Image.Image) -> Image.Image | None:
        return ImageOps.exif_transpose(image).convert("RGBA").getchannel("A") if image.has_transparency_data else None

    if isinstance(template, np.ndarray):
        has_alpha = template.dtype == np.uint8 and template.shape[2:] == (4,) and np.ptp(template[..., 3])
        return Image.fromarray(template[..., 3]) if has_alpha else None
    if isinstance(template, Image.Image):
        return of(template)
    # Some TIFF files are read without Pillow.
    with suppress(OSError), Image.open(template) as image:
        return of(image)
    return None


class _SceneMaker:
    def __init__(self, cut_out: Image.Image, rng: Generator) -> None:
        self._rng, self._size, self._image = rng, np.array(cut_out.size), cut_out.convert("RGB")
        pixels, alpha = np.asarray(self._image, np.float32), np.asarray(cut_out)[..., 3] / 255
        self._palette, self._side = pixels[alpha > 0.5], math.sqrt(self._size.prod())
        self._is_grey, self._is_transparent = not np.ptp(pixels, axis=2).any(), alpha.min() < 0.5
        rim = np.vstack([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
        self._ground = np.median(rim, axis=0)
        distances = np.linalg.norm(pixels - self._ground, axis=2)
        contrast = np.percentile(distances, 90) + 1
        x, y = np.meshgrid(*(np.abs(np.linspace(-1, 1, side + 2)[1:-1]) for side in cut_out.size))
        masks = [((1.12 - (x**power + y**power) ** (1 / power)) / 0.16).clip(0, 1) for power in (2, 3, 8)]
        if np.median(np.linalg.norm(rim - self._ground, axis=1)) < 0.25 * contrast:  # The ground is plain.
            masks += 2 * [(6 * distances / contrast - 0.8).clip(0, 1)]
        self._masks = [
            Image.fromarray((255 * one).astype(np.uint8)) for one in ([alpha] if self._is_transparent else masks)
        ]
        tilts = np.arange(_WRONG_TILT, 361 - _WRONG_TILT, 3)
        self.wrong_tilts = tilts[[self._correlation(tilt) < _ALIKE for tilt in tilts.tolist()]]

    def scene(self, shares: Sequence[float], clutter: float) -> Example:
        """Return a scene whose places are shared out as in `_SHARES`."""
        rng, cell = self._rng, 0.6 * self._size + 0.65 * self._size.max()
        size = np.ceil((_CELLS + 0.5) * cell).astype(int)
        scene, boxes, others = self._background(size, clutter), [], []
        elsewhere = self._background(2 * self._size, rng.random())
        kinds = np.searchsorted(np.cumsum(shares), rng.permutation(_CELLS**2) / _CELLS**2, side="right")
        for place in np.argsort(-kinds, kind="stable"):  # The objects come last, so that nothing covers them.
            centre = (np.array(divmod(place, _CELLS)) + 0.75 + rng.uniform(-0.2, 0.2, 2)) * cell
            match kinds[place]:
                case 0:
                    boxes.append(self._paste(scene, self._image, centre, rng.uniform(-_OWN_TILT, _OWN_TILT)))
                case 1 if len(self.wrong_tilts):
                    # Small tilts and half turns are the hardest to tell, so they come most often.
                    weights = 1 / (0.5 + np.sin(np.radians(self.wrong_tilts)) ** 2)
                    tilt = rng.choice(self.wrong_tilts, p=weights / weights.sum())
                    others.append(self._paste(scene, self._image, centre, tilt))
                case 2:
                    shift = (rng.uniform(0.3, 0.7, 2) * self._size[::-1]).astype(int)
                    jumbled = Image.fromarray(np.roll(np.asarray(self._image), shift, (0, 1)))
                    others.append(self._paste(scene, jumbled, centre, 0))
                case 3:
                    corner = rng.integers(self._size)
                    others.append(
                        self._paste(
                            scene, elsewhere.crop(tuple(np.r_[corner, corner + self._size].tolist())), centre, 0
                        )
                    )
        pixels = np.asarray(scene.convert("L") if self._is_grey else scene)
        return Example(
            "a scene of the cut-out",
            pixels,
            np.array(boxes, np.float32).reshape(-1, 4),
            np.zeros(len(boxes), np.intp),
            np.zeros(len(boxes), np.bool_),
            others=np.array(others, np.float32),
            size=scene.size,
        )

    def _paste(
        self, scene: Image.Image, image: Image.Image, centre: NDArray[np.float64], tilt: float
    ) -> tuple[float, ...]:
        """Paste a varied copy, and return the box that it would have upright."""
        rng = self._rng
        zoom = np.exp(rng.uniform(-_SCALE, _SCALE) + rng.uniform(-_STRETCH, _STRETCH) * np.array([0.5, -0.5]))
        width, height = (self._size * zoom).round().astype(int).tolist()
        tones = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25)) * 255 * np.exp(rng.normal(0, 0.12))
        tints = np.exp(rng.normal(0, _TINT * rng.random(), (3, 1)))
        copy = image.point((tones * tints).clip(0, 255).round().astype(int).ravel().tolist())
        copy.putalpha(self._masks[rng.integers(len(self._masks))])
        copy = copy.resize((width, height), Image.Resampling.BICUBIC).rotate(tilt, Image.Resampling.BICUBIC, True)
        left, top = (centre - np.divide(copy.size, 2)).round().astype(int).tolist()
        scene.paste(copy, (left, top), copy)
        x, y = left + copy.width / 2, top + copy.height / 2
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2

    def _background(self, size: NDArray[np.int_], clutter: float) -> Image.Image:
        """Return a mottled ground. With more clutter, from 0 to 1, it strays further from the cut-out's own."""
        rng, (width, height) = self._rng, size.tolist()
        # A transparent cut-out says nothing of its ground.
        ground = (rng.uniform(0, 255) + rng.normal(0, 20, 3)).clip(0, 255) if self._is_transparent else self._ground
        image = Image.new("RGB", (width, height), tuple(ground.astype(int).tolist()))
        draw = ImageDraw.Draw(image)
        for reach in np.sort(np.exp(rng.uniform(-2.3, 1, round(clutter**2 * 5 * size.prod() / self._side**2))))[::-1]:
            base = (ground, rng.choice(self._palette), rng.uniform(0, 255) + rng.normal(0, 30, 3))[rng.integers(3)]
            colour = tuple((base * np.exp(rng.normal(0, 0.25))).clip(0, 255).astype(int).tolist())
            points = rng.random(2) * size + rng.normal(0, 0.6 * reach * self._side, (rng.integers(2, 6), 2))
            if len(points) == 2:
                draw.line(points.ravel().tolist(), colour, math.ceil(0.12 * self._side * rng.random()))
            else:
                draw.polygon(points.ravel().tolist(), colour)
        pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.4 + self._side / 100)), np.float32)
        for grain in (1.5, self._side / 6, 2 * self._side):
            noise = rng.normal(0, rng.uniform(1, 5 + 10 * clutter), (size[::-1] / grain).astype(int) + 2)
            pixels = pixels + np.asarray(Image.fromarray(noise.astype(np.float32)).resize((width, height)))[..., None]
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))

    def _correlation(self, tilt: float) -> float:
        """Return how alike the cut-out and its tilted copy are, without their fine detail."""
        ground, blur = tuple(self._ground.astype(int).tolist()), ImageFilter.GaussianBlur(min(self._image.size) / 16)
        first, second = (
            np.asarray(self._image.rotate(one, Image.Resampling.BILINEAR, fillcolor=ground).filter(blur)) - self._ground
            for one in (0, tilt)
        )
        return float((first * second).sum() / math.sqrt((first**2).sum() * (second**2).sum() + 1))
