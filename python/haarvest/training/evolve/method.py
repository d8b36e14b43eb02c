"""The method `evolve`, from a dataset to a detector."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest.errors import SettingError
from haarvest.models.evolved import EvolvedDetector
from haarvest.models.soft_cascade import SoftCascade, Window, scanner_of
from haarvest.training import calibration
from haarvest.training.evolve.growth import Growth
from haarvest.training.evolve.patches import Cutter, fit_regression, is_symmetric
from haarvest.training.evolve.plan import Layout, Plan, lay_out, plan_for, plenty_of
from haarvest.training.material import WHOLE_CROP, Material
from haarvest.training.run import Round, Run
from haarvest.training.settings import check_tournament, crop_box, flag, real, setting, whole


@dataclass(frozen=True)
class Settings:
    rounds: int | None = setting(whole(1, 10_000))
    population: int | None = setting(whole(2, 100_000))
    generations: int | None = setting(whole(0, 10_000))
    tournament: int | None = setting(whole(1, 1000))
    window: float | None = setting(real(12, 72))
    min_size: float | None = setting(real(4, 1e6))
    colour: bool | None = setting(flag)
    mirror: bool | None = setting(flag)
    box: tuple[float, ...] | None = setting(crop_box)

    def __post_init__(self) -> None:
        check_tournament(self.tournament or 1, self.population or plan_for(0).population)


def train(run: Run, settings: Settings) -> EvolvedDetector:
    dataset = run.dataset
    if settings.box and not dataset.crops:
        raise SettingError("box is a setting for folders of crops; labelled pictures have boxes of their own")
    plenty = plenty_of(sum(len(example.xyxy) > 0 for example in dataset.examples))
    given = {key: value for key, value in asdict(settings).items() if value is not None}
    plan = plan_for(plenty)
    plan = replace(
        plan, **{key: given[key] for key in ("rounds", "population", "generations", "tournament") if key in given}
    )

    xyxy, class_id, ignore = (
        np.concatenate([getattr(one, key) for one in dataset.examples]) for key in ("xyxy", "class_id", "ignore")
    )
    box = (settings.box or WHOLE_CROP) if dataset.crops else None
    layouts = {
        number: lay_out((xyxy[:, 2:] - xyxy[:, :2])[(class_id == number) & ~ignore], plenty, box, settings.window)
        for number in np.unique(class_id[~ignore]).tolist()
    }
    finest_shrink = min(layout.min_size / layout.own_size for layout in layouts.values())
    material = Material(
        dataset,
        run.backgrounds,
        colour=settings.colour is not False,
        finest_shrink=finest_shrink,
        box=box or WHOLE_CROP,
        threads=run.threads,
    )
    results = {}
    for place, (number, layout) in enumerate(layouts.items()):
        results[dataset.classes[number]] = _train_class(
            run, material, number, layout, plan, settings, place, len(layouts)
        )
        if run.is_stopped:
            break
    cascades, means, records = zip(*results.values(), strict=True)
    header = {
        "method": "evolve",
        "classes": list(results),
        "threshold": 0.5,
        "seed": run.seed,
        "settings": given,
        "levels_per_octave": plan.levels_per_octave,
        "training": dict(zip(results, records, strict=True)),
    }
    return EvolvedDetector.of(header, cascades, means)


def _train_class(
    run: Run,
    material: Material,
    class_id: int,
    layout: Layout,
    plan: Plan,
    settings: Settings,
    place: int,
    classes: int,
) -> tuple[SoftCascade, NDArray[np.uint8], dict[str, Any]]:
    rng = np.random.default_rng([run.seed, class_id])
    window = Window(*layout.cells, plan.signed, material.is_colour)
    cutter = Cutter(window, layout.object_box, rng, run.threads)
    is_rich = plan.parts > 1
    learned, held = material.split(class_id, plan.held_out if is_rich else 0, rng)
    part = material.part(learned, class_id, layout.crop_size, rng)
    mirror = is_symmetric(cutter, part.objects) if settings.mirror is None else settings.mirror
    plan = replace(plan, jitter=plan.jitter._replace(mirror=0.5 * mirror))
    mean = part.objects.mean((_core.CELL * window.width, _core.CELL * window.height), layout.object_box, rng)
    growth = Growth(class_id, window, layout, plan, len(part.rivals) > 0, rng, run.threads)
    growth.learn_from(part, np.array([example.weight for example in material.examples]))
    check = material.part(held, class_id, layout.crop_size, rng) if held else part
    if held:
        growth.set_floors_by(check.objects)
    record: dict[str, Any] = {"fitness": [], "error": [], "mirror": mirror}
    with run.stoppable():
        for found in growth.until(plan.rounds):
            record["fitness"].append(round(found.fitness[-1], 4))
            record["error"].append(round(growth.error(), 4))
            run.report(
                Round(
                    material.classes[class_id],
                    growth.rounds,
                    place * plan.rounds + growth.rounds,
                    classes * plan.rounds,
                    [],
                    found.fitness,
                    record["error"][-1],
                    mean,
                )
            )
            if run.is_stopped:
                break
    cascade = replace(
        growth.cascade(), regression=fit_regression(cutter, part.objects, plan.jitter, plan.regression_samples, 3)
    )
    raw = replace(cascade, decision=cascade.decision._replace(**calibration.UNCALIBRATED))
    trial = calibration.try_out(
        scanner_of([raw], plan.levels_per_octave),
        check.scenes[-(400 if is_rich else 8) :],
        class_id,
        layout.min_size,
        layout.own_size,
        run.threads,
    )
    typical = float(np.median(trial.strength[trial.is_right])) if trial.is_right.any() else 10.0
    return (
        replace(cascade, decision=cascade.decision._replace(midpoint=typical / 8, slope=2.0, support=8.0)),
        mean,
        record,
    )
