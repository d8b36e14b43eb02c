"""From crops, portraits and photos to patches in which faces lie alike."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from haarvest import _core
from haarvest._detection.landmarks import ALIGNING, MEAN_SHAPE, QUICK, Points, Similarity, refine, shapes_in
from haarvest.arrays import Pixels
from haarvest.recognition.algebra import unit
from haarvest.recognition.gallery import HEIGHT, WIDTH, Indexes, Patches
from haarvest.recognition.lighting import tan_triggs
from haarvest.recognition.people import Portrayal, warn
from haarvest.recognition.sighting import Sighting, is_small, main_face

_LONGEST_CROP = 2.5  # In lengths of its shorter side.
_CLEAR_GAIN = 1.3  # Aligning crops must raise their agreement this much; it adds a little even to aligned ones.


@dataclass(frozen=True, eq=False)
class Framing:
    """Where the landmarks lie in a gallery's patches. A gallery of crops keeps its own framing."""

    shape: Points
    """In a frame that is WIDTH wide and `stretch * HEIGHT` high."""
    stretch: float = 1
    of_crops: bool = False
    crop_size: tuple[int, ...] = ()
    """The rows and columns that most of the gallery's crops have, if they agree. Such pictures need no detector."""
    trusts_crops: bool = False
    """Whether crops are compared as they are. Harsh light misleads landmarks, so crops that are aligned stay so."""
    is_quick: bool = False
    """Whether faces are aligned and drawn with half the work. That counts only where nothing is detected."""

    @classmethod
    def suiting(cls, sample: Iterable[Iterable[Pixels]], is_quick: bool) -> "Framing":
        """`sample` has a few pictures of each of a few people. `is_quick` suits a method that sees no fine detail."""
        crops, sampled = [], 0
        for person, pixels in ((person, pixels) for person, own in enumerate(sample) for pixels in own):
            sampled += 1
            face, sides = main_face(pixels, may_be_crop=True), pixels.shape[:2]
            if face.fills_picture if face else max(sides) <= _LONGEST_CROP * min(sides):
                crops.append((person, pixels, face))
        if 2 * len(crops) <= sampled:
            return PORTRAITS
        pictures = [_core.Pyramid(pixels, False) for _, pixels, _ in crops]
        guesses = [face.shape if face else _filling(pixels) for _, pixels, face in crops]
        shapes = refine(pictures, np.concatenate(guesses), QUICK if is_quick else ALIGNING)
        heights, widths = np.array([pixels.shape[:2] for _, pixels, _ in crops]).T[..., None]
        aspect = float(np.median(heights / widths))
        usual = np.median(shapes.real / widths, axis=0) + 1j * aspect * np.median(shapes.imag / heights, axis=0)
        sizes = Counter(pixels.shape[:2] for _, pixels, face in crops if face or is_small(pixels))
        size = next((size for size, count in sizes.items() if 2 * count > sampled), ())
        framing = cls(WIDTH * usual, aspect * WIDTH / HEIGHT, True, size, is_quick=is_quick)
        persons = np.array([person for person, *_ in crops])
        as_given, aligned = np.concatenate([framing._whole(one) for one in pictures]), framing.aligned(pictures, shapes)
        return replace(
            framing, trusts_crops=_CLEAR_GAIN * _agreement(as_given, persons) >= _agreement(aligned, persons)
        )

    def probes(self, portrayals: Sequence[Portrayal]) -> Patches:
        """One patch of each picture's main face."""
        pictures = [_core.Pyramid(pixels, False) for pixels, _ in portrayals]
        patches, guesses = np.empty((len(pictures), HEIGHT, WIDTH), np.uint8), {}
        usual_shape = cache(self.usual_shape)
        for place, (pixels, name) in enumerate(portrayals):
            if face := self._look(pixels, name, is_needed=True):
                guesses[place] = face.shape
            elif self.trusts_crops:
                patches[place] = self._whole(pictures[place])
            elif self.of_crops:
                guesses[place] = usual_shape(*pixels.shape[:2])
            else:
                guesses[place] = _filling(pixels)
        if guesses:
            pictures = [pictures[place] for place in guesses]
            patches[list(guesses)] = self.aligned(pictures, self.refined(pictures, np.concatenate([*guesses.values()])))
        return patches

    def views(self, portrayals: Sequence[Portrayal]) -> list[list[Patches]]:
        """Each gallery picture's patches. A portrait with no face has none."""
        pictures = [_core.Pyramid(pixels, False) for pixels, _ in portrayals]
        faces = [self._look(*portrayal, is_needed=self.of_crops) for portrayal in portrayals]
        guesses = [
            face.shape if face else self.usual_shape(*pixels.shape[:2])
            for face, (pixels, _) in zip(faces, portrayals, strict=True)
        ]
        aligned = self.aligned(pictures, self.refined(pictures, np.concatenate(guesses)))
        views = []
        for picture, face, patch in zip(pictures, faces, aligned[:, None], strict=True):
            if self.trusts_crops and (not face or face.fills_picture):
                views.append([self._whole(picture), patch])
            else:
                views.append([patch] if face or self.of_crops else [])
        return views

    def usual_shape(self, height: int, width: int) -> Points:
        """Where the landmarks usually are in a crop of this framing."""
        x, y = self.shape.real * width / WIDTH, self.shape.imag * height / (HEIGHT * self.stretch)
        return np.array([x + 1j * y])

    def refined(self, pictures: Sequence[_core.Pyramid], guesses: Points) -> Points:
        return refine(pictures, guesses, QUICK if self.is_quick else ALIGNING)

    def aligned(self, pictures: Sequence[_core.Pyramid], shapes: Points) -> Patches:
        return self._drawn(pictures, Similarity.between(self.shape, shapes), 1, self.stretch)

    def _whole(self, picture: _core.Pyramid) -> Patches:
        unmoved = Similarity(np.ones((1, 1), complex), np.zeros((1, 1), complex))
        return self._drawn([picture], unmoved, picture.width / WIDTH, picture.height / HEIGHT)

    def _drawn(self, pictures: Sequence[_core.Pyramid], place: Similarity, across: float, down: float) -> Patches:
        if self.is_quick:
            return _core.draw(pictures, place.fields((across, down)), WIDTH, HEIGHT)
        # Four samples a pixel, so that a patch's sharpness hardly depends on the picture's size.
        fine = _core.draw(pictures, place.fields((across / 2, down / 2)), 2 * WIDTH, 2 * HEIGHT)
        rows = np.add(fine[:, ::2], fine[:, 1::2], dtype=np.uint16)
        return np.asarray((rows[..., ::2] + rows[..., 1::2] + 2) >> 2, np.uint8)

    def _look(self, pixels: Pixels, name: str, is_needed: bool) -> Sighting | None:
        """`is_needed` says that the picture will be used even if it shows no face."""
        if pixels.shape[:2] == self.crop_size:
            return None
        face = main_face(pixels, self.of_crops)
        if not face and is_needed and not (self.of_crops and is_small(pixels)):
            warn(f"no face was found in {name}, so all of it is taken as one")
        if face and face.has_rival:
            warn(f"{name} shows several faces; the most prominent one is used")
        return face


PORTRAITS = Framing(MEAN_SHAPE * 24 + complex(WIDTH / 2, 25))
"""From hairline to chin and from cheek to cheek, which leaves the background out."""


def _agreement(patches: Patches, person: Indexes) -> float:
    """The summed correlation between pictures of the same person."""
    rows = unit(tan_triggs(patches).reshape(len(patches), -1))
    return float((rows @ rows.T)[np.triu(person[:, None] == person, 1)].sum())


def _filling(pixels: Pixels) -> Points:
    height, width = pixels.shape[:2]
    return shapes_in((0, -0.1 * height, width, height))
