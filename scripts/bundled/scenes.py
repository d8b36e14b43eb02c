"""Labelled scenes as arrays, and the changes that vary them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from bundled.teachers import Labels
from haarvest import _core
from haarvest._training.data.images import AnnotatedImage
from haarvest.datasets import Example

_FEATHER = 4  # A pasted crop fades in over so many pixels, so that no sharp edge gives it away.


class Scene(NamedTuple):
    """An image with its boxes. An ignored box is neither an object nor background."""

    image: Image.Image
    xyxy: NDArray[np.float32]
    ignore: NDArray[np.bool_]
    is_set_aside: bool
    weight: float = 1
    group: str | None = None

    @classmethod
    def labelled(cls, image: Image.Image, labels: Labels, sure: float, is_set_aside: bool) -> Self:
        """Take the labels below this confidence as ignored."""
        return cls(image, (labels[:, :4] * (image.size * 2)).astype(np.float32), labels[:, 4] < sure, is_set_aside)

    @classmethod
    def empty(cls, image: Image.Image, is_set_aside: bool) -> Self:
        return cls(image, np.empty((0, 4), np.float32), np.empty(0, bool), is_set_aside)

    @property
    def sizes(self) -> NDArray[np.float32]:
        return self.xyxy[:, 2:] - self.xyxy[:, :2]

    def ignoring(self, which: NDArray[np.bool_]) -> Self:
        return self._replace(ignore=self.ignore | which)

    def in_grey(self) -> Self:
        return self._replace(image=self.image.convert("L"))

    def cropped(self, box: Sequence[float]) -> Self:
        """Cut a part out. An object whose middle is not in it is ignored, or else blank patches would be learned."""
        left, top, right, bottom = np.clip(np.rint(box), 0, self.image.size * 2).astype(int).tolist()
        xyxy = self.xyxy - np.array([left, top] * 2, np.float32)
        image = self.image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))
        centres = xyxy[:, :2] + self.sizes / 2
        return self._replace(image=image, xyxy=xyxy).ignoring(((centres < 0) | (centres > image.size)).any(axis=1))

    def tilted(self, degrees: float) -> Self:
        """Rotate it anticlockwise. A box keeps its size, as people draw it on a tilted face."""
        angle, middle = np.radians(degrees), np.divide(self.image.size, 2)
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        centres = (self.xyxy[:, :2] + self.sizes / 2 - middle) @ rotation + middle
        xyxy = np.hstack([centres - self.sizes / 2, centres + self.sizes / 2]).astype(np.float32)
        is_out = (np.abs(centres - middle) + self.sizes / 4 > middle).any(axis=1)
        return self._replace(image=self.image.rotate(degrees, Image.Resampling.BILINEAR), xyxy=xyxy).ignoring(is_out)

    def pasted_on(self, background: Image.Image, margin: int, rng: Generator) -> Self:
        """Give a tight crop the surround of a random part of a background."""
        size = np.add(self.image.size, 2 * margin)
        part = np.minimum(size * rng.uniform(1, 2), background.size)
        corner = rng.uniform(0, np.subtract(background.size, part))
        canvas = background.convert(self.image.mode).resize(tuple(size), box=(*corner, *(corner + part)))
        depth = np.minimum(*np.meshgrid(*(np.minimum(np.arange(n), np.arange(n)[::-1]) for n in self.image.size)))
        mask = Image.fromarray(((depth + 1) * 255 // _FEATHER).clip(max=255).astype(np.uint8))
        canvas.paste(self.image, (margin, margin), mask)
        return self._replace(image=canvas, xyxy=self.xyxy + margin)

    def example(self) -> Example:
        """Return it in grey, for `hv.train`."""
        pixels, class_id = np.asarray(self.image.convert("L")), np.zeros(len(self.xyxy), np.intp)
        return Example(
            "", pixels, self.xyxy, class_id, self.ignore, size=self.image.size, weight=self.weight, group=self.group
        )

    def annotated(self, number: int) -> AnnotatedImage:
        pyramid = _core.Pyramid(np.asarray(self.image), self.image.mode == "RGB")
        return AnnotatedImage(pyramid, self.xyxy, np.zeros(len(self.xyxy), np.intp), self.ignore, number)
