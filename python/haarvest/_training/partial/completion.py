"""Notices partly labelled data, and completes its labels, so that any method can then be trained as usual."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.random import Generator

from haarvest import _core
from haarvest._image.reading import read_image
from haarvest._training.data.augmentation import Positives
from haarvest._training.data.images import AnnotatedImage, annotated, has_colour
from haarvest._training.data.splits import place_of
from haarvest._training.partial.search import Search
from haarvest._training.run import Run
from haarvest.datasets import Example
from haarvest.errors import PictureError

_MOST_LEARNED = 8  # Self-training uses so many images, or one for each class.
_USEFUL_SIDE = 48  # An image is decoded with at least so many pixels along its smallest object.
_MEAN_SIDE = 32
# Labels seem partial if more than so many places for each box reach this score, where a boxed object has 1.
_ALIKE_PER_BOX, _ALIKE = 2, 0.65


def complete_labels(run: Run, effort: str) -> None:
    """Give the run a dataset in which the objects that were found have boxes, and the unsure ones are ignored."""
    examples, rng = list(run.dataset.examples), np.random.default_rng(run.seed)
    shrink = _useful_shrink(run)
    with run.stoppable():
        images = {image.example: image for image in _images_to_learn(examples, shrink, rng)}
        if not images:
            return
        learned = list(images.values())
        search = Search(learned, len(run.dataset.classes), effort, rng, run.threads)
        objects = Positives(learned, [one.xyxy[one.is_object] for one in learned], [], tight=False)
        mean = objects.mean((_MEAN_SIDE, _MEAN_SIDE), (0, 0, _MEAN_SIDE, _MEAN_SIDE), rng)
        name = ", ".join(run.dataset.classes)
        run.follow(search.fit(), {"error": [], "fitness": []}, name, mean, range(0), 1)
        for number, example in enumerate(examples):
            if not run.is_stopped and (image := images.get(number) or _decoded(example, number, shrink)):
                sure, unsure = search.unboxed(image)
                examples[number] = replace(
                    example,
                    xyxy=np.vstack([example.xyxy, sure.xyxy * image.shrink, unsure.xyxy * image.shrink]),
                    class_id=np.hstack([example.class_id, sure.class_id, np.full(len(unsure.xyxy), -1)]),
                    ignore=np.hstack([example.ignore, np.repeat([False, True], [len(sure.xyxy), len(unsure.xyxy)])]),
                )
                run.adopted.update(run.dataset.classes[class_id] for class_id in sure.class_id)
    run.dataset = replace(run.dataset, examples=tuple(examples))


def unboxed_objects(run: Run) -> dict[str, list[dict[str, Any]]]:
    """List the places that look like each class, in a few images, if they are many more than the boxes there."""
    if run.dataset.crops or run.is_stopped:
        return {}
    places: dict[str, list[dict[str, Any]]] = defaultdict(list)
    examples, rng = run.dataset.examples, np.random.default_rng(run.seed)
    with run.stoppable():
        images = list(islice(_images_to_learn(examples, _useful_shrink(run), rng), _MOST_LEARNED))
        if not images:
            return {}
        search = Search(images, len(run.dataset.classes), "quick", rng, run.threads)
        next(search.fit())
        found = [(image, own.where(own.score > _ALIKE)) for image, own in zip(images, search.found, strict=True)]
        if sum(len(own.xyxy) - _ALIKE_PER_BOX * image.is_object.sum() for image, own in found) > 0:
            for image, own in found:
                for xyxy, class_id in zip(own.xyxy, own.class_id, strict=True):
                    places[run.dataset.classes[class_id]].append(place_of(examples[image.example], image, xyxy))
    return places


def _useful_shrink(run: Run) -> float:
    return min(float(sizes.min()) for sizes in run.object_sizes().values()) / _USEFUL_SIDE


def _images_to_learn(examples: Sequence[Example], shrink: float, rng: Generator) -> Iterator[AnnotatedImage]:
    """Decode a few examples that have boxes. Every class is among them."""
    classes = [set(example.class_id[~example.ignore].tolist()) for example in examples]
    seen: Counter[int] = Counter()
    share = max(1, _MOST_LEARNED // len(set().union(*classes)))
    for number in rng.permutation(len(examples)).tolist():
        if any(seen[one] < share for one in classes[number]) and (image := _decoded(examples[number], number, shrink)):
            seen.update(classes[number])
            yield image


def _decoded(example: Example, number: int, shrink: float) -> AnnotatedImage | None:
    try:
        decoded = read_image(example.image, example.order, max_shrink=max(shrink, 1), name=example.name)
    except PictureError:  # Training names it, when it loads the data.
        return None
    return annotated(example, number, decoded.shrink, _core.Pyramid(decoded.pixels, has_colour(decoded.pixels)))
