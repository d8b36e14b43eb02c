"""Chooses the validation images so that near copies, such as frames of one video, stay on one side of the split."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.random import Generator

from haarvest import _core
from haarvest._refiner.model import Patch
from haarvest._refiner.trunks import bundled_trunks
from haarvest._training.data.augmentation import Augmentation, Positives
from haarvest._training.data.images import AnnotatedImage
from haarvest._training.data.splits import FEWEST_TO_HOLD_OUT

_PATCH = Patch.centred(24, 1)
# Images count as near copies within this share of the usual squared distance. More makes the estimate more cautious.
_NEAR = 0.6
_MOST_SEEDS = 400  # Each costs a pass over all images. Past them, the rest of the share is drawn at random.
_MOST_OF_A_CLASS = 0.4  # At most this share of a class's images is held out.


def hold_out(
    images: Mapping[int, AnnotatedImage],
    classes: Mapping[int, Collection[int]],
    share: float,
    rng: Generator,
    threads: int,
) -> list[int]:
    """Return about this share of the examples, or none if there are too few. `classes` has each example's classes."""
    totals, examples = Counter(one for own in classes.values() for one in own), list(images)
    if max(totals.values()) < FEWEST_TO_HOLD_OUT:
        return []
    whole = [np.array([[0, 0, one.pyramid.width, one.pyramid.height]], np.float32) for one in images.values()]
    trunk, views = (
        _core.Predictor(_PATCH, [bundled_trunks()["small"]]),
        Positives(list(images.values()), whole, [], tight=False),
    )
    fields, _ = views.augment(np.arange(len(views)), _PATCH.object_box, Augmentation(), rng)
    features = trunk.extract(views.pyramids, fields, threads).astype(np.float32)
    features /= features.std(axis=0) + features.std(axis=0).mean() + 1
    held: set[int] = set()
    counts: Counter[int] = Counter()
    wanted = round(share * len(examples))
    # No single scene may make up most of the validation set, or leave no room for each class.
    largest_group = wanted // max(len(totals), 2) + 1
    for number, seed in enumerate(_in_turns(examples, classes, rng)):
        group = [seed]
        if number < _MOST_SEEDS:
            distances = np.square(features - features[seed]).sum(axis=1)
            near = np.sum(distances <= _NEAR * np.median(distances))
            group = np.argsort(distances, kind="stable")[: min(near, largest_group)].tolist()
        new = {examples[index] for index in group} - held
        after = counts + Counter(one for example in new for one in classes[example])
        if all(count <= _MOST_OF_A_CLASS * totals[one] for one, count in after.items()):
            held, counts = held | new, after
        if len(held) >= wanted:
            break
    return sorted(held) if counts else []


def _in_turns(examples: Sequence[int], classes: Mapping[int, Collection[int]], rng: Generator) -> list[int]:
    """Shuffle the examples' indexes, with the first of each class before the others."""
    order = rng.permutation(len(examples)).tolist()
    firsts = {class_id: index for index in reversed(order) for class_id in classes[examples[index]]}
    return list(dict.fromkeys([*firsts.values(), *order]))
