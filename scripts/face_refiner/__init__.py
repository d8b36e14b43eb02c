"""Trains the face model's refiner. It needs PyTorch: pip install --group models."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from face_refiner.fitting import fit
from face_refiner.sampler import SIDE, PatchSampler
from haarvest._detection.postprocessing import Nms, Postprocessing
from haarvest._methods.evolve.model import EvolvedDetector
from haarvest._refiner.model import RefinedDetector, Refiner, Stage
from haarvest._training.calibration import calibrate, positive_weight_for_crops
from haarvest._training.data.balancing import GroupBalancer
from haarvest._training.data.layout import WindowLayout
from haarvest._training.data.splits import TrainingData
from haarvest._training.matching import Matches, proposer_of
from haarvest._util.threads import thread_count
from haarvest.datasets import Dataset, Example

VALIDATION_SHARE = 0.1
NEUTRAL_SCORE = 1.0  # A middling proposal has about this box score when its logits are zero.
PRIOR_POWER, LOGIT_WEIGHT = 0.3, 0.5
FIRST_SHARE = 0.2  # The first network has this share of the logits' weight in a box that both networks see.
SECOND_THRESHOLD = 0.1  # A lower threshold sends more boxes to the slower network.
SECOND_VOTING_IOU = 0.55


def refined(
    detector: EvolvedDetector,
    crops: Dataset,
    backgrounds: tuple[Example, ...],
    head_shifts: NDArray[np.float64],
    epochs: int,
    min_size: float,
) -> RefinedDetector:
    """Add a refiner to a detector that was trained on these crops and backgrounds.

    `head_shifts` says for each crop how far its head lies to the right of its box, as a share of the box's width.
    """
    header, (cascade,), threads = detector.info, detector._cascades, thread_count(None)
    data = TrainingData(crops, backgrounds, colour=False, finest_shrink=1, box=header["crop_box"], threads=threads)
    rng = np.random.default_rng([header["seed"], 0])  # This is `hv.train`'s, so that the same images are held out.
    train, validation = (data.subset(own, 0, (SIDE, SIDE), rng) for own in data.split(0, VALIDATION_SHARE, rng))

    postprocessing = Postprocessing(nms=Nms(soft_penalty=1)).with_base_score(cascade.postprocessing.voting.base_score)
    proposing = replace(cascade, postprocessing=postprocessing, min_size=min_size)
    proposer = EvolvedDetector.of(header, [proposing], detector._means)
    sampler = PatchSampler(
        train, header["crop_box"], head_shifts, proposer._scanner.proposals, detector.min_size, rng, threads
    )
    first, second = fit(sampler, GroupBalancer(data.sample_weight, data.groups), epochs, header["seed"])
    carried_weight, second_weight = FIRST_SHARE * LOGIT_WEIGHT / PRIOR_POWER, (1 - FIRST_SHARE) * LOGIT_WEIGHT
    stages = [
        Stage(sampler.patch, [first], 0, 0, 1, PRIOR_POWER, LOGIT_WEIGHT, carried_weight),
        Stage(sampler.patch, [second], SECOND_THRESHOLD, 0, SECOND_VOTING_IOU, PRIOR_POWER, second_weight, 0),
    ]
    shared = {key: value for key, value in header.items() if key not in ("cascades", "levels_per_octave")}

    def joined(postprocessing: Postprocessing) -> RefinedDetector:
        return RefinedDetector.joining(shared, proposer, Refiner(stages, [postprocessing], NEUTRAL_SCORE))

    layout = WindowLayout(cascade.window[:2], 2, cascade.object_box, (SIDE, SIDE), cascade.min_size)
    matches = Matches.of(proposer_of(joined(postprocessing)._scanner), validation.images, 0, layout, threads)
    weight = positive_weight_for_crops(matches, len(validation.images))
    # A mosaic's box is the whole crop's, which a turned face does not fill.
    calibration = calibrate(NEUTRAL_SCORE, matches.without_near_misses(), weight)
    shared["training"][detector.classes[0]]["estimate"] |= {"ap": round(matches.ap, 3), "objects": matches.objects}
    return joined(postprocessing._replace(calibration=calibration))
