"""The pipeline that every method runs in: load, split, fit the scorer, calibrate, refit on all, and assemble."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from haarvest._detection.detector import Detector
from haarvest._detection.postprocessing import BoxAdjustment, Calibration
from haarvest._detection.scanning import ClassModel
from haarvest._training import diagnostics
from haarvest._training.calibration import (
    MIDPOINT_SHARE,
    calibrate,
    fit_box_adjustment,
    median_box_score,
    positive_weight_for_crops,
)
from haarvest._training.data.augmentation import Augmentation
from haarvest._training.data.features import is_invariant_to
from haarvest._training.data.images import AnnotatedImage
from haarvest._training.data.layout import WindowLayout, data_scale_of, window_layout
from haarvest._training.data.splits import WHOLE_CROP, Split, TrainingData
from haarvest._training.matching import Matches, first_within, scanned_pixels
from haarvest._training.partial.completion import unboxed_objects
from haarvest._training.run import Run
from haarvest._training.trainer import DataSettings, Recipe, Step, Trainer, TrainingTask
from haarvest.errors import DataError, SettingError, warn

# These are pixels to scan. More give a steadier figure, and take longer.
_ROUGH_PIXELS = 3_000_000
_ESTIMATE_PIXELS = (15_000_000, 200_000_000)  # The first is for few images, and the second for many.
_POSITIVE_IMAGE_SHARE = 0.7  # An estimate spends this share on images with objects, and the rest on false alarms alone.


class ClassResult(NamedTuple):
    """All that is kept of a finished class. Its trainer is dropped, since the samples take about 100 MB."""

    model: ClassModel
    mean: NDArray[np.uint8]
    header: dict[str, Any]
    history: dict[str, Any]
    is_best_effort: bool


def train_detector(run: Run, settings: DataSettings, recipe: Recipe) -> Detector:
    """Run the whole pipeline for a method's recipe."""
    layouts = class_layouts(run, settings, recipe)
    if not (run.dataset.crops or settings.min_size):
        for class_id, sizes in run.object_sizes().items():
            diagnostics.warn_of_small_objects(run.dataset.classes[class_id], sizes, layouts[class_id].min_size)
    data = load(run, settings, recipe, min(layout.min_size / layout.own_size for layout in layouts.values()))
    return assemble(run, settings, recipe, train_classes(run, settings, recipe, data, layouts))


def class_layouts(run: Run, settings: DataSettings, recipe: Recipe) -> dict[int, WindowLayout]:
    """Choose the window of each class that has boxes."""
    spec, is_crops = recipe.spec._replace(side=settings.window or recipe.spec.side), run.dataset.crops
    return {
        class_id: window_layout(
            sizes,
            spec if settings.window or is_crops else spec.fitted_to(sizes),
            settings.box or WHOLE_CROP if is_crops else None,
            settings.min_size,
        )
        for class_id, sizes in run.object_sizes().items()
    }


def load(run: Run, settings: DataSettings, recipe: Recipe, shrink: float) -> TrainingData:
    """Decode the images with no more detail than they have when they are shrunk by this."""
    if settings.box and not run.dataset.crops:
        raise SettingError("box is a setting for folders of crops; labelled pictures have boxes of their own")
    box = settings.box or WHOLE_CROP
    return TrainingData(
        run.dataset, run.backgrounds, colour=recipe.colour, finest_shrink=shrink, box=box, threads=run.threads
    )


def train_classes(
    run: Run, settings: DataSettings, recipe: Recipe, data: TrainingData, layouts: Mapping[int, WindowLayout]
) -> dict[str, ClassResult]:
    """Fit and calibrate one class after another, until the run is stopped."""
    layouts = {class_id: layout for class_id, layout in layouts.items() if len(data.images_of(class_id))}
    results: dict[str, ClassResult] = {}
    for place, (class_id, layout) in enumerate(layouts.items()):
        slots = range(place * recipe.steps, (place + 1) * recipe.steps)
        if result := _ClassTraining(run, data, class_id, layout, slots, len(layouts)).train(recipe, settings.mirror):
            results[data.classes[class_id]] = result
        if run.is_stopped:
            break
    return results


