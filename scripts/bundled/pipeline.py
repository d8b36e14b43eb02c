"""From labelled scenes to a bundled model: a cascade from `hv.train`, the refiner's stages, and the calibration."""

import argparse
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import haarvest as hv
from bundled.scenes import Scene
from haarvest._detection.postprocessing import BoxVoting, Nms, Postprocessing
from haarvest._methods.evolve.model import EvolvedDetector
from haarvest._methods.evolve.soft_cascade import BoxRegression
from haarvest._refiner.model import Patch, RefinedDetector, Refiner, Stage
from haarvest._refiner.network import Network
from haarvest._training.calibration import calibrate
from haarvest._training.matching import Matches
from haarvest.datasets import Dataset

BUNDLED = Path(hv.__file__).parent / "_detection" / "bundled"
SEED = 0
USUAL_PRIOR, PRIOR_POWER = 10, 0.3  # The cascade's score is a weak judge beside the networks, so it counts little.
CARRIED_SHARES = (0.1, 0.3, 0)  # Each stage's logit keeps this share of the final one.
MERGING_IOUS = (1, 0.55, 0.55)  # Boxes that overlap more than this enter a stage as one.
TRAINING_SLACK = 1  # Training passes on boxes whose logits are this much too low, since unseen photos have more.


class Recipe(NamedTuple):
    """What differs between the bundled models.

    Attributes:
        make_scenes: Given the folder of clones, the folder for labels, a share of the photos and a generator.
        cascade: The settings for `hv.train`.
        contexts: Each stage's patch shows this many times a box's sides.
        least_logits: A box needs these to go on to the second and the third stage. Lower finds more, and is slower.
        frame_boxes: These are proposed in every image, in shares of its width and height.
    """

    name: str
    class_name: str
    make_scenes: Callable[[Path, Path, float, Generator], list[Scene]]
    cascade: Mapping[str, Any]
    contexts: Sequence[float]
    least_logits: Sequence[float]
    nms: Nms
    frame_boxes: Sequence[Sequence[float]] = ()
    least_prior: float = 0


def train_cascade(recipe: Recipe, scenes: Sequence[Scene], **settings: Any) -> hv.Detector:
    """Train the cascade alone, on the scenes in which its window fits."""
    examples = tuple(scene.example() for scene in scenes if not scene.is_set_aside and min(scene.image.size) > 64)
    return hv.train(
        Dataset((recipe.class_name,), examples), refine=False, **{"seed": SEED, **recipe.cascade, **settings}
    )


def as_proposer(cascade: Any) -> EvolvedDetector:
    """Drop the box regression, whose work the first stage does better, and let every surviving window vote."""
    (model,) = cascade._cascades
    base_score = model.learners.reject_thresholds[-1] * hv._core.SCORE_UNIT
    proposing = replace(model, regression=BoxRegression(), postprocessing=Postprocessing().with_base_score(base_score))
    return EvolvedDetector.of(cascade.info, [proposing], cascade._means)


def assemble(
    recipe: Recipe,
    proposer: EvolvedDetector,
    networks: Sequence[tuple[Patch, Sequence[Network]]],
    scenes: Sequence[Scene],
) -> RefinedDetector:
    """Join the parts, and calibrate them on these scenes."""
    neutral = USUAL_PRIOR**PRIOR_POWER
    thresholds = [recipe.least_prior, *(neutral * math.exp(logit) for logit in recipe.least_logits)]
    stages = []
    for number, (patch, own) in enumerate(networks):
        own_share, carried = 1 - sum(CARRIED_SHARES[:number]), CARRIED_SHARES[number] / PRIOR_POWER
        stages.append(Stage(patch, own, thresholds[number], 0, MERGING_IOUS[number], PRIOR_POWER, own_share, carried))
    header = {key: value for key, value in proposer.info.items() if key not in ("cascades", "levels_per_octave")}
    steps = Postprocessing(BoxVoting(iou=0.5), recipe.nms)

    def joined(steps: Postprocessing) -> RefinedDetector:
        refiner = Refiner(stages, [steps], USUAL_PRIOR, recipe.frame_boxes, adds_colour=True)
        return RefinedDetector.joining(header, proposer, refiner)

    scanner, views = joined(steps)._scanner, [scene.annotated(0) for scene in scenes]
    matches = Matches.between([scanner.detect(np.asarray(one.image), None, None, 1) for one in scenes], views, 0)
    header["training"][recipe.class_name]["estimate"] = {
        "ap": round(matches.ap, 3),
        "pictures": len(views),
        "objects": matches.objects,
    }
    return joined(steps._replace(calibration=calibrate(neutral, matches, slope=1.2)))


def main(recipe: Recipe, about: str | None) -> None:
    """Train a model as the command line says. Each finished step is kept in the work folder, and is not done again."""
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", type=Path, help="the folder with the repositories that docs/models.md lists")
    parser.add_argument("--work", type=Path, default=Path("target/models"), help="for labels and checkpoints")
    parser.add_argument("--share", type=float, default=1, help="of the photos and the work, to try the script")
    parser.add_argument("--out", type=Path, default=BUNDLED / f"{recipe.name}.hv")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    scenes = recipe.make_scenes(given.clones, given.work, given.share, np.random.default_rng(SEED))
    train(recipe, scenes, given.work / f"{recipe.name}-{given.share:g}", given.share).save(given.out)


def train(recipe: Recipe, scenes: list[Scene], stem: Path, share: float = 1) -> hv.Detector:
    """Train a model on the scenes, which are used up to free their memory. Checkpoints are named after `stem`."""
    if not (path := Path(f"{stem}-cascade.hv")).exists():
        train_cascade(recipe, scenes).save(path)
    from bundled.refining import STAGES, StageTrainer  # PyTorch comes only now, since it takes half a gigabyte.

    proposer, set_aside = as_proposer(hv.load(path)), [scene for scene in scenes if scene.is_set_aside]
    trainer = StageTrainer([scene for scene in scenes if not scene.is_set_aside], proposer, recipe.frame_boxes, SEED)
    scenes.clear()
    networks = []
    for plan, context, least_logit in zip(STAGES, recipe.contexts, (None, *recipe.least_logits), strict=True):
        if least_logit is not None:
            trainer.pass_on(*networks[-1], least_logit - TRAINING_SLACK)
        patch = Patch.centred(plan.side, context)._replace(is_standardised=plan.is_grey)
        networks.append((patch, trainer.fit(plan, patch, Path(f"{stem}-{plan.name}.pt"), share)))
    return assemble(recipe, proposer, networks, set_aside)
