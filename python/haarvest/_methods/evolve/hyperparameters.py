"""The hyperparameters of the default method, which all follow from the amount of data."""

import math
from dataclasses import dataclass, replace
from typing import Self

from haarvest._training.algorithms.boosting import Loss
from haarvest._training.data.augmentation import Augmentation

_HANDFUL, _ENOUGH_OBJECTS = 6, 24  # Between these counts of objects, the values for scarce data fade out.


@dataclass(frozen=True)
class Hyperparameters:
    """Every tuned number of one class's training. `hyperparameters_for` explains each beside its value."""

    side: float
    levels_per_octave: int
    signed: bool
    augmentation: Augmentation

    features: int
    shortest_side: int
    spread: float
    population: int
    generations: int
    tournament: int
    drawn: int
    redraw: int
    finalists: int
    cost_aware_rounds: int
    cost_aware_effort: int

    rounds: int
    first_share: float
    label_check_rounds: tuple[int, ...]
    label_check_pixels: int
    shrinkage: float
    smoothing: float
    losses: tuple[Loss, Loss]
    positives: int
    negatives: int
    parts: int
    mining_growth: float
    longest_stage: int
    first_budget: int
    last_budget: int
    rot90: float
    near_iou: float

    passing: tuple[float, float]
    fewest_passing: float
    positives_lost: float
    loss_rounds: int
    margin: float
    dense_rounds: int
    skips_odd_rows: bool
    base_passing: float
    regression_samples: int

    def for_objects(self, count: int) -> Self:
        """Adapt to a handful of objects, which say little of the next: search less greedily, and reject later."""
        scarcity = min(max(math.log(_ENOUGH_OBJECTS / count) / math.log(_ENOUGH_OBJECTS / _HANDFUL), 0), 1)

        def towards(usual: float, scarce: float) -> float:
            return usual * math.pow(scarce / usual, scarcity)

        return replace(
            self,
            population=round(towards(self.population, 24)),
            generations=round(towards(self.generations, 2)),
            smoothing=towards(self.smoothing, 0.03),
            passing=(towards(self.passing[0], 4), towards(self.passing[1], 1.5)),
            fewest_passing=towards(self.fewest_passing, 3e-3),
            positives_lost=towards(self.positives_lost, 0.005),
            rot90=1e-4 if scarcity else 0,
            margin=self.margin + scarcity * (1 - self.margin),
        )

    def coarser(self) -> Self:
        """Adapt to a scan of fewer windows. An object then has fewer, which must fit more loosely and be lost less."""
        return replace(
            self,
            levels_per_octave=2,
            skips_odd_rows=True,
            augmentation=self.augmentation._replace(scale=0.18, shift=(self.augmentation.shift[0], 1.35)),
            positives_lost=self.positives_lost * 5 / 6,
            cost_aware_rounds=min(self.cost_aware_rounds, 48),
            dense_rounds=48,
        )

    def mining_rounds(self) -> list[int]:
        """List the rounds that start with mining. None is among the last four, which could not learn its result."""
        rounds = [0, 3]
        while rounds[-1] < self.rounds:
            rounds.append(min(math.ceil(rounds[-1] * self.mining_growth), rounds[-1] + self.longest_stage))
        return [number for number in rounds if number < max(1, self.rounds - 4)]


