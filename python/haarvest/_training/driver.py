"""The frame that every method runs in: load the pictures, then teach, check and calibrate each class."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import PurePath
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from haarvest._training import diagnostics as findings
from haarvest._training.calibration import (
    MIDPOINT_SHARE,
    Calibration,
    calibrate,
    fit_sizes,
    object_weight_among_crops,
    usual_strength,
)
from haarvest._training.data.augmentation import Jitter
from haarvest._training.data.features import is_alike
from haarvest._training.data.images import Scene
from haarvest._training.data.layout import Framing, Layout, lay_out, plenty_of
from haarvest._training.data.splits import WHOLE_CROP, Material, Part
from haarvest._training.matching import Trial, scanned_pixels, within
from haarvest._training.run import Round, Run
from haarvest._training.trainer import DataSettings, Lesson, Pupil, Step
from haarvest.errors import DataError, SettingError, warn

AnyPupil = TypeVar("AnyPupil", bound=Pupil)

_GLANCE = 3_000_000  # Pixels to scan when a rough idea will do.
_CLOSE_LOOK = (15_000_000, 200_000_000)  # For an estimate, with few pictures and with many.


@dataclass(frozen=True)
class Taught(Generic[AnyPupil]):
    pupil: AnyPupil
    calibration: Calibration
    mean: NDArray[np.uint8]
    """The mean window, in grey."""
    record: dict[str, Any]


def teach(
    run: Run,
    settings: DataSettings,
    framing: Framing,
    enrol: Callable[[Lesson], AnyPupil],
    rounds: int,
    colour: bool | None = False,
) -> tuple[dict[str, Any], list[Taught[AnyPupil]]]:
    """The model file's header, and each class's result. `rounds` is about how many steps a pupil takes."""
    dataset = run.dataset
    if settings.box and not dataset.crops:
        raise SettingError("box is a setting for folders of crops; labelled pictures have boxes of their own")
    box = settings.box or WHOLE_CROP
    layouts = {}
    for class_id, sizes in run.object_sizes().items():
        own = framing._replace(side=settings.window) if settings.window else framing
        own = own if settings.window or dataset.crops else own.fitted_to(sizes)
        layouts[class_id] = lay_out(sizes, own, box if dataset.crops else None, settings.min_size)
        if not (dataset.crops or settings.min_size):
            findings.warn_of_small_objects(dataset.classes[class_id], sizes, layouts[class_id].min_size)
    finest_shrink = min(layout.min_size / layout.own_size for layout in layouts.values())
    material = Material(
        dataset, run.backgrounds, colour=colour, finest_shrink=finest_shrink, box=box, threads=run.threads
    )
    layouts = {class_id: layout for class_id, layout in layouts.items() if len(material.pictures_of(class_id))}
    taught: dict[str, Taught[AnyPupil]] = {}
    for place, (class_id, layout) in enumerate(layouts.items()):
        course = _Course(run, material, class_id, layout, range(place * rounds, (place + 1) * rounds), len(layouts))
        if result := course.give(enrol, settings.mirror):
            taught[dataset.classes[class_id]] = result
        if run.is_stopped:
            break
    if not taught:
        raise KeyboardInterrupt if run.is_stopped else DataError(findings.NOTHING_TO_TELL_APART)
    if left_out := [name for name in dataset.classes if name not in taught]:
        cause = "training was stopped" if run.is_stopped else "there was nothing to learn them from"
        warn(f"the model lacks {', '.join(left_out)}: {cause}")
    header: dict[str, Any] = {
        "method": run.method,
        "classes": list(taught),
        "threshold": 0.5,
        "crop_box": list(box),
        "seed": run.seed,
        "settings": {name: value for name, value in asdict(settings).items() if value is not None},
        "training": {name: one.record for name, one in taught.items()},
    }
    if run.backgrounds:
        header["negatives"] = len(run.backgrounds)
    findings.warn_of(
        header["training"], all(one.pupil.is_best_effort for one in taught.values()) and not run.is_stopped
    )
    return header, list(taught.values())


class _Course:
    """One class, from its first round to its calibration."""

    def __init__(self, run: Run, material: Material, class_id: int, layout: Layout, slots: range, classes: int) -> None:
        self._run, self._material, self._class_id, self._layout = run, material, class_id, layout
        self._slots, self._total = slots, classes * len(slots)
        self._plenty = plenty_of(len(material.pictures_of(class_id)))
        self._rng = np.random.default_rng([run.seed, class_id])
        self._record: dict[str, Any] = {"fitness": [], "error": [], "estimate": None, "look_alikes": []}

    def give(self, enrol: Callable[[Lesson], AnyPupil], mirror: bool | None) -> Taught[AnyPupil] | None:
        """`None` if no round was finished."""
        calibration = None
        with self._run.stoppable():
            lesson, everything = self._prepare(mirror)
            pupil = enrol(lesson)
            if not self._follow(pupil.learn()):
                return None
            if not self._run.is_stopped:
                calibration, usual = self._calibrate(pupil, lesson, np.interp(self._plenty, (0, 1), _CLOSE_LOOK).item())
                if lesson.check and self._follow(pupil.learn_more(partial(self._part, everything))):
                    growth = usual_strength(self._try(pupil, lesson.part.scenes, _GLANCE)) / usual
                    calibration = calibration._replace(midpoint=calibration.midpoint * growth)
        if not self._record["error"]:
            return None
        # Reports get shared, so an image is named by its own folder alone.
        for scene, xyxy in pupil.miner.look_alikes if pupil.miner else ():
            if scene.example >= 0:
                place = (xyxy * scene.shrink + scene.origin * 2).round().clip(0).astype(int).tolist()
                self._record["look_alikes"].append(
                    {
                        "source": "/".join(PurePath(self._material.examples[scene.example].name).parts[-2:]),
                        "xyxy": place,
                    }
                )
        return Taught(pupil, calibration or self._calibrate(pupil, lesson, _GLANCE)[0], self._mean, self._record)

    def _prepare(self, mirror: bool | None) -> tuple[Lesson, list[int]]:
        material, layout, rng = self._material, self._layout, self._rng
        learned, held = material.split(self._class_id, 0.2 - 0.1 * self._plenty, rng)
        part, check = self._part(learned), self._part(held) if held else None
        mirror = (
            is_alike(part.objects, Jitter(mirror=1), material.is_colour, rng, self._run.threads)
            if mirror is None
            else mirror
        )
        self._record["mirror"] = mirror
        self._mean = part.objects.mean(layout.size, layout.object_box, rng)
        lesson = Lesson(
            self._class_id,
            layout,
            part,
            check,
            material.is_colour,
            mirror,
            material.odds,
            material.groups,
            rng,
            self._run.threads,
        )
        return lesson, sorted(learned + held)

    def _part(self, examples: list[int]) -> Part:
        return self._material.part(examples, self._class_id, self._layout.crop_size, self._rng)

    def _follow(self, steps: Iterator[Step]) -> bool:
        """Whether there was any step."""
        errors, name = self._record["error"], self._material.classes[self._class_id]
        before = len(errors)
        for step in steps:
            errors.append(round(step.error, 4))
            self._record["fitness"] += [round(best, 4) for best in step.fitness[-1:]]
            done = min(self._slots.start + len(errors), self._slots.stop)
            self._run.report(
                Round(name, len(errors), done, self._total, [*step.feature], [*step.fitness], step.error, self._mean)
            )
            if self._run.is_stopped:
                break
        return len(errors) > before

    def _calibrate(self, pupil: Pupil, lesson: Lesson, pixels: float) -> tuple[Calibration, float]:
        """Also the usual strength of the learned objects."""
        learned = self._try(pupil, lesson.part.scenes, min(pixels, _GLANCE))
        usual, (zoom, pad) = usual_strength(learned), (1.0, 0.0) if self._material.is_crops else fit_sizes(learned)
        calibration = calibrate(MIDPOINT_SHARE * usual, *self._hold_trial(pupil, lesson, pixels))
        return calibration._replace(zoom=zoom, pad=pad), usual

    def _hold_trial(self, pupil: Pupil, lesson: Lesson, pixels: float) -> tuple[Trial | None, float]:
        """On the held-out pictures. Also how much each of its objects counts."""
        if not lesson.check or pupil.is_too_short_to_try:
            return None, 1
        shuffled = [lesson.check.scenes[index] for index in self._rng.permutation(len(lesson.check.scenes))]
        with_objects = within([one for one in shuffled if len(one.objects(self._class_id))], self._layout, pixels * 0.7)
        room = pixels - sum(scanned_pixels(one, self._layout) for one in with_objects)
        scenes = with_objects + within(
            [one for one in shuffled if not len(one.objects(self._class_id))], self._layout, room
        )
        trial = Trial.of(pupil.finder(), scenes, self._class_id, self._layout, self._run.threads)
        if not trial.objects:
            return None, 1
        self._record["estimate"] = {
            "ap": round(trial.ap, 3),
            "pictures": len(lesson.check.examples if self._material.is_crops else {one.example for one in scenes}),
            "objects": trial.objects,
        }
        return trial, object_weight_among_crops(trial, len(scenes)) if self._material.is_crops else 1.0

    def _try(self, pupil: Pupil, scenes: Sequence[Scene], pixels: float) -> Trial:
        with_objects = [scene for scene in scenes if len(scene.objects(self._class_id))] or list(scenes)
        with_objects = [with_objects[index] for index in np.random.default_rng(0).permutation(len(with_objects))]
        chosen = within(with_objects, self._layout, pixels)
        return Trial.of(pupil.finder(), chosen, self._class_id, self._layout, self._run.threads)
