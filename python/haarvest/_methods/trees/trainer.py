"""Trains one decision tree, bagged trees or a random forest, which differ only in their `EnsembleSpec`.

They follow Breiman, Friedman, Olshen and Stone (1984), Breiman (1996) and Breiman (2001).
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.channels import Window
from haarvest._detection.postprocessing import Postprocessing
from haarvest._methods.trees.conversion import converted
from haarvest._methods.trees.features import means_of, squares_in
from haarvest._methods.trees.model import Forest, ForestDetector
from haarvest._training.bootstrapping import (
    BootstrapSettings,
    BootstrapTrainer,
    SampleCounts,
    balanced_error,
)
from haarvest._training.data.augmentation import Augmentation, Positives
from haarvest._training.data.features import FeatureExtractor
from haarvest._training.data.layout import WindowSpec
from haarvest._training.run import Run
from haarvest._training.trainer import Recipe, TrainingTask
from haarvest._util.extras import needing
from haarvest._util.settings import flag, real, setting, whole

with needing("learn", "training trees"):
    from sklearn.ensemble import RandomForestClassifier

LEVELS_PER_OCTAVE = 4
_MININGS = 3  # Each mining removes more false alarms, and costs a scan and a fit.
_MANY_OBJECTS = 1000  # So many objects support signed orientations, which make up for a smaller and faster window.
_MINING_SHARE = 0.25  # Models that only mine get this share of the trees, which saves most of their fitting time.
_REJECT_THRESHOLD = 0.35  # A lower probability would add weak boxes, and slow the scan.
_POSTPROCESSING = Postprocessing().with_base_score(0.5)
_AUGMENTATION = Augmentation(
    shift=(1, 1), scale=0.09, aspect=0.07, degrees=5, gamma=0.15, min_contrast=0.7, blur=0.8, noise=2, saturation=0.17
)


@dataclass(frozen=True)
class Settings(BootstrapSettings):
    window: float | None = setting(real(12, 72))
    leaves: int | None = setting(whole(2, _core.MAX_LEAVES))
    colour: bool | None = setting(flag)


@dataclass(frozen=True)
class EnsembleSettings(Settings):
    trees: int | None = setting(whole(1, 2000))


class EnsembleSpec(NamedTuple):
    """How the trees are grown. The names are scikit-learn's."""

    n_estimators: int
    bootstrap: bool
    max_features: str | None
    max_samples: int | None = None


_ENSEMBLES = {
    "tree": EnsembleSpec(1, bootstrap=False, max_features=None),
    "bagging": EnsembleSpec(24, bootstrap=True, max_features=None, max_samples=8000),
    "forest": EnsembleSpec(64, bootstrap=True, max_features="sqrt"),
}


def recipe(run: Run, settings: Settings) -> Recipe:
    ensemble = _ENSEMBLES[run.method]
    if isinstance(settings, EnsembleSettings) and settings.trees:
        ensemble = ensemble._replace(n_estimators=settings.trees)
    is_large_set = min(map(len, run.object_sizes().values())) >= _MANY_OBJECTS
    return Recipe(
        WindowSpec(30 if is_large_set else 36, _core.CELL, margin=2, cover=0.94),
        1 if settings.mining is False else 1 + _MININGS,
        lambda task: ForestTrainer(task, settings, ensemble, signed=is_large_set),
        ForestDetector.of,
        settings.colour,
    )


class ForestTrainer(BootstrapTrainer):
    """Fits one class's trees with scikit-learn."""

    def __init__(self, task: TrainingTask, settings: Settings, ensemble: EnsembleSpec, signed: bool) -> None:
        layout = task.layout
        self._ensemble, self._leaves = ensemble, settings.leaves or _core.MAX_LEAVES
        window = Window(*layout.cells, signed, task.is_colour)
        self._extractor = FeatureExtractor(window, layout.object_box, task.rng, task.threads)
        no_splits, zero = np.empty((0, 3), np.int32), np.zeros(1, np.float32)
        one_leaf = no_splits, zero, np.ones(1, np.int32), zero
        self.forest = Forest(
            window, squares_in(window), *one_leaf, object_box=layout.object_box, min_size=layout.min_size
        )
        positives = int(np.clip(2 * len(task.train.positives), 1500, 12_000))
        counts = SampleCounts(positives, positives // 2 + 1000, positives // 3 + 500, 2500 * positives, _MININGS)
        super().__init__(task, counts.as_set_by(settings), _AUGMENTATION, len(self.forest.features))

    def extract(
        self, positives: Positives, chosen: NDArray[np.intp], augmentation: Augmentation, out: NDArray[np.uint16]
    ) -> None:
        descriptors = np.empty((len(chosen), _core.ChannelWindow(*self.forest.window).descriptor_len), np.uint16)
        self._extractor.extract(positives, chosen, augmentation, descriptors)
        out[:] = means_of(descriptors, self.forest.window, self.forest.features)

    def fit_rows(self, rows: NDArray[np.uint16], positives: int, is_last: bool) -> float:
        trees, bootstrap, features, max_samples = self._ensemble
        # With all features it is bagging, and with one tree and no resampling a plain tree.
        estimator = RandomForestClassifier(
            trees if is_last else max(min(trees, 4), round(trees * _MINING_SHARE)),
            bootstrap=bootstrap,
            max_features=features,
            max_samples=max_samples and min(max_samples, len(rows)),
            max_leaf_nodes=self._leaves,
            min_samples_leaf=3,
            n_jobs=self.task.threads,
            random_state=int(self.task.rng.integers(1 << 32)),
        )
        samples = np.asfortranarray(rows, np.float32)  # A split reads one feature of many samples.
        estimator.fit(samples, np.arange(len(rows)) < positives)
        self.forest = replace(
            self.forest,
            postprocessing=_POSTPROCESSING,
            **converted(estimator.estimators_, _REJECT_THRESHOLD)._asdict(),
        )
        # This runs on one thread, so that the trees are added in one order.
        return balanced_error(estimator.set_params(n_jobs=1).predict(samples), positives)

    def model(self) -> Forest:
        return self.forest

    def header(self) -> dict[str, Any]:
        return {"levels_per_octave": LEVELS_PER_OCTAVE}

    def scanner(self) -> _core.Scanner:
        return _core.forest_scanner([self.forest], LEVELS_PER_OCTAVE)
