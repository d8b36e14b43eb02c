"""Varied copies of labelled objects. This module chooses the variations, and the extension draws them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._training.data.images import Boxes, Scene
from haarvest.boxes import iou

FIELDS = np.dtype(
    [
        ("picture", "f4"),
        ("map", "f4", (2, 3)),
        ("visible", "f4", 4),
        ("surround", "f4"),
        ("backdrop", "f4"),
        ("place", "f4", 2),
        ("bend", "f4"),
        ("gain", "f4"),
        ("offset", "f4"),
        ("ramp", "f4", 2),
        ("blur", "f4"),
        ("noise", "f4"),
        ("saturation", "f4"),
    ]
)
_MOST_NEIGHBOURS = 300
_REPEATED, _MIRRORED, _BACKDROP = range(3)


class Jitter(NamedTuple):
    """How far variations go. Lengths are in the window's pixels; the default changes nothing."""

    shift: tuple[float, float] = (0, 0)
    scale: float = 0
    aspect: float = 0
    degrees: float = 0
    """The standard deviation of the tilt."""
    overturned: bool = False
    """Whether each is also turned by one, two or three right angles."""
    mirror: float = 0
    """The share that is mirrored."""
    bend: float = 0
    """The standard deviation of the log of a gamma."""
    darkening: float = 0
    """Its mean. Dark objects on a bright ground are the hardest, and data has too few."""
    dimmest: float = 1
    ramp: float = 0
    blur: float = 0
    noise: float = 0
    saturation: float = 0
    greyed: float = 0
    """The share that loses its colours, and as many again fade."""
    covered: float = 0
    """The share that has an edge covered, or cut off by the border."""


def in_proportion(weights: NDArray[np.float64], count: int, luck: float) -> NDArray[np.intp]:
    """`count` indexes in order, each about as often as its weight says. `luck`, from 0 to 1, settles the remainders."""
    totals = weights.cumsum()
    chosen: NDArray[np.intp] = np.searchsorted(totals, (np.arange(count) + luck) * totals[-1] / count)
    return chosen.clip(max=len(totals) - 1)


class Objects:
    """Boxes to cut patches from."""

    def __init__(
        self, scenes: Sequence[Scene], boxes: Sequence[Boxes], backdrops: Sequence[Scene], tight: bool
    ) -> None:
        """`boxes` has each scene's. If `tight`, the scenes show nothing around the objects, so that is made up."""
        counts = [len(own) for own in boxes]
        scenes = [scene for scene, count in zip(scenes, counts, strict=True) if count]
        self.pictures = [scene.pyramid for scene in (*scenes, *backdrops)]
        self.picture = np.repeat(np.arange(len(scenes)), [count for count in counts if count])
        self.example = np.array([scene.example for scene in scenes], np.intp)[self.picture]
        self.xyxy = np.concatenate([np.empty((0, 4), np.float32), *boxes])
        self._sizes = np.array([(picture.width, picture.height) for picture in self.pictures]).reshape(-1, 2)
        self._backdrops = np.arange(len(scenes), len(self.pictures))
        self.is_tight = tight

    def __len__(self) -> int:
        return len(self.xyxy)

    def crowding(self) -> float:
        """The overlap with a neighbour that only a few of the boxes exceed."""
        groups = np.split(self.xyxy, np.flatnonzero(np.diff(self.picture)) + 1)
        groups = [boxes[:_MOST_NEIGHBOURS] for boxes in groups[:_MOST_NEIGHBOURS]]
        nearest = np.hstack([np.sort(iou(boxes, boxes))[:, -2] if len(boxes) > 1 else [0] for boxes in groups])
        return float(np.percentile(nearest, 95))

    def variations(
        self, chosen: NDArray[np.intp], box_in_patch: Sequence[float], jitter: Jitter, rng: Generator
    ) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """How to draw a patch of each chosen object, and the nudge that would lead from `box_in_patch` to its box."""
        count = len(chosen)

        def spread(limit: float | Sequence[float], columns: int = 1) -> NDArray[np.float64]:
            return rng.uniform(-1, 1, (count, columns)) * limit

        boxes, target = self.xyxy[chosen], np.asarray(box_in_patch)
        centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        target_centre, target_size = (target[:2] + target[2:]) / 2, target[2:] - target[:2]
        even = np.log(sizes / target_size).mean(axis=1, keepdims=True)
        zoom = np.exp(even + spread(jitter.scale) + spread(jitter.aspect / 2) * (1, -1))
        shift = spread(jitter.shift, 2)
        nudges = np.hstack([shift / target_size, sizes / zoom / target_size - 1])

        tilt = np.radians(rng.normal(0, jitter.degrees, count))
        if jitter.overturned:
            tilt += rng.integers(1, 4, count) * np.pi / 2
        turn = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]]).transpose(2, 0, 1)
        zoom[rng.random(count) < jitter.mirror, 0] *= -1
        linear = zoom[:, :, None] * turn

        fields = np.zeros(count, FIELDS)
        fields["picture"] = self.picture[chosen]
        fields["map"][..., :2] = linear
        fields["map"][..., 2] = centres - (linear @ (target_centre + shift)[..., None])[..., 0]
        self._surround(fields, boxes, jitter, rng)
        fields["bend"] = np.exp(rng.normal(jitter.darkening, 1.4 * jitter.bend, count))
        fields["gain"] = jitter.dimmest ** (rng.random(count) ** 2)
        fields["offset"] = (1 - fields["gain"]) * 255 * rng.random(count) ** 2
        fields["ramp"] = spread(2 * jitter.ramp, 2) * rng.random((count, 1))
        fields["blur"] = (jitter.blur * rng.random(count) ** 2) ** 2
        fields["noise"] = jitter.noise * rng.random(count) ** 3
        fields["saturation"] = np.exp(spread(jitter.saturation)[:, 0])
        if jitter.greyed:
            fields["saturation"] *= (rng.random(count) / jitter.greyed - 1).clip(0, 1)
        return fields.view(np.float32).reshape(count, FIELDS.itemsize // 4), nudges

    def _surround(self, fields: NDArray[np.void], boxes: Boxes, jitter: Jitter, rng: Generator) -> None:
        count, kinds = len(fields), _BACKDROP + 1 if len(self._backdrops) else _BACKDROP
        fields["visible"][:, 2:] = self._sizes[fields["picture"].astype(np.intp)]
        covered = np.flatnonzero(rng.random(count) < jitter.covered)
        edge = rng.integers(4, size=len(covered))
        near, far = boxes[covered, edge], boxes[covered, edge ^ 2]
        fields["visible"][covered, edge] = near + (far - near) * rng.uniform(0, 0.25, len(covered))
        # Any single way of filling in would be learned as a sign of the object.
        made_up = np.arange(count) if self.is_tight else covered
        fields["surround"][made_up] = rng.integers(kinds, size=len(made_up))
        if len(self._backdrops):
            backdrops = rng.choice(self._backdrops, count)
            fields["backdrop"] = backdrops
            fields["place"] = rng.random((count, 2)) * np.maximum(self._sizes[backdrops] - 48, 0)

    def mean(self, size: tuple[int, int], box: Sequence[float], rng: Generator) -> NDArray[np.uint8]:
        """The mean object in grey, with its contrast stretched."""
        fields, _ = self.variations(rng.permutation(len(self))[:500], box, Jitter(), rng)
        mean = _core.draw(self.pictures, fields, *size).mean(axis=0)
        stretched: NDArray[np.uint8] = (30 + 200 * (mean - mean.min()) / max(np.ptp(mean), 1)).astype(np.uint8)
        return stretched
