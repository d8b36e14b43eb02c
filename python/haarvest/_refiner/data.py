"""The images that a proposer and its refiner learn from, for all classes at once."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from haarvest._refiner.holdout import hold_out
from haarvest._refiner.symmetry import Symmetry, find_symmetry, oriented_copies
from haarvest._training.data.images import AnnotatedImage
from haarvest._training.data.layout import data_scale_of
from haarvest._training.data.splits import TrainingData

_CROP_SIDE = 32  # Mosaics show crops at about this mean side, or larger.


class RefinerData:
    """The decoded examples with their mirrored and rotated copies, and which of them are held out.

    Attributes:
        chips: Objects are cut from these.
        views: These are scanned.
        held_out: These chips and views are for validation.
    """

    def __init__(
        self,
        source: TrainingData,
        mirror: bool | None,
        copied_pixels: float,
        rng: Generator,
        threads: int,
        *,
        is_upright: bool = False,
    ) -> None:
        """With `is_upright`, turned objects are not learned, whatever the data suggests."""
        self.source, examples = source, source.readable
        classes = {
            number: {class_id for chip in source.chips([number]) for class_id in chip.class_id[chip.is_object].tolist()}
            for number in examples
        }
        # A fifth of a small set gives a usable estimate. A large set can spare a smaller share.
        share = 0.2 - 0.1 * data_scale_of(len(examples))
        held = source.held_out = hold_out({n: source.views([n])[0] for n in examples}, classes, share, rng, threads)
        self.symmetry = (
            Symmetry(bool(mirror), rotation=False)
            if is_upright
            else find_symmetry(source.chips(examples), source.is_crops, mirror, rng, threads)
        )
        self.chips: list[AnnotatedImage] = []
        self.views: list[AnnotatedImage] = []
        self.held_out: set[AnnotatedImage] = set()
        for part, is_held_out in ((sorted(set(examples) - set(held)), False), (held, True)):
            chips, views = source.chips(part), self._scanned(part, rng)
            pixels = copied_pixels * len(part) / len(examples)
            copies = oriented_copies(views, self.symmetry, pixels, rng, threads)
            # A mosaic shows the edges of its crops, which would give their boxes away.
            self.chips += chips + [one for one in copies if len(one.xyxy) and not source.is_crops]
            self.views += views + copies
            self.held_out |= {*chips, *views, *copies} if is_held_out else set()

    @property
    def validation_views(self) -> list[AnnotatedImage]:
        return [view for view in self.views if view in self.held_out and not view.is_copy]

    def learned(self, images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
        """Return those of the images that are not held out."""
        return [image for image in images if image not in self.held_out]

    def _scanned(self, examples: list[int], rng: Generator) -> list[AnnotatedImage]:
        if not (self.source.is_crops and examples):
            return self.source.views(examples)
        sizes = [(chip.pyramid.width, chip.pyramid.height) for chip in self.source.chips(examples)]
        size = np.median(sizes, axis=0)
        width, height = (size * _CROP_SIDE / np.sqrt(size.prod())).tolist()
        return self.source.subset(examples, 0, (width, height), rng).images
