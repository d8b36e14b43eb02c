"""Samples training windows as grey pixels, for the methods that look at nothing else."""

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._methods.haar.model import LEVELS_PER_OCTAVE, HaarEnsemble
from haarvest._training.data.augmentation import Augmentation, Positives, systematic_resample
from haarvest._training.data.layout import WindowLayout
from haarvest._training.matching import Proposer
from haarvest._training.mining import NegativeMiner
from haarvest._training.trainer import TrainingTask

Windows = NDArray[np.uint8]

_NEAR_IOU = 0.3  # A higher overlap teaches tighter boxes, but makes negatives of near hits.
_LABEL_CHECK_PIXELS = 50e6
_MANY_OBJECTS = 2000  # Fewer objects than this get stronger augmentation.


class GreyWindowSampler:
    def __init__(self, task: TrainingTask, layout: WindowLayout, staged: bool) -> None:
        """With `staged`, ensembles are run as OpenCV's cascades are."""
        self._task, self._layout, self._staged = task, layout, staged
        self.miner = NegativeMiner(task.train.images, task.class_id, layout, _NEAR_IOU)
        self.none: Windows = np.empty((0, *layout.size[::-1]), np.uint8)
        variety = 1.0 if len(task.train.positives) < _MANY_OBJECTS else 0.5
        # Shift and scale cover the gaps between the windows of a scan.
        self._augmentation = Augmentation(
            shift=(0.6, 0.6),
            scale=0.05,
            aspect=0.12 * variety,
            degrees=2 + 2 * variety,
            mirror=0.5 * task.mirror,
            gamma=0.15,
            blur=1.4 * variety,
        )
        if staged:  # These windows are normalised, so the model can cope with larger changes of light.
            self._augmentation = self._augmentation._replace(gamma=0.25, min_contrast=0.7, illumination=0.3, noise=6)

    def positives(self, count: int, among: Positives | None = None) -> Windows:
        """Return freshly augmented copies of the objects, each about as often as its weight says."""
        positives, rng = among or self._task.train.positives, self._task.rng
        chosen = systematic_resample(self._task.sample_weight[positives.example], count, rng.random())
        fields, _ = positives.augment(rng.permutation(chosen), self._layout.object_box, self._augmentation, rng)
        return _core.render_patches(positives.pyramids, fields, *self._layout.size)

    def exclude_unlabelled(self, find: Proposer) -> None:
        if self.miner.has_labelled_images:
            self.miner.exclude_unlabelled(find, 0, _LABEL_CHECK_PIXELS, self._task.threads)

    def negatives(
        self, ensemble: HaarEnsemble, count: int, budget: int, temperature: float = 1
    ) -> tuple[Windows, float]:
        """Scan about `budget` windows. Return up to `count` that the ensemble passes, and the share that it passes."""
        scanner, (width, height) = _core.haar_scanner([ensemble], LEVELS_PER_OCTAVE, self._staged), self._layout.size
        out, rng = np.empty((count, width * height), np.uint16), self._task.rng
        mined = self.miner.mine(scanner, budget, out, rng, self._task.threads, temperature=temperature)
        windows = out[mined.rows[rng.permutation(len(mined.rows))]].astype(np.uint8).reshape(-1, height, width)
        return windows, float(mined.importance_weight.sum(dtype=np.float64))
