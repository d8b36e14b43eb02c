"""The pipeline of a refined detector: load, split, fit the proposer, fit the refiner, calibrate, and assemble."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from haarvest import _core
from haarvest._detection.detector import Detector
from haarvest._detection.postprocessing import BoxVoting, Calibration, Nms, Postprocessing
from haarvest._detection.rotation import Rows
from haarvest._detection.scanning import ScanningDetector
from haarvest._refiner.data import RefinerData
from haarvest._refiner.hyperparameters import hyperparameters_for, hyperparameters_for_few
from haarvest._refiner.model import RefinedDetector, Refiner
from haarvest._refiner.shapes import choose_shapes, smallest_side
from haarvest._refiner.trainer import RefinerTrainer
from haarvest._training.calibration import calibrate, positive_weight_for_crops
from haarvest._training.data.images import AnnotatedImage
from haarvest._training.diagnostics import warn_of_small_objects
from haarvest._training.driver import ClassResult, assemble, class_layouts, conclude, load, train_classes
from haarvest._training.matching import Matches, first_within
from haarvest._training.run import Run
from haarvest._training.trainer import DataSettings, Recipe, TrainingTask
from haarvest._util.threads import map_on_threads

_SCANNED_PIXELS = 600_000_000  # The proposer scans so many for the refiner. More give more false alarms to learn from.
# Cascades alone are tried if the proposer has this held-out AP by itself, and kept if theirs reaches the second.
_EASY_AP, _SOLVED_AP = 0.9, 0.99
_MOST_CLASSES_ALONE = 3  # More cascades than this are slower than one shared cascade with a refiner.
_FEWEST_TO_JUDGE = 8  # With fewer held-out objects, a perfect result may be luck.
# The refiner's boxes fit well enough for touching objects to keep both of theirs, so soft NMS does most of the work.
_POSTPROCESSING = Postprocessing(BoxVoting(iou=0.5), Nms(iou=0.55, of_smaller=1, soft_penalty=1))
# A refiner from a few examples also takes an object's end for an object, so boxes within a better one are dropped.
_FEW_SHOT_POSTPROCESSING = _POSTPROCESSING._replace(nms=Nms(iou=0.55, of_smaller=0.85, soft_penalty=1))
# Without held-out images, the working point lies at this logit. Lower finds more, with more false alarms.
_PRIOR_LOGIT, _PRIOR_SLOPE = 0.5, 1.2
_TEMPLATE_LOGIT = -0.5  # Real objects differ more from a cut-out than its copies do, and so score lower.


def train_refined(run: Run, settings: DataSettings, recipe: Recipe) -> Detector:
    """Train a proposer and a refiner. Unless a refiner was asked for, cascades that are as good alone are returned."""
    training = _RefinedTraining(run, settings, recipe.proposing or recipe)
    training.fit_proposer()
    if settings.refine is None and not (run.is_stopped or settings.partial) and training.seems_easy():
        run.begin_phase()
        results = train_classes(run, settings, recipe, training.data.source, class_layouts(run, settings, recipe))
        if len(results) == len(training.classes) and all(map(_is_solved, results.values())):
            return assemble(run, settings, recipe, results)
    return training.fit_refiner()


def _is_solved(result: ClassResult) -> bool:
    estimate = result.history["estimate"]
    return bool(estimate and estimate["ap"] >= _SOLVED_AP and estimate["objects"] >= _FEWEST_TO_JUDGE)


class _RefinedTraining:
    _proposer: ScanningDetector

    def __init__(self, run: Run, settings: DataSettings, recipe: Recipe) -> None:
        self._run, self._settings, self._recipe, self._rng = run, settings, recipe, np.random.default_rng(run.seed)
        sizes = np.vstack(list(run.object_sizes().values()))
        choose = hyperparameters_for_few if run.is_few_shot else hyperparameters_for
        self._params = params = choose(settings.effort or "normal", sizes, len(run.dataset.examples))
        smallest = settings.min_size or smallest_side(np.sqrt(sizes.prod(axis=1)))
        source = load(run, settings, recipe, smallest / max(stage.side / stage.context for stage in params.stages))
        self.data = data = RefinerData(
            source, settings.mirror, params.copied_pixels, self._rng, run.threads, is_upright=run.is_template
        )
        self.classes = [class_id for class_id in range(len(source.classes)) if len(source.images_of(class_id))]
        spec = (
            recipe.spec._replace(side=settings.window, least_side=settings.window) if settings.window else recipe.spec
        )
        learned = np.vstack([chip.xyxy[chip.is_object] * chip.shrink for chip in data.learned(data.chips)])
        crop_box = source.box if source.is_crops else None
        self._shapes = choose_shapes(learned[:, 2:] - learned[:, :2], params.shapes, spec, crop_box, settings.min_size)
        if not (source.is_crops or settings.min_size):
            # A window is fitted to an object's area, so a thin object is not a small one.
            smallest = min(one.layout.min_size * one.layout.mean_side / one.layout.own_size for one in self._shapes)
            for class_id, own in run.object_sizes().items():
                warn_of_small_objects(source.classes[class_id], np.sqrt(own.prod(axis=1, keepdims=True)), smallest)
        self._name = ", ".join(source.classes[class_id] for class_id in self.classes)
        self._history: dict[str, Any] = {"fitness": [], "error": []}

    def fit_proposer(self) -> None:
        """Fit a scorer for each shape on the training split, which leaves it unseen images to propose on."""
        run, data, source, steps = self._run, self.data, self.data.source, self._recipe.steps
        models, self._means, header = [], [], {}
        total = len(self._shapes) * steps + RefinerTrainer.rounds(self._params)
        for number, shape in enumerate(self._shapes, 1):
            before, layout = len(self._history["error"]), shape.layout
            with run.stoppable():
                split = shape.split(data.learned(data.chips), data.learned(data.views), source.is_crops)
                mean = split.positives.mean(layout.size, layout.object_box, self._rng)
                task = TrainingTask(
                    class_id=0,
                    class_name=self._name,
                    layout=layout,
                    train=split,
                    validation=None,
                    is_colour=source.is_colour,
                    mirror=data.symmetry.mirror,
                    sample_weight=source.sample_weight,
                    groups=source.groups,
                    rng=self._rng,
                    threads=run.threads,
                )
                trainer = self._recipe.make_trainer(task)
                run.follow(trainer.fit(), self._history, self._name, mean, range(number * steps), total)
            if len(self._history["error"]) > before:
                models.append(trainer.model())
                self._means.append(mean)
                header = trainer.header()
            if run.is_stopped:
                break
        if not models:
            conclude(run, self._settings, {}, is_best_effort=False)
        names = [f"shape {number}" for number in range(1, len(models) + 1)]
        proposer = self._recipe.assemble(
            {"method": run.method, "threshold": 0, "classes": names, **header}, models, self._means
        )
        assert isinstance(proposer, ScanningDetector)
        self._proposer = proposer

    def seems_easy(self) -> bool:
        """Tell whether the proposer alone finds nearly every held-out object before its first false alarm."""
        if len(self.classes) > _MOST_CLASSES_ALONE or not (views := self.data.validation_views):
            return False
        found = self._detect(self._proposer._scanner, views)
        matches = Matches.between(found, [view.as_one_class() for view in views], 0)
        return matches.objects >= _FEWEST_TO_JUDGE and matches.ap >= _EASY_AP

    def fit_refiner(self) -> Detector:
        """Fit the refiner, measure it on the held-out images, and assemble the detector."""
        run, rounds = self._run, RefinerTrainer.rounds(self._params)
        trainer = None
        with run.stoppable():
            if not run.is_stopped:
                trainer = self._trainer(_SCANNED_PIXELS)
                run.begin_phase()
                done = len(self._history["error"])
                run.follow(trainer.fit(), self._history, self._name, self._means[0], range(-done, rounds), rounds)
        return self._assemble(trainer or self._trainer(0))

    def _assemble(self, trainer: RefinerTrainer) -> Detector:
        run, data = self._run, self.data
        prior = Calibration(trainer.box_score(_TEMPLATE_LOGIT if run.is_template else _PRIOR_LOGIT), _PRIOR_SLOPE)
        matches: dict[int, Matches] = {}
        with run.stoppable():
            matches = {} if run.is_stopped else self._validate(trainer)
        images, suspects = len({view.example for view in data.validation_views}), trainer.suspected_unlabelled()
        histories = {
            data.source.classes[class_id]: self._history
            | {
                "estimate": _estimate(matches.get(class_id), images),
                "look_alikes": data.source.places((view, xyxy) for view, xyxy, own in suspects if own == class_id),
                "mirror": data.symmetry.mirror,
                "rotation": data.symmetry.rotation,
            }
            for class_id in self.classes
        }
        header = conclude(run, self._settings, histories, is_best_effort=True)
        calibrations = self._calibrate(matches, prior)
        steps = _FEW_SHOT_POSTPROCESSING if run.is_few_shot else _POSTPROCESSING
        postprocessing = [steps._replace(calibration=calibrations.get(class_id, prior)) for class_id in self.classes]
        refiner = Refiner(trainer.stages(), postprocessing, trainer.usual_prior)
        return RefinedDetector.joining(header, self._proposer, refiner)

    def _trainer(self, pixels: float) -> RefinerTrainer:
        """Scan about this many pixels of the views for proposals, and start a trainer on them."""
        views = self.data.views
        scanned = set(
            first_within([views[i] for i in self._rng.permutation(len(views))], self._shapes[0].layout, pixels)
        )

        def propose(view: AnnotatedImage) -> Rows:
            return self._proposer._scanner.proposals(view.pyramid, self._min_size(view))

        self.data.views = views = [view for view in views if view in scanned]
        proposals = map_on_threads(propose, views, self._run.threads)
        return RefinerTrainer(self.data, self.classes, proposals, self._params, self._rng, self._run.threads)

    def _validate(self, trainer: RefinerTrainer) -> dict[int, Matches]:
        """Match each class's detections in the held-out images, by heads that have not learned those."""
        if not (views := self.data.validation_views):
            return {}
        scanner = self._proposer._scanner.refined_by(
            trainer.stages(for_validation=True), [_POSTPROCESSING] * len(self.classes)
        )
        found = self._detect(scanner, views)
        return {
            class_id: Matches.between([rows[rows["class_id"] == output] for rows in found], views, class_id)
            for output, class_id in enumerate(self.classes)
        }

    def _calibrate(self, matches: dict[int, Matches], prior: Calibration) -> dict[int, Calibration]:
        """Fit each class's curve, with the curve of all classes together as its prior."""
        if not (measured := [own for own in matches.values() if own.objects]):
            return {}
        pooled = Matches.joined(measured)
        weight = positive_weight_for_crops(pooled, len(self.data.validation_views)) if self.data.source.is_crops else 1
        shared = calibrate(prior.midpoint, pooled, weight, prior.slope)
        if len(matches) == 1:
            return dict.fromkeys(matches, shared)
        return {
            class_id: calibrate(shared.midpoint, own, weight, shared.slope) if own.objects else shared
            for class_id, own in matches.items()
        }

    def _detect(self, scanner: _core.Scanner, views: Sequence[AnnotatedImage]) -> list[Rows]:
        return map_on_threads(
            lambda view: scanner.detect(view.pyramid, self._min_size(view), None, 1), views, self._run.threads
        )

    def _min_size(self, view: AnnotatedImage) -> float | None:
        """A reduced view shows smaller objects than the detector's own default."""
        layout = min((shape.layout for shape in self._shapes), key=lambda layout: layout.min_size)
        return None if view.shrink == 1 else view.smallest(layout.min_size, layout.own_size)


def _estimate(matches: Matches | None, images: int) -> dict[str, Any] | None:
    if matches is None or not matches.objects:
        return None
    return {"ap": round(matches.ap, 3), "pictures": images, "objects": matches.objects}
