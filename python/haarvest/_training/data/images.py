"""Labelled images, decoded once and held within a fixed amount of memory."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from haarvest import _core
from haarvest._detection.boxes import area
from haarvest._image.arrays import Pixels
from haarvest._image.reading import read_image
from haarvest._util.threads import map_on_threads
from haarvest.datasets import Example
from haarvest.errors import PictureError, warn

Boxes = NDArray[np.float32]

BYTE_BUDGET = 560 << 20
"""The pixels of all images share this much memory. Images that exceed their even share are reduced."""
_CHIP_SIDE = 56  # An object keeps at least this many pixels along its mean side when it is cut out.
_CHIP_CONTEXT = 0.7  # A cut-out has this share of its side around it, for the margin and the augmentation.
_FEWEST_PIXELS = 128 * 128
_COLOUR_PROBES = 16
_TINTED, _COLOURED = 2, 20  # JPEG noise stays below these differences between channels, on average and at a pixel.
_FEWEST_COLOURED = 4  # So many of the sampled pixels must be coloured. An object of 4×4 px has enough.
_NOTHING = _core.Pyramid(np.zeros((1, 1), np.uint8), False)


@dataclass(frozen=True, eq=False)
class AnnotatedImage:
    """An image or a part of one, with its boxes in its own pixels."""

    pyramid: _core.Pyramid
    xyxy: Boxes = field(default_factory=lambda: np.empty((0, 4), np.float32))
    class_id: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    """A box of a class that is not being trained has -1."""
    ignore: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, np.bool_))
    example: int = -1
    """This is the index of the example that it shows, or -1 for a mosaic."""
    shrink: float = 1.0
    origin: tuple[float, float] = (0.0, 0.0)
    """A point of the image, times `shrink`, plus `origin` is that point in the example."""
    is_complete: bool = True
    """This is false if one of the example's boxes could not be read."""
    is_copy: bool = False
    """A mirrored or rotated copy is learned from, but never measured on or shown."""

    @property
    def area(self) -> int:
        return self.pyramid.width * self.pyramid.height

    def smallest(self, min_size: float, own_size: float) -> float:
        """Return the smallest object to look for here.

        A reduced image is not enlarged again: it has no detail to show.
        """
        return max(min_size / self.shrink, min(min_size, own_size))

    @property
    def is_object(self) -> NDArray[np.bool_]:
        """Which of the boxes are to be learned, of any class."""
        return (self.class_id >= 0) & ~self.ignore

    def as_one_class(self) -> AnnotatedImage:
        """Return the image with every class that is trained as class 0."""
        return replace(self, class_id=np.where(self.class_id >= 0, 0, -1))

    def objects(self, class_id: int) -> Boxes:
        return self.xyxy.compress((self.class_id == class_id) & ~self.ignore, axis=0)

    def ignored(self, class_id: int) -> Boxes:
        return self.xyxy.compress(self.ignore & ((self.class_id == class_id) | (self.class_id < 0)), axis=0)


@dataclass(frozen=True, eq=False)
class DecodedExample:
    """One example, decoded."""

    views: list[AnnotatedImage]
    """This is the whole image or, if that is too large, a reduced copy and a part at full detail."""
    chips: list[AnnotatedImage]
    """Objects are cut from these. Each box is in exactly one, with enough detail."""
    is_colour: bool
    has_colour_channels: bool
    """An image may be stored in colour, and yet show only neutral tones."""
    pixels: Pixels | None = None
    """Small images keep their pixels, since they may be pasted into mosaics."""


