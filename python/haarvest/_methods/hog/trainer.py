"""Trains a linear SVM on histograms of oriented gradients, after Dalal and Triggs (2005)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.postprocessing import Postprocessing
from haarvest._methods.hog.model import CELL_SIZES, HogDetector, Template, bin_count
from haarvest._training.bootstrapping import (
    BootstrapSettings,
    BootstrapTrainer,
    SampleCounts,
    balanced_error,
)
from haarvest._training.data.augmentation import Augmentation, Positives
from haarvest._training.data.layout import WindowSpec, window_layout
from haarvest._training.run import Run
from haarvest._training.trainer import Recipe, TrainingTask
from haarvest._util.settings import flag, real, setting, whole
from haarvest.errors import SettingError

LEVELS_PER_OCTAVE = 6  # A rigid template needs close scales, and each level costs scan time.
_MININGS = 2  # Each mining removes more false alarms, and costs a scan and a fit.
_PATCH_MARGIN = 4  # The gradients and the blur read this many pixels beyond the window.
_SIGN_SAMPLES = 200
# Signed bins need this mean correlation of the edges. It is about 0.05 for people, 0.14 for cars and 0.27 for faces.
_LEAST_AGREEMENT = 0.08
_SAMPLE_BYTES = 700 << 20
_TOLERANCE = 0.1  # A lower tolerance solves the SVM more exactly, in more passes.
_REJECT_THRESHOLD = -1.0  # This is the edge of the SVM's margin. A negative below it teaches nothing.
_POSTPROCESSING = Postprocessing().with_base_score(-0.5)
_AUGMENTATION = Augmentation(scale=0.04, aspect=0.03, degrees=3, gamma=0.1, blur=0.8, noise=2)
_SHIFT = 0.2  # Copies shift by this many cells. More would cover the scan's stride better, but blur the template.
_LEAST_SIDE, _MOST_SIDE, _MOST_CROP_SIDE = 36, 56, 96  # A larger window sees more detail, and scans more slowly.
_MOST_WEIGHTS, _MOST_CELLS = 50_000, 128


@dataclass(frozen=True)
class Settings(BootstrapSettings):
    cell_size: int | None = setting(whole(*CELL_SIZES))
    signed: bool | None = setting(flag)
    regularisation: float | None = setting(real(1e-6, 1e6))


def recipe(run: Run, settings: Settings) -> Recipe:
    classes = run.object_sizes()
    spec = _window_spec(np.vstack(list(classes.values())), run.dataset.crops, settings)
    for sizes in classes.values():
        _check_cells(sizes, spec, settings.signed is not False)

    def make_trainer(task: TrainingTask) -> HogTrainer:
        # All classes read the same blocks, so several get the richer kind.
        signed = (len(classes) > 1 or agree_in_sign(task)) if settings.signed is None else settings.signed
        return HogTrainer(task, settings, signed, settings.regularisation or 1.0)

    return Recipe(spec, 1 if settings.mining is False else 1 + _MININGS, make_trainer, HogDetector.of)


def _window_spec(sizes: NDArray[np.float32], is_crops: bool, settings: Settings) -> WindowSpec:
    """Choose the window. Crops are learned at their own size, within limits, as the paper's 64×128 were."""
    usual = np.median(np.sqrt(sizes.prod(axis=1)))
    side = settings.window or float(np.clip(usual, _LEAST_SIDE, _MOST_CROP_SIDE if is_crops else _MOST_SIDE))
    cell = settings.cell_size or (8 if side > _MOST_SIDE else min(6, int(side / 6)))
    return WindowSpec(side, cell, margin=1, least_side=side)


def _check_cells(sizes: NDArray[np.float32], spec: WindowSpec, signed: bool) -> None:
    width, height = window_layout(sizes, spec._replace(cell=1, margin=0), None, None).cells
    window = f"a window of {width}×{height} px"
    if 2 * spec.cell > min(width, height) + 1:
        raise SettingError(
            f"cell_size ({spec.cell}) is too large for {window}, which must hold 2×2 cells; lower it, or raise window"
        )
    across, down = window_layout(sizes, spec, None, None).cells
    if (across - 1) * (down - 1) * 4 * bin_count(signed) > _MOST_WEIGHTS or max(across, down) > _MOST_CELLS:
        raise SettingError(
            f"cell_size ({spec.cell}) is too small for {window}: a template has at most {_MOST_WEIGHTS} weights "
            f"and {_MOST_CELLS} cells a side; raise it, or lower window"
        )


