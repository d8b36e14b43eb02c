"""Data augmentation: this module chooses how each copy of an object varies, and the extension draws it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._training.data.images import AnnotatedImage, Boxes

_MOST_NEIGHBOURS = 300
_REPEATED, _MIRRORED, _BACKGROUND = range(3)


class Augmentation(NamedTuple):
    """How far the copies of an object vary. The default changes nothing.

    Attributes:
        shift: The largest shift across and down, in the window's pixels.
        scale: The largest change of the log of the size.
        aspect: The largest change of the log of the aspect ratio.
        degrees: The standard deviation of the tilt.
        rot90: Whether each copy is also rotated by one, two or three right angles.
        mirror: The share that is mirrored.
        gamma: The spread of the log of the gamma.
        gamma_bias: The mean of that log. Dark objects on a bright ground are the hardest, and data has too few.
        min_contrast: The lowest factor on the contrast.
        illumination: The strength of a gradient of light across the patch.
        blur: The largest standard deviation of a blur, in pixels.
        noise: The strongest noise, in grey levels.
        saturation: The largest change of the log of the saturation.
        colour_cast: The standard deviation of the offset to each opponent colour, in levels.
        greyscale: The share that loses its colours. As many again fade.
        occlusion: The share that has an edge covered, or cut off by the border.
    """

    shift: tuple[float, float] = (0, 0)
    scale: float = 0
    aspect: float = 0
    degrees: float = 0
    rot90: bool = False
    mirror: float = 0
    gamma: float = 0
    gamma_bias: float = 0
    min_contrast: float = 1
    illumination: float = 0
    blur: float = 0
    noise: float = 0
    saturation: float = 0
    colour_cast: float = 0
    greyscale: float = 0
    occlusion: float = 0


def systematic_resample(weights: NDArray[np.float64], count: int, offset: float) -> NDArray[np.intp]:
    """Draw `count` indexes in order, each about as often as its weight says.

    `offset`, from 0 to 1, settles the remainders.
    """
    totals = weights.cumsum()
    chosen: NDArray[np.intp] = np.searchsorted(totals, (np.arange(count) + offset) * totals[-1] / count)
    return chosen.clip(max=len(totals) - 1)


class Positives:
    """The boxes that training patches are cut from."""

    def __init__(
        self,
        images: Sequence[AnnotatedImage],
        boxes: Sequence[Boxes],
        backgrounds: Sequence[AnnotatedImage],
        tight: bool,
    ) -> None:
        """`boxes` has each image's boxes.

        If `tight`, the images show nothing around the objects, so that is synthesised.
        """
        counts = [len(own) for own in boxes]
        images = [image for image, count in zip(images, counts, strict=True) if count]
        self.pyramids = [image.pyramid for image in (*images, *backgrounds)]
        self.image_index = np.repeat(np.arange(len(images)), [count for count in counts if count])
        self.example = np.array([image.example for image in images], np.intp)[self.image_index]
        self.xyxy = np.concatenate([np.empty((0, 4), np.float32), *boxes])
        self._sizes = np.array([(one.width, one.height) for one in self.pyramids]).reshape(-1, 2)
        self._backgrounds = np.arange(len(images), len(self.pyramids))
        self.is_tight = tight

    def __len__(self) -> int:
        return len(self.xyxy)

    def crowding(self) -> float:
        """Return the overlap with a neighbour that only a few of the boxes exceed."""
        groups = np.split(self.xyxy, np.flatnonzero(np.diff(self.image_index)) + 1)
        groups = [boxes[:_MOST_NEIGHBOURS] for boxes in groups[:_MOST_NEIGHBOURS]]
        nearest = np.hstack([np.sort(iou(boxes, boxes))[:, -2] if len(boxes) > 1 else [0] for boxes in groups])
        return float(np.percentile(nearest, 95))

    def augment(
        self, chosen: NDArray[np.intp], box_in_patch: Sequence[float], augmentation: Augmentation, rng: Generator
    ) -> tuple[NDArray[np.void], NDArray[np.float64]]:
        """Return how to draw a patch of each chosen object, and the box delta from `box_in_patch` to its box."""
        count = len(chosen)

        def spread(limit: float | Sequence[float], columns: int = 1) -> NDArray[np.float64]:
            return rng.uniform(-1, 1, (count, columns)) * limit

        boxes, target = self.xyxy[chosen], np.asarray(box_in_patch)
        centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        target_centre, target_size = (target[:2] + target[2:]) / 2, target[2:] - target[:2]
        even = np.log(sizes / target_size).mean(axis=1, keepdims=True)
        zoom = np.exp(even + spread(augmentation.scale) + spread(augmentation.aspect / 2) * (1, -1))
        shift = spread(augmentation.shift, 2)
        box_deltas = np.hstack([shift / target_size, sizes / zoom / target_size - 1])

        tilt = np.radians(rng.normal(0, augmentation.degrees, count))
        if augmentation.rot90:
            tilt += rng.integers(1, 4, count) * np.pi / 2
        rotation = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]]).transpose(2, 0, 1)
        zoom[rng.random(count) < augmentation.mirror, 0] *= -1
        linear = zoom[:, :, None] * rotation

        fields = _core.new_augmentations(count)
        fields["image"] = self.image_index[chosen]
        fields["map"][..., :2] = linear
        fields["map"][..., 2] = centres - (linear @ (target_centre + shift)[..., None])[..., 0]
        self._surround(fields, boxes, augmentation, rng)
        fields["gamma"] = np.exp(rng.normal(augmentation.gamma_bias, 1.4 * augmentation.gamma, count))
        fields["gain"] = augmentation.min_contrast ** (rng.random(count) ** 2)
        fields["offset"] = (1 - fields["gain"]) * 255 * rng.random(count) ** 2
        fields["illumination"] = spread(2 * augmentation.illumination, 2) * rng.random((count, 1))
        fields["blur"] = (augmentation.blur * rng.random(count) ** 2) ** 2
        fields["noise"] = augmentation.noise * rng.random(count) ** 3
        fields["saturation"] = np.exp(spread(augmentation.saturation)[:, 0])
        if augmentation.colour_cast:
            fields["colour_cast"] = rng.normal(0, augmentation.colour_cast, (count, 2))
        if augmentation.greyscale:
            fading = (rng.random(count) / augmentation.greyscale - 1).clip(0, 1)
            fields["saturation"] *= fading
            fields["colour_cast"] *= fading[:, None]
        return fields, box_deltas

    def _surround(self, fields: NDArray[np.void], boxes: Boxes, augmentation: Augmentation, rng: Generator) -> None:
        count, kinds = len(fields), _BACKGROUND + 1 if len(self._backgrounds) else _BACKGROUND
        fields["visible"][:, 2:] = self._sizes[fields["image"]]
        occluded = np.flatnonzero(rng.random(count) < augmentation.occlusion)
        edge = rng.integers(4, size=len(occluded))
        near, far = boxes[occluded, edge], boxes[occluded, edge ^ 2]
        fields["visible"][occluded, edge] = near + (far - near) * rng.uniform(0, 0.25, len(occluded))
        # Any single way of filling in would be learned as a sign of the object.
        synthetic = np.arange(count) if self.is_tight else occluded
        fields["border"][synthetic] = rng.integers(kinds, size=len(synthetic))
        if len(self._backgrounds):
            backgrounds = rng.choice(self._backgrounds, count)
            fields["background"] = backgrounds
            fields["background_corner"] = rng.random((count, 2)) * np.maximum(self._sizes[backgrounds] - 48, 0)

    def mean(self, size: tuple[int, int], box: Sequence[float], rng: Generator) -> NDArray[np.uint8]:
        """Return the mean object in grey, with its contrast stretched."""
        fields, _ = self.augment(rng.permutation(len(self))[:500], box, Augmentation(), rng)
        mean = _core.render_patches(self.pyramids, fields, *size).mean(axis=0)
        stretched: NDArray[np.uint8] = (30 + 200 * (mean - mean.min()) / max(np.ptp(mean), 1)).astype(np.uint8)
        return stretched
