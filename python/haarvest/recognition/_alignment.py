"""Turning crops, portraits and photos into patches in which the faces are aligned."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from haarvest import _core
from haarvest._detection.landmarks import ALIGNING, MEAN_SHAPE, QUICK, Points, Similarity, refine, shapes_in
from haarvest._image.arrays import Pixels
from haarvest.errors import warn
from haarvest.recognition._algebra import normalized
from haarvest.recognition._gallery import HEIGHT, WIDTH, Indexes, Patches
from haarvest.recognition._inputs import FaceImage
from haarvest.recognition._lighting import tan_triggs
from haarvest.recognition._location import FaceLocation, is_small, main_face

_LONGEST_CROP = 2.5  # A picture that is this many times longer than it is wide is not a crop.
_CLEAR_GAIN = 1.3  # Aligning crops must raise their correlation this much; it adds a little even to aligned ones.


@dataclass(frozen=True, eq=False)
class Alignment:
    """Where the landmarks lie in a gallery's patches. A gallery of crops keeps its crops' own."""

    shape: Points
    """The landmarks lie in a frame that is WIDTH wide and `stretch * HEIGHT` high."""
    stretch: float = 1
    of_crops: bool = False
    crop_size: tuple[int, ...] = ()
    """Most of the gallery's crops have these rows and columns, if they agree. Such pictures need no detector."""
    crops_are_aligned: bool = False
    """If so, crops are compared as they are, since harsh light misleads landmarks."""
    is_quick: bool = False
    """If so, faces are aligned and warped with half the work, which suits a method that sees no fine detail."""

    @classmethod
    def for_sample(cls, sample: Iterable[Iterable[Pixels]], is_quick: bool) -> Alignment:
        """Choose the alignment from a few pictures of each of a few people."""
        crops, sampled = [], 0
        for person, pixels in ((person, pixels) for person, own in enumerate(sample) for pixels in own):
            sampled += 1
            face, sides = main_face(pixels, may_be_crop=True), pixels.shape[:2]
            if face.fills_image if face else max(sides) <= _LONGEST_CROP * min(sides):
                crops.append((person, pixels, face))
        if 2 * len(crops) <= sampled:
            return PORTRAITS
        images = [_core.Pyramid(pixels, False) for _, pixels, _ in crops]
        guesses = [face.shape if face else _shape_filling(pixels) for _, pixels, face in crops]
        shapes = refine(images, np.concatenate(guesses), QUICK if is_quick else ALIGNING)
        heights, widths = np.array([pixels.shape[:2] for _, pixels, _ in crops]).T[..., None]
        aspect = float(np.median(heights / widths))
        usual = np.median(shapes.real / widths, axis=0) + 1j * aspect * np.median(shapes.imag / heights, axis=0)
        sizes = Counter(pixels.shape[:2] for _, pixels, face in crops if face or is_small(pixels))
        size = next((size for size, count in sizes.items() if 2 * count > sampled), ())
        alignment = cls(WIDTH * usual, aspect * WIDTH / HEIGHT, True, size, is_quick=is_quick)
        persons = np.array([person for person, *_ in crops])
        as_given, aligned = (
            np.concatenate([alignment._resized(one) for one in images]),
            alignment.aligned(images, shapes),
        )
        before, after = _within_correlation(as_given, persons), _within_correlation(aligned, persons)
        return replace(alignment, crops_are_aligned=_CLEAR_GAIN * before >= after)

    def probes(self, inputs: Sequence[FaceImage]) -> Patches:
        """Return one patch of each picture's main face."""
        images = [_core.Pyramid(pixels, False) for pixels, _ in inputs]
        patches, guesses = np.empty((len(images), HEIGHT, WIDTH), np.uint8), {}
        mean_shape = cache(self.mean_shape)
        for place, (pixels, name) in enumerate(inputs):
            if face := self._locate(pixels, name, is_needed=True):
                guesses[place] = face.shape
            elif self.crops_are_aligned:
                patches[place] = self._resized(images[place])
            elif self.of_crops:
                guesses[place] = mean_shape(*pixels.shape[:2])
            else:
                guesses[place] = _shape_filling(pixels)
        if guesses:
            images = [images[place] for place in guesses]
            patches[list(guesses)] = self.aligned(images, self.refined(images, np.concatenate([*guesses.values()])))
        return patches

    def views(self, inputs: Sequence[FaceImage]) -> list[list[Patches]]:
        """Return each gallery picture's patches. A portrait with no face has none."""
        images = [_core.Pyramid(pixels, False) for pixels, _ in inputs]
        faces = [self._locate(*face_image, is_needed=self.of_crops) for face_image in inputs]
        guesses = [
            face.shape if face else self.mean_shape(*pixels.shape[:2])
            for face, (pixels, _) in zip(faces, inputs, strict=True)
        ]
        aligned = self.aligned(images, self.refined(images, np.concatenate(guesses)))
        views = []
        for image, face, patch in zip(images, faces, aligned[:, None], strict=True):
            if self.crops_are_aligned and (not face or face.fills_image):
                views.append([self._resized(image), patch])
            else:
                views.append([patch] if face or self.of_crops else [])
        return views

    def mean_shape(self, height: int, width: int) -> Points:
        """Return where the landmarks usually are in a crop of this size."""
        x, y = self.shape.real * width / WIDTH, self.shape.imag * height / (HEIGHT * self.stretch)
        return np.array([x + 1j * y])

    def refined(self, images: Sequence[_core.Pyramid], guesses: Points) -> Points:
        return refine(images, guesses, QUICK if self.is_quick else ALIGNING)

    def aligned(self, images: Sequence[_core.Pyramid], shapes: Points) -> Patches:
        return self._warp(images, Similarity.between(self.shape, shapes), 1, self.stretch)

    def _resized(self, image: _core.Pyramid) -> Patches:
        unmoved = Similarity(np.ones((1, 1), complex), np.zeros((1, 1), complex))
        return self._warp([image], unmoved, image.width / WIDTH, image.height / HEIGHT)

    def _warp(self, images: Sequence[_core.Pyramid], place: Similarity, across: float, down: float) -> Patches:
        if self.is_quick:
            return _core.render_patches(images, place.fields((across, down)), WIDTH, HEIGHT)
        # Each pixel has four samples, so that a patch's sharpness hardly depends on the picture's size.
        fine = _core.render_patches(images, place.fields((across / 2, down / 2)), 2 * WIDTH, 2 * HEIGHT)
        rows = np.add(fine[:, ::2], fine[:, 1::2], dtype=np.uint16)
        return np.asarray((rows[..., ::2] + rows[..., 1::2] + 2) >> 2, np.uint8)

    def _locate(self, pixels: Pixels, name: str, is_needed: bool) -> FaceLocation | None:
        """Find the main face. `is_needed` says that the picture will be used even if it shows no face."""
        if pixels.shape[:2] == self.crop_size:
            return None
        face = main_face(pixels, self.of_crops)
        if not face and is_needed and not (self.of_crops and is_small(pixels)):
            warn(f"no face was found in {name}, so all of it is taken as one")
        if face and face.has_other_face:
            warn(f"{name} shows several faces; the most prominent one is used")
        return face


PORTRAITS = Alignment(MEAN_SHAPE * 24 + complex(WIDTH / 2, 25))
"""It runs from hairline to chin and from cheek to cheek, which leaves the background out."""


def _within_correlation(patches: Patches, person: Indexes) -> float:
    """Return the summed correlation between pictures of the same person."""
    rows = normalized(tan_triggs(patches).reshape(len(patches), -1))
    return float((rows @ rows.T)[np.triu(person[:, None] == person, 1)].sum())


def _shape_filling(pixels: Pixels) -> Points:
    height, width = pixels.shape[:2]
    return shapes_in((0, -0.1 * height, width, height))
