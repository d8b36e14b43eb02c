"""One class's template."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.scanning import Decision
from haarvest._methods.hog.model import Template, bin_count
from haarvest._training.bootstrapping import MINING_GAIN, Amounts, Bootstrapper, BootstrapSettings, balanced_error
from haarvest._training.data.augmentation import Jitter, Objects
from haarvest._training.matching import Finder, finder_of
from haarvest._training.trainer import Lesson

LEVELS_PER_OCTAVE = 6
MININGS = 2

_PATCH_MARGIN = 4  # For the gradients and the blur.
_SIGN_SAMPLES = 200
_LEAST_AGREEMENT = 0.08  # A mean correlation. It is about 0.05 for people, 0.14 for cars and 0.27 for faces.
_SAMPLE_BYTES = 700 << 20
_TOLERANCE = 0.1
_FLOOR = -1.0  # The edge of the margin: a negative below it teaches nothing.
_DECISION = Decision(base=-0.5)
_JITTER = Jitter(scale=0.04, aspect=0.03, degrees=3, bend=0.1, blur=0.8, noise=2)
_SHIFT = 0.2  # In cells.


def _describe(
    lesson: Lesson, objects: Objects, chosen: NDArray[np.intp], jitter: Jitter, signed: bool, out: NDArray[np.uint16]
) -> None:
    layout = lesson.layout
    fields, _ = objects.variations(chosen, np.add(layout.object_box, _PATCH_MARGIN).tolist(), jitter, lesson.rng)
    patches = _core.draw(objects.pictures, fields, *(side + 2 * _PATCH_MARGIN for side in layout.size))
    _core.hog_describe(patches, layout.cell, signed, _PATCH_MARGIN, out, lesson.threads)


def agree_in_sign(lesson: Lesson) -> bool:
    """Whether the objects' edges go from dark to light the same way. Those of faces do, and of clothes not."""
    objects, (across, down) = lesson.part.objects, lesson.layout.cells
    chosen = lesson.rng.permutation(len(objects))[:_SIGN_SAMPLES]
    blocks = np.empty((len(chosen), (across - 1) * (down - 1), 2, 4 * bin_count(False)), np.uint16)
    _describe(lesson, objects, chosen, Jitter(), True, blocks.reshape(len(chosen), -1))
    leanings = blocks[:, :, 0].astype(np.int64) - blocks[:, :, 1]
    with_itself = (leanings**2).sum()
    with_others = (leanings.sum(axis=0) ** 2).sum() - with_itself
    return bool(with_others >= _LEAST_AGREEMENT * (len(chosen) - 1) * with_itself)


def _amounts(objects: int, features: int, cell: int) -> Amounts:
    # A value takes two bytes, and there are about two negatives to a copy.
    copies = min(max(6 * objects, 2000), 12_000, _SAMPLE_BYTES // (6 * features))
    mined_pixels = 400_000 * min(max(objects, 200), 1000)
    return Amounts(copies, copies * 3 // 4 + 2000, copies // 3 + 1000, mined_pixels // cell**2, MININGS)


class TemplateFitter(Bootstrapper):
    def __init__(self, lesson: Lesson, settings: BootstrapSettings, signed: bool, regularisation: float) -> None:
        layout = lesson.layout
        self.signed = signed
        self.template = Template(
            np.zeros((layout.cells[1] - 1, layout.cells[0] - 1, 4 * bin_count(signed)), np.int16),
            0.0,
            0.0,
            _FLOOR,
            layout.object_box,
            layout.min_size,
            _DECISION,
        )
        features = self.template.weights.size
        # Every block has the same length, so this is the length of a whole descriptor.
        self._length = _core.HOG_UNIT * (features / self.template.weights.shape[2]) ** 0.5
        self._cost = 1 / (regularisation * self._length**2)
        amounts = _amounts(len(lesson.part.objects), features, layout.cell)
        shift = _SHIFT * layout.cell
        super().__init__(lesson, amounts.as_set_by(settings), _JITTER._replace(shift=(shift, shift)), features)
        self._duals = np.empty(0, np.float32)

    def describe(self, objects: Objects, chosen: NDArray[np.intp], jitter: Jitter, out: NDArray[np.uint16]) -> None:
        _describe(self.lesson, objects, chosen, jitter, self.signed, out)

    def fit(self, rows: NDArray[np.uint16], objects: int, is_last: bool) -> float:
        costs = np.where(np.arange(len(rows)) < objects, self._cost, -self._cost).astype(np.float32)
        duals = np.pad(self._duals, (0, len(rows) - len(self._duals)))
        centre = (rows[:objects].mean(axis=0) + rows[objects:].mean(axis=0)).astype(np.float32) / 2
        weights, bias = _core.linear_svm(rows, centre, self._length / 2, costs, _TOLERANCE, duals)
        by_block = weights.astype(np.float64).reshape(self.template.weights.shape)
        # The weights must fit 16 bits, and their product with any window 32.
        largest_product = _core.HOG_UNIT * np.linalg.norm(by_block, axis=2).sum()
        unit = float(max(np.abs(by_block).max() / 32767, largest_product / 2**30, 1e-30))
        rounded = np.rint(by_block / unit)
        bias -= float(unit * (rounded.ravel() * centre).sum())
        self.template = replace(self.template, weights=rounded.astype(np.int16), unit=unit, bias=bias)
        self._duals = duals
        return balanced_error(np.einsum("ij,j", rows, rounded.ravel().astype(np.int32)) * unit + bias > 0, objects)

    def mining_scanner(self) -> _core.Scanner:
        one = self.template
        gains = {name: MINING_GAIN * getattr(one, name) for name in ("unit", "bias", "floor")}
        return self._scanner(replace(one, **gains))

    def finder(self) -> Finder:
        return finder_of(self._scanner(self.template))

    def _scanner(self, template: Template) -> _core.Scanner:
        return _core.hog_scanner([template], self.lesson.layout.cell, self.signed, LEVELS_PER_OCTAVE)
