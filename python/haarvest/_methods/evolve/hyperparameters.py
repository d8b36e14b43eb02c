"""Every number of a training run, worked out from the data."""

import math
from dataclasses import dataclass, replace

from haarvest._training.algorithms.boosting import Loss
from haarvest._training.data.augmentation import Jitter

_HANDFUL, _ENOUGH_OBJECTS = 6, 24


@dataclass(frozen=True)
class Plan:
    side: float
    levels_per_octave: int
    signed: bool
    jitter: Jitter

    features: int
    """In each weak learner."""
    shortest_side: int
    spread: float
    """A feature's bins cover its mean ± this many deviations."""
    population: int
    generations: int
    tournament: int
    drawn: int
    """Windows of each class on which fitness is measured,"""
    redraw: int
    """drawn again after this many rounds."""
    finalists: int
    """The fittest few are compared on all the samples."""
    thrifty_rounds: int
    """These rounds run on the most windows, so their fitness is divided by their cost,"""
    thrifty_effort: int
    """and their population is this many times as large."""

    rounds: int
    first_share: float
    """Of the rounds, before the held-out pictures join in."""
    doubting_rounds: tuple[int, ...]
    """From each of these on, the next mining first looks for objects that lack a label."""
    doubted_pixels: int
    shrinkage: float
    smoothing: float
    losses: tuple[Loss, Loss]
    objects: int
    background: int
    parts: int
    """Mining replaces one of this many parts of the samples."""
    mining_growth: float
    longest_stage: int
    first_budget: int
    last_budget: int
    """Windows scanned for one mining."""
    overturned: float
    """The share of the background that stands for objects on their side, which teach what lies inside them."""
    near_iou: float
    """A window that overlaps an object by more is no negative."""

    passing: tuple[float, float]
    """After round t, the best `passing[0] / t ** passing[1]` of the background's windows are still in,"""
    fewest_passing: float
    objects_lost: float
    """unless that loses more than this share of the objects' windows,"""
    loss_rounds: int
    """by this round,"""
    margin: float
    """or comes closer to them than this score."""
    dense_rounds: int
    """Packing the survivors pays only if many rounds are left."""
    skips_odd_rows: bool
    base_passing: float
    """A window gives evidence by scoring above this share of the background."""
    regression_samples: int

    def for_objects(self, count: int) -> "Plan":
        """The next objects will differ much from a handful, so then the search is less greedy and the floors lower."""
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
            objects_lost=towards(self.objects_lost, 0.005),
            overturned=1e-4 if scarcity else 0,
            margin=self.margin + scarcity * (1 - self.margin),
        )

    def coarser(self) -> "Plan":
        """For a scan of fewer windows. Each object then has fewer, so they must fit more loosely and be lost less."""
        return replace(
            self,
            levels_per_octave=2,
            skips_odd_rows=True,
            jitter=self.jitter._replace(scale=0.18, shift=(self.jitter.shift[0], 1.35)),
            objects_lost=self.objects_lost * 5 / 6,
            thrifty_rounds=min(self.thrifty_rounds, 48),
            dense_rounds=48,
        )

    def mining_rounds(self) -> list[int]:
        rounds = [0, 3]
        while rounds[-1] < self.rounds:
            rounds.append(min(math.ceil(rounds[-1] * self.mining_growth), rounds[-1] + self.longest_stage))
        return [number for number in rounds if number < max(1, self.rounds - 4)]


def plan_for(plenty: float) -> Plan:
    def between(few: float, many: float) -> float:
        return few + (many - few) * plenty

    def count(few: int, many: int, unit: int = 1) -> int:
        return round(few * math.pow(many / few, plenty) / unit) * unit

    is_rich = plenty > 0.25
    return Plan(
        side=between(32, 27.7),
        levels_per_octave=3 if plenty > 0.6 else 4,
        signed=plenty > 0.6,
        jitter=Jitter(
            shift=(between(1.3, 1.1), between(1.3, 1.1)),
            scale=between(0.1, 0.125),
            aspect=between(0.12, 0.07),
            degrees=between(4.5, 10),
            bend=between(0.12, 0.35),
            darkening=between(0, 0.15),
            dimmest=between(0.8, 0.5),
            ramp=between(0, 0.4),
            blur=between(0.8, 1.6),
            noise=between(2, 4),
            saturation=0.17,
            greyed=0.08,
            covered=between(0.05, 0.1),
        ),
        features=3 if is_rich else 2,
        shortest_side=1 if is_rich else 2,
        spread=1.5,
        population=count(56, 96),
        generations=count(5, 48),
        tournament=3,
        drawn=count(512, 6144, 256),
        redraw=count(4, 2),
        finalists=count(2, 6),
        thrifty_rounds=round(between(12, 192)),
        thrifty_effort=count(1, 4),
        rounds=count(256, 1152),
        first_share=1 if is_rich else 0.6,
        doubting_rounds=(200,) if is_rich else (6, 18, 100),
        doubted_pixels=count(20_000_000, 200_000_000),
        shrinkage=0.3,
        smoothing=0.01 * math.pow(0.01, plenty),
        losses=(Loss(between(1, 0.6), 20), Loss(1, count(200, 50))),
        objects=count(3000, 96_000),
        background=count(3000, 64_000),
        parts=2 if is_rich else 1,
        mining_growth=between(1.7, 1.4),
        longest_stage=count(32, 128),
        first_budget=count(400_000, 10_000_000),
        last_budget=count(4_000_000, 600_000_000),
        overturned=0,
        near_iou=between(0.3, 0.35),
        passing=(between(0.7, 0.5), between(2, 1.5)),
        fewest_passing=1e-4,
        objects_lost=0.08 + 0.1 * plenty**2,
        loss_rounds=count(256, 192),
        margin=between(0.5, 0),
        dense_rounds=160 if is_rich else 10_000,
        skips_odd_rows=False,
        base_passing=2e-5 * math.pow(0.5, plenty),
        regression_samples=count(1500, 20_000),
    )
