"""Tunes a cascade for the job of a proposer: to keep every object within a budget of windows, at little cost."""

import math
from dataclasses import replace

from haarvest._methods.evolve.hyperparameters import Hyperparameters

LARGEST_SIDE = 24  # A larger window adds detail that the refiner sees anyway.
# More rounds rank the proposals better. They cost training time, but little scan time.
ROUNDS = {"least": 24, "quick": 48, "normal": 160, "high": 384}
_SAMPLES = {"least": 1500, "quick": 3000, "normal": 8000, "high": 24_000}
FEW_SHOT_EFFORTS = {"quick": "least", "normal": "quick", "high": "normal"}
_WINDOWS_PER_PIXEL = 0.35  # This counts all levels of a scan.
# So many background windows of an image pass, and so many more for each object. More keep faint objects, at a cost.
_PASSING_WINDOWS, _PASSING_PER_OBJECT = 200, 10
_PASSING_LIMITS = 2e-4, 0.05  # These bound that share of all windows.
_FIRST_PASSING, _SETTLED_ROUND = 0.5, 48  # The share falls from the first to its last value by this round.


def for_proposing(params: Hyperparameters, effort: str, rounds: int, pixels: float, objects: float) -> Hyperparameters:
    """Adapt the hyperparameters to images that have about this many scanned pixels and objects each."""
    is_thorough, settled = effort == "high", min(_SETTLED_ROUND, max(rounds, 2))
    budget = (_PASSING_WINDOWS + _PASSING_PER_OBJECT * objects) * (3 if is_thorough else 1)
    passing = min(max(budget / (_WINDOWS_PER_PIXEL * pixels), _PASSING_LIMITS[0]), _PASSING_LIMITS[1])
    return replace(
        params,
        rounds=rounds,
        # The refiner moves a loose box, so a coarse scan is enough, if the windows have learned to fit loosely.
        levels_per_octave=3 if is_thorough else 2,
        skips_odd_rows=not is_thorough,
        augmentation=params.augmentation._replace(scale=0.2, shift=(1.1, 1.1), aspect=0.3, degrees=7, occlusion=0.08),
        # Objects of many classes and poses underfit a cascade, so its learners are rich and its steps are bold.
        signed=True,
        features=3,
        shortest_side=1,
        shrinkage=0.5,
        smoothing=min(params.smoothing, 0.003),
        positives=_SAMPLES[effort] if effort == "least" else max(params.positives, _SAMPLES[effort]),
        negatives=_SAMPLES[effort] if effort == "least" else max(params.negatives, _SAMPLES[effort]),
        # False alarms are common at this budget, so mining finds them in a short scan.
        last_budget=params.last_budget // 4,
        # The refiner's training looks for unlabelled objects, and it needs images that the cascade has not learned.
        label_check_rounds=(),
        first_share=1,
        passing=(_FIRST_PASSING, math.log(_FIRST_PASSING / passing) / math.log(settled)),
        fewest_passing=passing,
        base_passing=passing,
        # An object has many windows, and needs only one.
        positives_lost=0.5,
        loss_rounds=settled,
        margin=0,
        dense_rounds=32,
    )
