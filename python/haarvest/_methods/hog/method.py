"""From a dataset to a detector, after Dalal and Triggs (2005)."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from haarvest._methods.hog.model import CELL_SIZES, HogDetector, bin_count
from haarvest._methods.hog.trainer import LEVELS_PER_OCTAVE, MININGS, TemplateFitter, agree_in_sign
from haarvest._training.bootstrapping import BootstrapSettings
from haarvest._training.data.layout import Framing, lay_out
from haarvest._training.driver import teach
from haarvest._training.run import Run
from haarvest._training.trainer import Lesson
from haarvest._util.settings import flag, real, setting, whole
from haarvest.errors import SettingError

_LEAST_SIDE, _MOST_SIDE, _MOST_CROP_SIDE = 36, 56, 96
_MOST_WEIGHTS, _MOST_CELLS = 50_000, 128


@dataclass(frozen=True)
class Settings(BootstrapSettings):
    cell_size: int | None = setting(whole(*CELL_SIZES))
    signed: bool | None = setting(flag)
    regularisation: float | None = setting(real(1e-6, 1e6))


def train(run: Run, settings: Settings) -> HogDetector:
    classes = run.object_sizes()
    framing = _framing(np.vstack(list(classes.values())), run.dataset.crops, settings)
    for sizes in classes.values():
        _check_cells(sizes, framing, settings.signed is not False)

    def enrol(lesson: Lesson) -> TemplateFitter:
        # All classes read the same blocks, so several get the richer kind.
        signed = (len(classes) > 1 or agree_in_sign(lesson)) if settings.signed is None else settings.signed
        return TemplateFitter(lesson, settings, signed, settings.regularisation or 1.0)

    header, taught = teach(run, settings, framing, enrol, 1 if settings.mining is False else 1 + MININGS)
    templates = [
        replace(one.pupil.template, decision=one.calibration.applied_to(one.pupil.template.decision)) for one in taught
    ]
    header |= {"cell_size": framing.cell, "signed": taught[0].pupil.signed, "levels_per_octave": LEVELS_PER_OCTAVE}
    return HogDetector.of(header, templates, [one.mean for one in taught])


def _framing(sizes: NDArray[np.float32], is_crops: bool, settings: Settings) -> Framing:
    """Crops are learned at their own size, within limits, as the paper's 64×128 were."""
    usual = np.median(np.sqrt(sizes.prod(axis=1)))
    side = settings.window or float(np.clip(usual, _LEAST_SIDE, _MOST_CROP_SIDE if is_crops else _MOST_SIDE))
    cell = settings.cell_size or (8 if side > _MOST_SIDE else min(6, int(side / 6)))
    return Framing(side, cell, margin=1, least_side=side)


def _check_cells(sizes: NDArray[np.float32], framing: Framing, signed: bool) -> None:
    width, height = lay_out(sizes, framing._replace(cell=1, margin=0), None, None).cells
    window = f"a window of {width}×{height} px"
    if 2 * framing.cell > min(width, height) + 1:
        raise SettingError(
            f"cell_size ({framing.cell}) is too large for {window}, which must hold 2×2 cells; "
            "lower it, or raise window"
        )
    across, down = lay_out(sizes, framing, None, None).cells
    if (across - 1) * (down - 1) * 4 * bin_count(signed) > _MOST_WEIGHTS or max(across, down) > _MOST_CELLS:
        raise SettingError(
            f"cell_size ({framing.cell}) is too small for {window}: a template has at most {_MOST_WEIGHTS} weights "
            f"and {_MOST_CELLS} cells a side; raise it, or lower window"
        )