def hyperparameters_for(data_scale: float) -> Hyperparameters:
    """Return the values for a data scale from 0, for few images, to 1, for many."""

    def between(few: float, many: float) -> float:
        return few + (many - few) * data_scale

    def count(few: int, many: int, unit: int = 1) -> int:
        return round(few * math.pow(many / few, data_scale) / unit) * unit

    is_large_set = data_scale > 0.25
    return Hyperparameters(
        # A larger window sees more detail, but small objects then need more enlargement.
        side=between(32, 27.7),
        # More levels fit each size better, and cost scan time. Many examples teach a looser fit.
        levels_per_octave=3 if data_scale > 0.6 else 4,
        # Signed orientations tell more apart, but add four channels and overfit few examples.
        signed=data_scale > 0.6,
        # Stronger augmentation generalises further, but needs more rounds to learn.
        augmentation=Augmentation(
            shift=(between(1.3, 1.1), between(1.3, 1.1)),
            scale=between(0.1, 0.125),
            aspect=between(0.12, 0.07),
            degrees=between(4.5, 10),
            gamma=between(0.12, 0.35),
            gamma_bias=between(0, 0.15),
            min_contrast=between(0.8, 0.5),
            illumination=between(0, 0.4),
            blur=between(0.8, 1.6),
            noise=between(2, 4),
            saturation=0.17,
            greyscale=0.08,
            occlusion=between(0.05, 0.1),
        ),
        # More features in a weak learner make it stronger, but slower, and spread the samples over more bins.
        features=3 if is_large_set else 2,
        # Rectangles of one cell see fine detail, and overfit few examples.
        shortest_side=1 if is_large_set else 2,
        # A feature's bins cover its mean ± this many deviations. Wider bins resolve the tails, and blur the middle.
        spread=1.5,
        # A larger or longer search finds stronger learners, so scans are faster and training is slower.
        population=count(56, 96),
        generations=count(5, 48),
        # Larger tournaments converge sooner, on less varied learners.
        tournament=3,
        # Fitness is measured on this many windows of each class. More make it less noisy, and slower.
        drawn=count(512, 6144, 256),
        # They are drawn again after this many rounds. A stale draw saves time, and is overfitted.
        redraw=count(4, 2),
        # This many of the fittest are compared on all samples, which corrects the noise of the draw.
        finalists=count(2, 6),
        # These first rounds run on the most windows, so their fitness is divided by their cost in the scan.
        cost_aware_rounds=round(between(12, 192)),
        # Their population is this many times as large, which buys scan speed with training time.
        cost_aware_effort=count(1, 4),
        # More rounds are more accurate. They cost training time, but little scan time.
        rounds=count(256, 1152),
        # The validation images join after this share of the rounds. Sooner learns more, and estimates less well.
        first_share=1 if is_large_set else 0.6,
        # After these rounds, mining looks for unlabelled objects. Too late, and they are already learned as negatives.
        label_check_rounds=(200,) if is_large_set else (6, 18, 100),
        # A longer search finds more of them.
        label_check_pixels=count(20_000_000, 200_000_000),
        # Smaller steps generalise better, and need more rounds.
        shrinkage=0.3,
        # This pulls the scores of sparse bins towards 0, which guards against overfitting and slows learning.
        smoothing=0.01 * math.pow(0.01, data_scale),
        # A softer loss and a lower cap bear wrong labels better, but attend less to hard samples.
        losses=(Loss(between(1, 0.6), 20), Loss(1, count(200, 50))),
        # More samples overfit less, and cost memory and time in every round.
        positives=count(3000, 96_000),
        negatives=count(3000, 64_000),
        # Mining replaces one of this many parts of the samples, so that the rest keep boosting steady.
        parts=2 if is_large_set else 1,
        # Mining comes when the rounds have grown by this factor, or by `longest_stage`. Fresher negatives cost scans.
        mining_growth=between(1.7, 1.4),
        longest_stage=count(32, 128),
        # Mining scans this many windows, at first and in the end. More find rarer false alarms.
        first_budget=count(400_000, 10_000_000),
        last_budget=count(4_000_000, 600_000_000),
        # Objects on their side count as this share of the negatives. With few objects, that teaches their inside.
        rot90=0,
        # A window that overlaps an object by more is no negative. Higher teaches tighter boxes, and risks recall.
        near_iou=between(0.3, 0.35),
        # After round t, `passing[0] / t ** passing[1]` of the negatives still pass. Fewer make a faster scan.
        passing=(between(0.7, 0.5), between(2, 1.5)),
        # This share always passes, so that later rounds have something to learn from.
        fewest_passing=1e-4,
        # Reject thresholds may lose this share of the positive windows by round `loss_rounds`: speed against recall.
        positives_lost=0.08 + 0.1 * data_scale**2,
        loss_rounds=count(256, 192),
        # They also stay this score below those windows, since unseen objects score lower than a few learned ones.
        margin=between(0.5, 0),
        # Survivors of this many rounds are packed into full vectors, which pays only if many rounds are left.
        dense_rounds=160 if is_large_set else 10_000,
        skips_odd_rows=False,
        # A window adds to its box's score by beating all but this share of the negatives. Less ignores more clutter.
        base_passing=2e-5 * math.pow(0.5, data_scale),
        # More samples fit the box regression better, and take longer.
        regression_samples=count(1500, 20_000),
    )
