"""Patches for training the trunks: crops of photos, and made-up objects whose outlines are known."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

SIDE = 96  # The teacher sees patches at twice the size of the larger trunk's.
MASK_SIDE = 12
CONTEXT = 1.4
_PROPOSAL = np.array([-1, -1, 1, 1]) * SIDE / CONTEXT / 2 + SIDE / 2
_SPRITE_SIDE = 64


class Samples(NamedTuple):
    patches: NDArray[np.uint8]
    offsets: NDArray[np.float32]  # From the proposal's edges to the object's, in its sides. NaN without an object.
    masks: NDArray[np.uint8]
    is_made_up: NDArray[np.bool_]


def make_samples(photos: Sequence[Path], crops_per_photo: int, made_up: int, rng: Generator) -> Samples:
    """Crops of the photos, some of them around their labelled boxes, followed by the made-up patches."""
    real = len(photos) * crops_per_photo
    patches = np.empty((real + made_up, SIDE, SIDE, 3), np.uint8)
    offsets = np.full((len(patches), 4), np.nan, np.float32)
    masks = np.zeros((len(patches), MASK_SIDE, MASK_SIDE), np.uint8)
    for number, path in enumerate(photos):
        photo = Image.open(path)
        photo.draft("RGB", (400, 400))
        photo = photo.convert("RGB")
        boxes = _labelled_boxes(path, photo.size)
        for index in range(number * crops_per_photo, (number + 1) * crops_per_photo):
            if len(boxes) and rng.random() < 0.4:
                patches[index], offsets[index] = _around(photo, boxes[rng.integers(len(boxes))], rng)
            else:
                patches[index] = _anywhere(photo, rng)
    for index in range(real, len(patches)):
        patches[index], offsets[index], masks[index] = _made_up(patches[:real], rng)
    return Samples(patches, offsets, masks, np.arange(len(patches)) >= real)


def _labelled_boxes(photo: Path, size: tuple[int, int]) -> NDArray[np.float64]:
    labels = photo.parent.with_name("labels") / f"{photo.stem}.txt"
    rows = [line.split()[1:] for line in labels.read_text().splitlines()] if labels.exists() else []
    xywh = np.array([row for row in rows if len(row) == 4], float).reshape(-1, 4) * (size * 2)
    xywh = xywh[xywh[:, 2:].min(axis=1) >= 16]
    return np.hstack([xywh[:, :2] - xywh[:, 2:] / 2, xywh[:, :2] + xywh[:, 2:] / 2])


def _loose_box(rng: Generator) -> NDArray[np.float64]:
    """Where an object lies in the patch of a proposal that fits it more or less well."""
    noise = rng.normal(size=5).clip(-2, 2) * rng.uniform(0.03, 0.22)
    sides = np.exp(1.3 * noise[2] + 1.4 * noise[3:]) * SIDE / CONTEXT
    centre = SIDE / 2 + 0.7 * noise[:2] * SIDE / CONTEXT
    return np.hstack([centre - sides / 2, centre + sides / 2])


def _offsets(box: NDArray[np.float64]) -> NDArray[np.float64]:
    return (box - _PROPOSAL) * CONTEXT / SIDE


def _around(photo: Image.Image, box: NDArray[np.float64], rng: Generator) -> tuple[Image.Image, NDArray[np.float64]]:
    placed = _loose_box(rng)
    step = (box[2:] - box[:2]) / (placed[2:] - placed[:2])
    corner = box[:2] - placed[:2] * step
    crop = photo.crop(tuple(np.hstack([corner, corner + SIDE * step]).round().tolist()))
    return crop.resize((SIDE, SIDE), Image.Resampling.BILINEAR), _offsets(placed)


def _anywhere(photo: Image.Image, rng: Generator) -> Image.Image:
    side = np.exp(rng.uniform(np.log(min(40, *photo.size)), np.log(min(photo.size))))
    sides = np.minimum(side * np.exp(rng.normal(0, 0.15, 2)), np.array(photo.size) - 1)
    corner = rng.beta(2, 2, 2) * (photo.size - sides)
    crop = photo.resize((SIDE, SIDE), Image.Resampling.BILINEAR, (*corner, *(corner + sides)))
    return crop.rotate(90 * rng.integers(4)) if rng.random() < 0.3 else crop


def _texture(crops: NDArray[np.uint8], rng: Generator) -> Image.Image:
    """A crop as it is, or faded towards a plain colour."""
    crop = Image.fromarray(crops[rng.integers(len(crops))])
    grey = rng.uniform(10, 245)
    colour = (grey + rng.random() ** 2 * (rng.uniform(0, 255, 3) - grey)).astype(int)
    return Image.blend(crop, Image.new("RGB", crop.size, tuple(colour.tolist())), min(rng.uniform(-0.3, 1.2), 0.95))


def _sprite(crops: NDArray[np.uint8], rng: Generator) -> Image.Image:
    """An object of a few parts, each an ellipse, a polygon or a blob with its own texture."""
    sprite = Image.new("RGBA", (_SPRITE_SIDE, _SPRITE_SIDE))
    for part in range(rng.integers(1, 4)):
        corners = rng.choice([3, 4, 4, 6, 32, 32, 32])
        angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
        waves = np.cos(np.arange(2, 8)[:, None] * angles + rng.uniform(0, 7, (6, 1)))
        radii = np.exp(rng.normal(0, 0.15 * rng.random() ** 2, 6) @ waves) * (rng.uniform(6, 20) if part else 27)
        outline = radii * (np.cos(angles) + 1j * np.sin(angles) * 0.12 ** (rng.random() ** 2))
        if part:
            outline = outline * np.exp(1j * rng.uniform(0, 7)) + rng.uniform(-18, 18) + 1j * rng.normal(0, 4)
        mask = Image.new("L", sprite.size)
        ImageDraw.Draw(mask).polygon((np.c_[outline.real, outline.imag] + _SPRITE_SIDE / 2).ravel().tolist(), 255)
        sprite.paste(_texture(crops, rng).crop((0, 0, *sprite.size)), mask=mask)
    return sprite


def _paste(
    patch: Image.Image, sprite: Image.Image, box: NDArray[np.float64], shadow: NDArray[np.float64], rng: Generator
) -> Image.Image:
    """Paste the sprite into the box at any angle, and return its mask."""
    turned = sprite.rotate(rng.uniform(0, 360) if rng.random() < 0.8 else 90 * rng.integers(4), expand=True)
    left, top, right, bottom = box.round().astype(int).tolist()
    turned = turned.crop(turned.getbbox()).resize((right - left, bottom - top), Image.Resampling.BILINEAR)
    shade = turned.getchannel("A").point(lambda alpha: alpha * shadow[2])
    patch.paste(0, (round(left + shadow[0]), round(top + shadow[1])), shade)
    patch.paste(turned, (left, top), turned)
    mask = Image.new("L", patch.size)
    mask.paste(turned.getchannel("A"), (left, top))
    return mask


def _made_up(crops: NDArray[np.uint8], rng: Generator) -> tuple[Image.Image, NDArray[np.float64], Image.Image]:
    """An object among its like and other clutter. Some patches have the clutter alone."""
    patch, sprite, box = _texture(crops, rng), _sprite(crops, rng), _loose_box(rng)
    shadow, sides = np.append(rng.normal(0, 3, 2), max(rng.uniform(-0.4, 0.6), 0)), box[2:] - box[:2]
    for _ in range(max(rng.integers(-2, 6), 0)):
        angle = rng.uniform(0, 2 * np.pi)
        centre = SIDE / 2 + np.array([np.cos(angle), np.sin(angle)]) * sides * rng.uniform(0.8, 1.3)
        half = sides * np.exp(rng.normal(-0.1, 0.15, 2)) / 2
        other = sprite if rng.random() < 0.7 else _sprite(crops, rng)
        _paste(patch, other, np.hstack([centre - half, centre + half]), shadow, rng)
    mask, offsets = Image.new("L", patch.size), np.full(4, np.nan)
    if rng.random() < 0.88:
        mask, offsets = _paste(patch, sprite, box, shadow, rng), _offsets(box)
    return patch.filter(ImageFilter.GaussianBlur(2.5 * rng.random() ** 3)), offsets, mask.reduce(SIDE // MASK_SIDE)