def _extract(
    task: TrainingTask,
    positives: Positives,
    chosen: NDArray[np.intp],
    augmentation: Augmentation,
    signed: bool,
    out: NDArray[np.uint16],
) -> None:
    layout = task.layout
    fields, _ = positives.augment(chosen, np.add(layout.object_box, _PATCH_MARGIN).tolist(), augmentation, task.rng)
    patches = _core.render_patches(positives.pyramids, fields, *(side + 2 * _PATCH_MARGIN for side in layout.size))
    _core.hog_extract(patches, layout.cell, signed, _PATCH_MARGIN, out, task.threads)


def agree_in_sign(task: TrainingTask) -> bool:
    """Tell whether the objects' edges go from dark to light the same way. Those of faces do, and of clothes not."""
    positives, (across, down) = task.train.positives, task.layout.cells
    chosen = task.rng.permutation(len(positives))[:_SIGN_SAMPLES]
    blocks = np.empty((len(chosen), (across - 1) * (down - 1), 2, 4 * bin_count(False)), np.uint16)
    _extract(task, positives, chosen, Augmentation(), True, blocks.reshape(len(chosen), -1))
    polarity = blocks[:, :, 0].astype(np.int64) - blocks[:, :, 1]
    with_itself = (polarity**2).sum()
    with_others = (polarity.sum(axis=0) ** 2).sum() - with_itself
    return bool(with_others >= _LEAST_AGREEMENT * (len(chosen) - 1) * with_itself)


def _sample_counts(positives: int, features: int, cell: int) -> SampleCounts:
    # A value takes two bytes, and there are about two negatives to a copy.
    copies = min(max(6 * positives, 2000), 12_000, _SAMPLE_BYTES // (6 * features))
    mined_pixels = 400_000 * min(max(positives, 200), 1000)
    return SampleCounts(copies, copies * 3 // 4 + 2000, copies // 3 + 1000, mined_pixels // cell**2, _MININGS)


class HogTrainer(BootstrapTrainer):
    """Fits one class's template."""

    def __init__(self, task: TrainingTask, settings: BootstrapSettings, signed: bool, regularisation: float) -> None:
        layout = task.layout
        self.signed = signed
        self.template = Template(
            np.zeros((layout.cells[1] - 1, layout.cells[0] - 1, 4 * bin_count(signed)), np.int16),
            0.0,
            0.0,
            _REJECT_THRESHOLD,
            object_box=layout.object_box,
            min_size=layout.min_size,
            postprocessing=_POSTPROCESSING,
        )
        features = self.template.weights.size
        # Every block has the same length, so this is the length of a whole descriptor.
        self._length = _core.HOG_UNIT * (features / self.template.weights.shape[2]) ** 0.5
        self._cost = 1 / (regularisation * self._length**2)
        counts = _sample_counts(len(task.train.positives), features, layout.cell)
        shift = _SHIFT * layout.cell
        super().__init__(task, counts.as_set_by(settings), _AUGMENTATION._replace(shift=(shift, shift)), features)
        self._duals = np.empty(0, np.float32)

    def extract(
        self, positives: Positives, chosen: NDArray[np.intp], augmentation: Augmentation, out: NDArray[np.uint16]
    ) -> None:
        _extract(self.task, positives, chosen, augmentation, self.signed, out)

    def fit_rows(self, rows: NDArray[np.uint16], positives: int, is_last: bool) -> float:
        costs = np.where(np.arange(len(rows)) < positives, self._cost, -self._cost).astype(np.float32)
        duals = np.pad(self._duals, (0, len(rows) - len(self._duals)))
        centre = (rows[:positives].mean(axis=0) + rows[positives:].mean(axis=0)).astype(np.float32) / 2
        weights, bias = _core.linear_svm(rows, centre, self._length / 2, costs, _TOLERANCE, duals)
        by_block = weights.astype(np.float64).reshape(self.template.weights.shape)
        # The weights must fit 16 bits, and their product with any window 32.
        largest_product = _core.HOG_UNIT * np.linalg.norm(by_block, axis=2).sum()
        unit = float(max(np.abs(by_block).max() / 32767, largest_product / 2**30, 1e-30))
        rounded = np.rint(by_block / unit)
        bias -= float(unit * (rounded.ravel() * centre).sum())
        self.template = replace(self.template, weights=rounded.astype(np.int16), unit=unit, bias=bias)
        self._duals = duals
        return balanced_error(np.einsum("ij,j", rows, rounded.ravel().astype(np.int32)) * unit + bias > 0, positives)

    def model(self) -> Template:
        return self.template

    def header(self) -> dict[str, Any]:
        return {"cell_size": self.task.layout.cell, "signed": self.signed, "levels_per_octave": LEVELS_PER_OCTAVE}

    def scanner(self) -> _core.Scanner:
        return _core.hog_scanner([self.template], self.task.layout.cell, self.signed, LEVELS_PER_OCTAVE)
