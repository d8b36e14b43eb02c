"""What the three methods share. They differ only in their `Woodland`."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.scanning import Decision
from haarvest._methods.evolve.soft_cascade import Window
from haarvest._methods.trees.conversion import converted
from haarvest._methods.trees.features import means_of, squares_in
from haarvest._methods.trees.model import Forest, ForestDetector
from haarvest._training.bootstrapping import MINING_GAIN, Amounts, Bootstrapper, BootstrapSettings, balanced_error
from haarvest._training.data.augmentation import Jitter, Objects
from haarvest._training.data.features import Cutter
from haarvest._training.data.layout import Framing
from haarvest._training.driver import teach
from haarvest._training.matching import Finder, finder_of
from haarvest._training.run import Run
from haarvest._training.trainer import Lesson
from haarvest._util.settings import flag, real, setting, whole
from haarvest.extras import needing

with needing("learn", "training trees"):
    from sklearn.ensemble import RandomForestClassifier

LEVELS_PER_OCTAVE = 4
_MININGS = 3
_MANY_OBJECTS = 1000
_MINING_SHARE = 0.25  # Of the trees, for the models that only mine.
_FLOOR = 0.35
_DECISION = Decision(base=0.5)
_JITTER = Jitter(
    shift=(1, 1), scale=0.09, aspect=0.07, degrees=5, bend=0.15, dimmest=0.7, blur=0.8, noise=2, saturation=0.17
)


@dataclass(frozen=True)
class TreeSettings(BootstrapSettings):
    window: float | None = setting(real(12, 72))
    leaves: int | None = setting(whole(2, _core.MAX_LEAVES))
    colour: bool | None = setting(flag)


@dataclass(frozen=True)
class EnsembleSettings(TreeSettings):
    trees: int | None = setting(whole(1, 2000))


class Woodland(NamedTuple):
    trees: int
    resamples: bool
    features: str | None
    """How many a split chooses among, as scikit-learn's `max_features`."""
    most_drawn: int | None = None
    """Caps the size of a resample."""


def train_trees(run: Run, settings: TreeSettings, woodland: Woodland) -> ForestDetector:
    is_rich = min(map(len, run.object_sizes().values())) >= _MANY_OBJECTS
    header, taught = teach(
        run,
        settings,
        Framing(30 if is_rich else 36, _core.CELL, margin=2, cover=0.94),
        lambda lesson: Planter(lesson, settings, woodland, signed=is_rich),
        1 if settings.mining is False else 1 + _MININGS,
        settings.colour,
    )
    forests = [replace(one.pupil.forest, decision=one.calibration.applied_to(_DECISION)) for one in taught]
    return ForestDetector.of(header | {"levels_per_octave": LEVELS_PER_OCTAVE}, forests, [one.mean for one in taught])


class Planter(Bootstrapper):
    """One class's trees."""

    def __init__(self, lesson: Lesson, settings: TreeSettings, woodland: Woodland, signed: bool) -> None:
        layout = lesson.layout
        self._woodland, self._leaves = woodland, settings.leaves or _core.MAX_LEAVES
        window = Window(*layout.cells, signed, lesson.is_colour)
        self._cutter = Cutter(window, layout.object_box, lesson.rng, lesson.threads)
        no_splits, zero = np.empty((0, 3), np.int32), np.zeros(1, np.float32)
        self.forest = Forest(
            window, layout.object_box, layout.min_size, squares_in(window), no_splits, zero, np.ones(1, np.int32), zero
        )
        objects = int(np.clip(2 * len(lesson.part.objects), 1500, 12_000))
        amounts = Amounts(objects, objects // 2 + 1000, objects // 3 + 500, 2500 * objects, _MININGS)
        super().__init__(lesson, amounts.as_set_by(settings), _JITTER, len(self.forest.features))

    def describe(self, objects: Objects, chosen: NDArray[np.intp], jitter: Jitter, out: NDArray[np.uint16]) -> None:
        descriptions = np.empty((len(chosen), _core.Frame(*self.forest.window).description_len), np.uint16)
        self._cutter.describe(objects, chosen, jitter, descriptions)
        out[:] = means_of(descriptions, self.forest.window, self.forest.features)

    def fit(self, rows: NDArray[np.uint16], objects: int, is_last: bool) -> float:
        trees, resamples, features, most_drawn = self._woodland
        # With all features it is bagging, and with one tree and no resampling a plain tree.
        self.estimator: Any = RandomForestClassifier(
            trees if is_last else max(min(trees, 4), round(trees * _MINING_SHARE)),
            bootstrap=resamples,
            max_features=features,
            max_samples=most_drawn and min(most_drawn, len(rows)),
            max_leaf_nodes=self._leaves,
            min_samples_leaf=3,
            n_jobs=self.lesson.threads,
            random_state=int(self.lesson.rng.integers(1 << 32)),
        )
        samples = np.asfortranarray(rows, np.float32)  # A split reads one feature of many samples.
        self.estimator.fit(samples, np.arange(len(rows)) < objects)
        self.forest = replace(
            self.forest, decision=_DECISION, **converted(self.estimator.estimators_, _FLOOR)._asdict()
        )
        # On one thread, so that the trees are added in one order.
        return balanced_error(self.estimator.set_params(n_jobs=1).predict(samples), objects)

    def mining_scanner(self) -> _core.Scanner:
        gain = np.float32(MINING_GAIN)
        keen = replace(self.forest, leaves=gain * self.forest.leaves, floors=gain * self.forest.floors)
        return _core.forest_scanner([keen], LEVELS_PER_OCTAVE)

    def finder(self) -> Finder:
        return finder_of(_core.forest_scanner([self.forest], LEVELS_PER_OCTAVE))
