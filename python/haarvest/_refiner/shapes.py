"""Chooses the proposer's windows. Objects of all classes share them, by their shapes."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest._detection.options import MAX_ENLARGEMENT
from haarvest._training.data.augmentation import Positives
from haarvest._training.data.images import AnnotatedImage
from haarvest._training.data.layout import WindowLayout, WindowSpec, window_layout
from haarvest._training.data.splits import Split

# Another shape is added while more than this share of the objects differ from their nearest one by more than this in
# the log of the aspect ratio. Lower values fit oblong objects better, and each shape costs scan time.
_MISFIT_SHARE, _MISFIT = 0.15, 0.5
_FEWEST_OBJECTS = 8  # A shape needs so many to learn from.
_MOST_REPEATS = 4  # More would trade a common class's recall for a rare one's.
_SMALL_PERCENTILE, _SIZE_SLACK = 3, 0.85  # The scan starts at least this far below all but this percentile of sizes.
_LARGE_SIDE = 40  # Looking for smaller objects than this is dear, and for larger ones nearly free.
_USUAL_ENLARGEMENT = 1.25  # A window may be this many times the smallest objects. It costs its square in scan time.


def smallest_side(sides: NDArray[np.floating]) -> float:
    """Return the mean side of the smallest objects to look for, given those of the labelled ones."""
    logs, small = np.log(sides), float(np.percentile(sides, _SMALL_PERCENTILE))
    # Sizes that vary widely, or are known from a few boxes only, will also come smaller than any that was seen.
    likely = math.exp(logs.mean() - 2.3 * (1 + 2 / len(logs)) * logs.std())
    return min(_SIZE_SLACK * small, max(min(likely, _LARGE_SIDE), small * (0.6 if small < _LARGE_SIDE else 0.4)))


class Shape(NamedTuple):
    """A window, and the range of the log of the aspect ratio of the objects that it is for."""

    layout: WindowLayout
    low: float
    high: float

    def takes(self, xyxy: NDArray[np.float32]) -> NDArray[np.bool_]:
        aspects = _log_aspects(xyxy[:, 2:] - xyxy[:, :2])
        return (self.low <= aspects) & (aspects < self.high)

    def split(self, chips: Sequence[AnnotatedImage], views: Sequence[AnnotatedImage], is_crops: bool) -> Split:
        """Return the images with this shape's objects as class 0. Other shapes' objects are ignored."""

        def relabelled(image: AnnotatedImage) -> AnnotatedImage:
            is_other_shape = (image.class_id >= 0) & ~self.takes(image.xyxy)
            return replace(image.as_one_class(), ignore=image.ignore | is_other_shape)

        own, backgrounds = [relabelled(chip) for chip in chips], [view for view in views if not len(view.xyxy)]
        # A rare class is repeated, so that the scorer does not give it up for a common one.
        counts = np.bincount(np.hstack([chip.class_id[chip.is_object] for chip in chips])).clip(1)
        repeats = np.rint(np.sqrt(counts.max() / counts)).clip(max=_MOST_REPEATS).astype(np.intp)
        boxes = [
            np.repeat(one.objects(0), repeats[chip.class_id[one.is_object]], axis=0)
            for chip, one in zip(chips, own, strict=True)
        ]
        positives = Positives(own, boxes, backgrounds, is_crops)
        examples = sorted({view.example for view in views})
        return Split(examples, positives, Positives([], [], [], is_crops), [relabelled(view) for view in views])


def choose_shapes(
    sizes: NDArray[np.floating],
    most: int,
    spec: WindowSpec,
    crop_box: Sequence[float] | None,
    min_size: float | None,
) -> list[Shape]:
    """Cluster the boxes' widths and heights by their aspect ratios. `spec` has the range of the windows' sides."""
    aspects = _log_aspects(sizes)
    bounds = _cluster_bounds(aspects, most)
    sides = np.sqrt(sizes.prod(axis=1))
    side = float(np.clip(_USUAL_ENLARGEMENT * smallest_side(sides), spec.least_side, spec.side))
    # More enlargement is spent only so as not to miss a quarter of the objects.
    smallest = max(smallest_side(sides), min(side / _USUAL_ENLARGEMENT, _SIZE_SLACK * float(np.percentile(sides, 25))))
    shapes = []
    for low, high in zip([-math.inf, *bounds], [*bounds, math.inf], strict=True):
        own = sizes[(low <= aspects) & (aspects < high)]
        if crop_box:
            layout = window_layout(own, spec, crop_box, min_size)
        else:
            layout = window_layout(own, spec._replace(side=side), None, min_size)
            shorter = min_size or smallest * layout.own_size / side
            layout = replace(layout, min_size=max(shorter, layout.own_size / MAX_ENLARGEMENT))
        shapes.append(Shape(layout, low, high))
    return shapes


def _cluster_bounds(values: NDArray[np.floating], most: int) -> list[float]:
    """Run k-means with more and more clusters until the values fit. Return the bounds between the clusters."""
    chosen: list[float] = []
    for count in range(1, most + 1):
        centres = np.quantile(values, (np.arange(count) + 0.5) / count)
        for _ in range(10):
            # No real aspect ratio lies on a bound, where rounding at another scale could move it across.
            bounds = (centres[1:] + centres[:-1]) / 2 + 1e-3 * math.pi
            members = np.searchsorted(bounds, values, side="right")
            if (counts := np.bincount(members, minlength=count)).min() < _FEWEST_OBJECTS:
                return chosen
            centres = np.bincount(members, values) / counts
        chosen = bounds.tolist()
        if np.mean(np.abs(values - centres[members]) > _MISFIT) <= _MISFIT_SHARE:
            break
    return chosen


def _log_aspects(sizes: NDArray[np.floating]) -> NDArray[np.floating]:
    aspects: NDArray[np.floating] = np.log(sizes[:, 0].clip(1e-3) / sizes[:, 1].clip(1e-3))
    return aspects