def assemble(run: Run, settings: DataSettings, recipe: Recipe, results: Mapping[str, ClassResult]) -> Detector:
    """Join the classes' models in one detector."""
    finished = list(results.values())
    is_best_effort = all(result.is_best_effort for result in finished)
    header = conclude(run, settings, {name: result.history for name, result in results.items()}, is_best_effort)
    return recipe.assemble(header | finished[0].header, [one.model for one in finished], [one.mean for one in finished])


def conclude(
    run: Run, settings: DataSettings, histories: Mapping[str, dict[str, Any]], is_best_effort: bool
) -> dict[str, Any]:
    """Warn of what training found out, and return the header of a model of these classes."""
    if not histories:
        raise KeyboardInterrupt if run.is_stopped else DataError(diagnostics.NOTHING_TO_TELL_APART)
    if left_out := [name for name in run.dataset.classes if name not in histories]:
        cause = "training was stopped" if run.is_stopped else "there was nothing to learn them from"
        warn(f"the model lacks {', '.join(left_out)}: {cause}")
    if settings.partial or run.is_template:
        # An estimate would only say how well the model agrees with the boxes that training itself has made.
        histories = {
            name: history
            | {"estimate": None, "look_alikes": []}
            | ({"adopted": run.adopted[name]} if settings.partial else {"cut_out": True})
            for name, history in histories.items()
        }
    else:
        for name, history in histories.items():
            diagnostics.warn_of_result(name, history, is_best_effort and not run.is_stopped)
        if diagnostics.may_lack_many_boxes(histories.values()) and (unboxed := unboxed_objects(run)):
            diagnostics.warn_of_partial_labels(sum(map(len, unboxed.values())))
            histories = {
                name: one | {"look_alikes": unboxed.get(name, one["look_alikes"])} for name, one in histories.items()
            }
    header: dict[str, Any] = {
        "method": run.method,
        "classes": list(histories),
        "threshold": 0.5,
        "crop_box": list(settings.box or WHOLE_CROP),
        "seed": run.seed,
        "settings": {name: value for name, value in asdict(settings).items() if value is not None},
        "training": dict(histories),
    }
    if run.backgrounds:
        header["negatives"] = len(run.backgrounds)
    return header


