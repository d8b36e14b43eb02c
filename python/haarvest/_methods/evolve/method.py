"""The method `evolve`, from a dataset to a detector."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from statistics import median_high

from haarvest import _core
from haarvest._methods.evolve.hyperparameters import plan_for
from haarvest._methods.evolve.model import EvolvedDetector
from haarvest._methods.evolve.trainer import Growth
from haarvest._training.algorithms.genetic import check_tournament
from haarvest._training.data.layout import Framing, plenty_of
from haarvest._training.driver import teach
from haarvest._training.run import Run
from haarvest._training.trainer import DataSettings, Lesson
from haarvest._util.settings import flag, real, setting, whole

_OF_THE_PLAN = ("rounds", "population", "generations", "tournament")


@dataclass(frozen=True)
class Settings(DataSettings):
    window: float | None = setting(real(12, 72))
    rounds: int | None = setting(whole(1, 10_000))
    population: int | None = setting(whole(2, 100_000))
    generations: int | None = setting(whole(0, 10_000))
    tournament: int | None = setting(whole(1, 1000))
    colour: bool | None = setting(flag)
    coarse: bool | None = setting(flag)

    def __post_init__(self) -> None:
        check_tournament(self.tournament or 1, self.population or plan_for(0).population)


def train(run: Run, settings: Settings) -> EvolvedDetector:
    pictures = Counter(
        number for example in run.dataset.examples for number in set(example.class_id[~example.ignore].tolist())
    )
    plenty = plenty_of(median_high(pictures.values()))
    given = {name: value for name, value in asdict(settings).items() if name in _OF_THE_PLAN and value is not None}
    usual = plan_for(plenty).coarser() if settings.coarse else plan_for(plenty)
    rounds = settings.rounds or usual.rounds

    def enrol(lesson: Lesson) -> Growth:
        plan = replace(usual.for_objects(len(lesson.part.objects)), **given)
        # Longer training needs more samples, or it learns them by heart. It also asks for lower floors.
        growth = min(max(rounds / usual.rounds, 1), 4 - 3 * plenty)
        return Growth(
            lesson,
            replace(
                plan,
                objects=round(growth * plan.objects),
                background=round(growth * plan.background),
                objects_lost=plan.objects_lost / growth,
                thrifty_effort=1 if settings.population else plan.thrifty_effort,
            ),
        )

    framing = Framing(usual.side, _core.CELL, margin=2, cover=0.94)
    header, taught = teach(run, settings, framing, enrol, rounds, settings.colour)
    cascades = [one.pupil.finished(one.calibration) for one in taught]
    return EvolvedDetector.of(
        header | {"levels_per_octave": usual.levels_per_octave}, cascades, [one.mean for one in taught]
    )
