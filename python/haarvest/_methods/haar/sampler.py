"""Training windows as grey pixels, for the methods that look at nothing else."""

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._methods.haar.model import LEVELS_PER_OCTAVE, Vote
from haarvest._training.data.augmentation import Jitter, Objects, in_proportion
from haarvest._training.data.layout import Layout
from haarvest._training.matching import Finder
from haarvest._training.mining import Miner
from haarvest._training.trainer import Lesson

Windows = NDArray[np.uint8]

_NEAR_IOU = 0.3
_DOUBTED_PIXELS = 50e6
_PLENTY = 2000  # With fewer objects than this, their copies are varied more.


class GreyWindows:
    def __init__(self, lesson: Lesson, layout: Layout, staged: bool) -> None:
        """With `staged`, votes are run as OpenCV's cascades are."""
        self._lesson, self._layout, self._staged = lesson, layout, staged
        self.miner = Miner(lesson.part.scenes, lesson.class_id, layout, _NEAR_IOU)
        self.none: Windows = np.empty((0, *layout.size[::-1]), np.uint8)
        variety = 1.0 if len(lesson.part.objects) < _PLENTY else 0.5
        # Shift and scale cover the gaps between the windows of a scan.
        self._jitter = Jitter(
            shift=(0.6, 0.6),
            scale=0.05,
            aspect=0.12 * variety,
            degrees=2 + 2 * variety,
            mirror=0.5 * lesson.mirror,
            bend=0.15,
            blur=1.4 * variety,
        )
        if staged:  # Without normalising, changes of light are more than a model can learn.
            self._jitter = self._jitter._replace(bend=0.25, dimmest=0.7, ramp=0.3, noise=6)

    def objects(self, count: int, among: Objects | None = None) -> Windows:
        """Freshly varied copies of the objects, each about as often as its weight says."""
        objects, rng = among or self._lesson.part.objects, self._lesson.rng
        chosen = in_proportion(self._lesson.odds[objects.example], count, rng.random())
        fields, _ = objects.variations(rng.permutation(chosen), self._layout.object_box, self._jitter, rng)
        return _core.draw(objects.pictures, fields, *self._layout.size)

    def spare_look_alikes(self, find: Finder) -> None:
        if self.miner.has_boxed_pictures:
            self.miner.spare_look_alikes(find, 0, _DOUBTED_PIXELS, self._lesson.threads)

    def background(self, vote: Vote, count: int, budget: int) -> tuple[Windows, float]:
        """Up to `count` windows that the vote lets through, from about `budget`; and the share that it lets through."""
        scanner, (width, height) = _core.vote_scanner([vote], LEVELS_PER_OCTAVE, self._staged), self._layout.size
        out, rng = np.empty((count, width * height), np.uint16), self._lesson.rng
        mined = self.miner.mine(scanner, budget, out, rng, self._lesson.threads)
        windows = out[mined.rows[rng.permutation(len(mined.rows))]].astype(np.uint8).reshape(-1, height, width)
        return windows, float(mined.stands_for.sum(dtype=np.float64))
