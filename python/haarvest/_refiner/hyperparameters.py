"""The tuned numbers of a refined detector's training. Each effort is an amount of work, and never of clock time."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest._training.data.augmentation import Augmentation

_DETAILED_SIDE = 36  # Objects of at least this median side have more detail than the middle stage sees.
_MOST_DETAILED_CROWD = 15  # With more objects in an image, a closer look at each would take too long.
_DENSE_CROWD = 60  # In a larger crowd of small objects, smaller patches save much time and lose little.
# The stages' patches are for about so many objects, and grow with the fourth root, so that more data keeps helping.
_USUAL_OBJECTS = 400
_LEAST_GROWTH, _MOST_GROWTH = 0.75, 4  # A patch's features take up to 5 kB, so the second bounds memory.
_FEW_IMAGES, _ENOUGH_IMAGES = 8, 60  # Between these, the augmentation fades to half its strength.
_QUICK_GROWTH = 0.18
_FEW_GROWTH = {"quick": 0.07, "normal": 0.12}


class BoxCount(NamedTuple):
    """A number of boxes for an image, and more for each object that a training image usually has."""

    per_image: int
    per_object: float

    def among(self, objects: float) -> int:
        return round(self.per_image + self.per_object * objects)


@dataclass(frozen=True)
class StageParameters:
    trunk: str
    # Larger patches show finer detail, and cost their area in training and in detection.
    side: int
    # A patch shows this many times its box's sides. More shows where a loose box should move, in less detail.
    context: float
    # More patches show the head more variety. They are most of the training time.
    patches: int
    # These shares of the patches lie on objects and on the boxes that reach the stage. The rest lie anywhere.
    shares: tuple[float, float]
    # Patches are this far off their objects at most. More teaches long moves, and less teaches exact boxes.
    jitter: float
    # A class's target rises from 0 to 1 between these IoUs. Higher ones favour tight boxes, and drop loose ones.
    target_ious: tuple[float, float]
    # More passes over the patches fit better, until the head learns them by heart.
    epochs: float
    # Each member of the head's ensemble has this many hidden units. More fit better, and make a larger file.
    hidden: int
    # The stage's threshold passes at most about so many boxes. More find faint objects, and cost detection time.
    budget: BoxCount
    # So many of the best boxes reach it whatever their scores, which helps on images unlike the training ones.
    min_boxes: BoxCount
    # Its threshold passes no box with a lower logit than this, since such a box is hardly ever an object.
    least_logit: float
    # Boxes that overlap by more are looked at as one. Lower is faster, and merges touching objects.
    voting_iou: float
    # Its logit keeps this share of the final one. It is a weaker judge than later stages, but errs elsewhere.
    carried_share: float


@dataclass(frozen=True)
class Hyperparameters:
    stages: tuple[StageParameters, ...]
    augmentation: Augmentation
    # The members of an ensemble train side by side. More are steadier, and make a larger file.
    members: int = 2
    # The proposer may train this many window shapes. More find oblong objects better, and cost scan time.
    shapes: int = 3
    # A stage takes fewer boxes than its budget where that loses only this share of the held-out objects,
    # with this factor on the box score to spare.
    safety: tuple[float, float] = (0.02, 2)
    # Rotated and mirrored copies of the images are added up to this many pixels. More vary the backgrounds.
    copied_pixels: float = 30e6
    # Both regularise the head: more guards against few objects, and underfits many.
    dropout: float = 0.2
    weight_decay: float = 0.2
    # Larger steps and smaller batches learn more in a pass, and less steadily.
    learning_rate: float = 3e-3
    batch: int = 128
    # A larger weight fits boxes better, at the cost of telling objects apart.
    box_weight: float = 0.5
    # The proposer's score counts with this power. More helps where the proposer is the better judge, which is rare.
    prior_power: float = 0.2


_SCREENING = StageParameters(
    trunk="small",
    side=24,
    context=1.4,
    patches=24_000,
    shares=(0.45, 0.45),
    jitter=0.3,
    target_ious=(0.25, 0.65),
    epochs=5,
    hidden=48,
    budget=BoxCount(300, 2),
    min_boxes=BoxCount(48, 2),
    least_logit=-math.inf,
    voting_iou=1.0,
    carried_share=0.25,
)
_DECIDING = StageParameters(
    trunk="large",
    side=48,
    context=1.4,
    patches=20_000,
    shares=(0.45, 0.45),
    jitter=0.22,
    target_ious=(0.33, 0.7),
    epochs=8,
    hidden=64,
    budget=BoxCount(48, 1.3),
    min_boxes=BoxCount(3, 1),
    least_logit=-3.5,
    voting_iou=0.55,
    carried_share=0.3,
)
_SMALL_DECIDING = replace(_DECIDING, side=32)
_DETAILED = replace(
    _DECIDING,
    side=64,
    context=1.25,
    patches=10_000,
    shares=(0.7, 0.25),
    jitter=0.12,
    target_ious=(0.4, 0.75),
    budget=BoxCount(4, 1.5),
    min_boxes=BoxCount(1, 0),
    least_logit=-2.5,
)


def hyperparameters_for(effort: str, sizes: NDArray[np.float32], images: int) -> Hyperparameters:
    """Return the values for an effort, given the widths and heights of all objects in this many images."""
    side, crowd = np.median(np.sqrt(sizes.prod(axis=1))), len(sizes) / images
    growth = min(max((len(sizes) / _USUAL_OBJECTS) ** 0.25, _LEAST_GROWTH), _MOST_GROWTH)
    augmentation = _augmentation_for(images)
    if effort == "high":
        stages = (
            replace(_SCREENING, side=32, budget=BoxCount(800, 6), min_boxes=BoxCount(128, 4)),
            replace(_DECIDING, budget=BoxCount(128, 4), min_boxes=BoxCount(8, 2), least_logit=-5, voting_iou=0.65),
            replace(_DETAILED, budget=BoxCount(32, 2), least_logit=-4, hidden=32),
        )
        params, growth = (
            Hyperparameters(stages, augmentation, members=4, safety=(0.005, 4), copied_pixels=60e6),
            _MOST_GROWTH,
        )
    else:
        is_dense = side < _DETAILED_SIDE and crowd > _DENSE_CROWD
        params = Hyperparameters((_SCREENING, _SMALL_DECIDING if is_dense else _DECIDING), augmentation)
        if effort == "quick":
            params, growth = replace(params, shapes=1, copied_pixels=8e6), _QUICK_GROWTH
        elif side >= _DETAILED_SIDE and crowd <= _MOST_DETAILED_CROWD:
            params = replace(params, stages=(*params.stages, _DETAILED))
    return replace(params, stages=tuple(replace(one, patches=round(growth * one.patches)) for one in params.stages))


def hyperparameters_for_few(effort: str, sizes: NDArray[np.float32], images: int) -> Hyperparameters:
    """Return the values for a cut-out, or for a partly labelled image or two. Those have less to teach."""
    if effort == "high":
        return hyperparameters_for("normal", sizes, images)
    stages = (replace(one, patches=round(_FEW_GROWTH[effort] * one.patches)) for one in (_SCREENING, _SMALL_DECIDING))
    return replace(hyperparameters_for("quick", sizes, images), stages=tuple(stages))


def _augmentation_for(images: int) -> Augmentation:
    """Stronger changes of light generalise further from a few images, and blur classes that differ in shade."""
    strength = float(np.interp(math.log(images), np.log([_FEW_IMAGES, _ENOUGH_IMAGES]), [2, 1]))
    return Augmentation(
        degrees=4,
        gamma=0.14 * strength,
        min_contrast=0.7**strength,
        illumination=0.12 * strength,
        blur=0.5 + 0.35 * strength,
        noise=3,
        saturation=0.2 * strength,
        colour_cast=2.5 * strength,
        greyscale=0.03,
    )