def load(
    examples: Sequence[Example], colour: bool | None, finest_shrink: float, threads: int
) -> list[DecodedExample | None]:
    """Decode the examples. Those that cannot be read are named in one warning, and give `None`.

    `colour` is the setting: with `None`, an image keeps its colours only if it shows any.
    No scan will need more detail than the images have when they are shrunk by `finest_shrink`.
    """
    areas = [math.prod(example.size or (1, 1)) for example in examples]
    # Colour takes three times the memory, so where that is short, a sample says whether there is any.
    if colour is None and 3 * sum(areas) > BYTE_BUDGET:
        boxed = [example for example in examples if len(example.xyxy)]
        if not _any_has_colour(boxed[:: len(boxed) // _COLOUR_PROBES + 1], finest_shrink, threads):
            colour = False
    most_pixels = max(_FEWEST_PIXELS, _pixel_quota(areas, BYTE_BUDGET // (1 if colour is False else 3)))
    problems: dict[int, str] = {}

    def load_or_note(number: int) -> DecodedExample | None:
        try:
            return _load_one(examples[number], number, colour, finest_shrink, most_pixels)
        except PictureError as error:
            problems[number] = str(error)
            return None

    # With tiny images, threads would only contend for the GIL.
    loaded = map_on_threads(load_or_note, range(len(examples)), threads if np.mean(areas) > 48**2 else 1)
    if problems:
        lines = "\n  ".join(problems[number] for number in sorted(problems))
        warn(f"these pictures are left out:\n  {lines}")
    return loaded


def _any_has_colour(examples: Sequence[Example], max_shrink: float, threads: int) -> bool:
    def probe(example: Example) -> bool:
        with suppress(PictureError):  # Loading names it.
            return has_colour(read_image(example.image, example.order, max_shrink=max_shrink).pixels)
        return False

    return any(map_on_threads(probe, examples, threads))


def has_colour(pixels: Pixels) -> bool:
    """Tell whether the image is tinted as a whole, or has even a small coloured patch on a neutral background."""

    def chroma(step: int) -> NDArray[np.uint8]:
        red, green, blue = np.moveaxis(pixels[::step, ::step, :3], 2, 0)
        return np.asarray(np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue))

    return pixels.ndim == 3 and bool(chroma(7).mean() > _TINTED or (chroma(2) > _COLOURED).sum() >= _FEWEST_COLOURED)


def _pixel_quota(areas: list[int], budget: int) -> int:
    """Return the most pixels that any image may keep, when small images leave the rest of their share to large ones."""
    for done, own in enumerate(sorted(areas)):
        if own * (len(areas) - done) > budget:
            return budget // (len(areas) - done)
        budget -= own
    return max(areas, default=0)


def annotated(example: Example, number: int, shrink: float, pyramid: _core.Pyramid) -> AnnotatedImage:
    """Give the example's boxes to its pixels, which are reduced by `shrink`."""
    others = np.full(len(example.others), -1)
    return AnnotatedImage(
        pyramid,
        (np.vstack([example.xyxy, example.others]) / shrink).astype(np.float32),
        np.concatenate([example.class_id, others]),
        np.concatenate([example.ignore, others > 0]),
        number,
        shrink,
        is_complete=example.complete,
    )


def _load_one(
    example: Example, number: int, colour: bool | None, finest_shrink: float, most_pixels: int
) -> DecodedExample:
    decoded = read_image(
        example.image, example.order, grey=colour is False, max_shrink=finest_shrink, name=example.name
    )
    pixels = decoded.pixels
    is_colour = has_colour(pixels) if colour is None else colour and pixels.ndim == 3
    labels = annotated(example, number, decoded.shrink, _NOTHING)
    height, width = pixels.shape[:2]
    if width * height <= most_pixels:
        whole = replace(labels, pyramid=_core.Pyramid(pixels, is_colour))
        return DecodedExample(
            [whole], [whole], is_colour, pixels.ndim == 3, pixels if width * height <= _FEWEST_PIXELS else None
        )

    def part(edges: Sequence[float], factor: int, kept: slice = slice(None)) -> AnnotatedImage:
        left, top = max(0, int(edges[0])), max(0, int(edges[1]))
        cut = pixels[top : max(top + 1, math.ceil(edges[3])), left : max(left + 1, math.ceil(edges[2]))]
        return AnnotatedImage(
            _core.Pyramid(_reduced(cut if cut.size else pixels[:1, :1], factor), is_colour),
            ((labels.xyxy[kept] - (left, top, left, top)) / factor).astype(np.float32),
            labels.class_id[kept],
            labels.ignore[kept],
            number,
            decoded.shrink * factor,
            (left * decoded.shrink, top * decoded.shrink),
            example.complete,
        )

    rng = np.random.default_rng(number)
    share = math.sqrt(most_pixels / 2 / (width * height))
    left, top = rng.random(2) * (1 - share) * (width, height)
    views = [
        _ignoring_unseen(part((0, 0, width, height), math.ceil(1 / share))),
        _ignoring_unseen(part((left, top, left + share * width, top + share * height), 1)),
    ]
    chips, room = [], most_pixels // 2
    for index in rng.permutation(np.flatnonzero(~labels.ignore)).tolist():
        box = labels.xyxy[index]
        size = box[2:] - box[:2]
        context = _CHIP_CONTEXT * math.sqrt(size.prod())
        factor = max(1, int(math.sqrt(size.prod()) / _CHIP_SIDE))
        chips.append(part([*(box[:2] - context), *(box[2:] + context)], factor, slice(index, index + 1)))
        room -= chips[-1].area
        if room < 0 and len(chips) >= len(set(labels.class_id.tolist())) * 4:
            break
    return DecodedExample(views, chips, is_colour, pixels.ndim == 3)


def _ignoring_unseen(view: AnnotatedImage) -> AnnotatedImage:
    """Mark as ignored the objects that a view cuts off, or has made too small."""
    sides = view.xyxy[:, 2:] - view.xyxy[:, :2]
    shown = view.xyxy.clip(0, [view.pyramid.width, view.pyramid.height] * 2)
    is_unseen = (area(shown) < 0.8 * area(view.xyxy)) | ((view.shrink > 1) & (sides.min(axis=1) < _CHIP_SIDE * 0.6))
    return replace(view, ignore=view.ignore | is_unseen)


def _reduced(pixels: Pixels, factor: int) -> Pixels:
    return pixels if factor == 1 else np.asarray(Image.fromarray(pixels).reduce(factor))