class _ClassTraining:
    """Takes one class from its split to its calibrated model. `slots` are its rounds in the progress of the run."""

    _task: TrainingTask
    _trainer: Trainer
    _mean: NDArray[np.uint8]
    _adjustment: BoxAdjustment

    def __init__(
        self, run: Run, data: TrainingData, class_id: int, layout: WindowLayout, slots: range, classes: int
    ) -> None:
        self._run, self._data, self._class_id, self._layout = run, data, class_id, layout
        self._slots, self._total = slots, classes * len(slots)
        self._data_scale = data_scale_of(len(data.images_of(class_id)))
        self._rng = np.random.default_rng([run.seed, class_id])
        self._history: dict[str, Any] = {"fitness": [], "error": [], "estimate": None, "look_alikes": []}

    def train(self, recipe: Recipe, mirror: bool | None) -> ClassResult | None:
        """Return the result, or `None` if no round was finished. A stopped run gets a rough calibration."""
        calibration = None
        with self._run.stoppable():
            examples = self._split(mirror)
            self._trainer = recipe.make_trainer(self._task)
            if self._follow(self._trainer.fit()) and not self._run.is_stopped:
                pixels = np.interp(self._data_scale, (0, 1), _ESTIMATE_PIXELS).item()
                calibration, box_score = self._calibrate(pixels)
                calibration = self._refit_on_all(examples, calibration, box_score)
        if not self._history["error"]:
            return None
        trainer, calibration = self._trainer, calibration or self._calibrate(_ROUGH_PIXELS)[0]
        model = trainer.model()
        model = replace(
            model, postprocessing=model.postprocessing._replace(calibration=calibration, adjustment=self._adjustment)
        )
        history = (
            self._history | {"look_alikes": self._data.places(trainer.miner.suspected_unlabelled)} | trainer.history()
        )
        return ClassResult(model, self._mean, trainer.header(), history, trainer.is_best_effort)

    def _split(self, mirror: bool | None) -> list[int]:
        """Set up the task, and return the examples of both its splits."""
        data, layout, rng, threads = self._data, self._layout, self._rng, self._run.threads
        # A fifth of a small set gives a usable estimate. A large set can spare a smaller share.
        learned, held_out = data.split(self._class_id, 0.2 - 0.1 * self._data_scale, rng)
        train, validation = self._subset(learned), self._subset(held_out) if held_out else None
        if mirror is None:
            mirror = is_invariant_to(train.positives, Augmentation(mirror=1), data.is_colour, rng, threads)
        self._history["mirror"] = mirror
        self._mean = train.positives.mean(layout.size, layout.object_box, rng)
        self._task = TrainingTask(
            class_id=self._class_id,
            class_name=data.classes[self._class_id],
            layout=layout,
            train=train,
            validation=validation,
            is_colour=data.is_colour,
            mirror=mirror,
            sample_weight=data.sample_weight,
            groups=data.groups,
            rng=rng,
            threads=threads,
        )
        return sorted(learned + held_out)

    def _calibrate(self, pixels: float) -> tuple[Calibration, float]:
        """Fit the box adjustment. Return the calibration, and the median box score of the learned objects."""
        learned = self._match_training_images()
        box_score = median_box_score(learned)
        self._adjustment = BoxAdjustment() if self._data.is_crops else fit_box_adjustment(learned)
        return calibrate(MIDPOINT_SHARE * box_score, *self._validate(pixels)), box_score

    def _refit_on_all(self, examples: list[int], calibration: Calibration, box_score: float) -> Calibration:
        """Learn the validation images too. Scores grow with that, so the midpoint is moved in step."""
        if not (self._task.validation and self._follow(self._trainer.refit(partial(self._subset, examples)))):
            return calibration
        growth = median_box_score(self._match_training_images()) / box_score
        return calibration._replace(midpoint=calibration.midpoint * growth)

    def _validate(self, pixels: float) -> tuple[Matches | None, float]:
        """Record the estimate. Return the validation matches, and how much each of their objects counts."""
        validation, layout, is_crops = self._task.validation, self._layout, self._data.is_crops
        if not validation or self._trainer.is_too_weak_to_evaluate:
            return None, 1
        shuffled = [validation.images[index] for index in self._rng.permutation(len(validation.images))]
        images = first_within(self._with_objects(shuffled), layout, pixels * _POSITIVE_IMAGE_SHARE)
        room = pixels - sum(scanned_pixels(one, layout) for one in images)
        images += first_within([one for one in shuffled if not len(one.objects(self._class_id))], layout, room)
        matches = self._match(images)
        if not matches.objects:
            return None, 1
        self._history["estimate"] = {
            "ap": round(matches.ap, 3),
            "pictures": len(validation.examples if is_crops else {one.example for one in images}),
            "objects": matches.objects,
        }
        return matches, positive_weight_for_crops(matches, len(images)) if is_crops else 1.0

    def _follow(self, steps: Iterator[Step]) -> bool:
        return self._run.follow(steps, self._history, self._task.class_name, self._mean, self._slots, self._total)

    def _match_training_images(self) -> Matches:
        images = self._with_objects(self._task.train.images) or self._task.train.images
        shuffled = [images[index] for index in np.random.default_rng(0).permutation(len(images))]
        return self._match(first_within(shuffled, self._layout, _ROUGH_PIXELS))

    def _match(self, images: Sequence[AnnotatedImage]) -> Matches:
        return Matches.of(self._trainer.proposer(), images, self._class_id, self._layout, self._run.threads)

    def _with_objects(self, images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
        return [image for image in images if len(image.objects(self._class_id))]

    def _subset(self, examples: list[int]) -> Split:
        return self._data.subset(examples, self._class_id, self._layout.crop_size, self._rng)
