"""Trains the networks that review a cascade's boxes. It needs PyTorch: pip install --group models."""

from dataclasses import replace

import numpy as np
from haarvest._methods.evolve.reviewed import ReviewedDetector
from numpy.typing import NDArray

from haarvest._detection.scanning import Postprocessing
from haarvest._methods.evolve.model import EvolvedDetector
from haarvest._training.calibration import calibrate, positive_weight_for_crops
from haarvest._training.data.balancing import GroupBalancer
from haarvest._training.data.layout import WindowLayout
from haarvest._training.data.splits import TrainingData
from haarvest._training.matching import Matches, proposer_of
from haarvest._util.threads import thread_count
from haarvest.datasets import Dataset, Example
from review.fitting import fit
from review.patches import SIDE, Supply

HELD_OUT = 0.1
EVEN_ODDS = 1.0  # The strength of a middling box that the networks neither believe nor doubt.


def reviewed(
    proposer: EvolvedDetector,
    crops: Dataset,
    backgrounds: tuple[Example, ...],
    leans: NDArray[np.float64],
    epochs: int,
    min_size: float,
) -> ReviewedDetector:
    """The proposer was trained on these crops and backgrounds. `leans` has each crop's, as a share of its width."""
    header, (cascade,), threads = proposer.info, proposer._cascades, thread_count(None)
    material = TrainingData(crops, backgrounds, colour=False, finest_shrink=1, box=header["crop_box"], threads=threads)
    rng = np.random.default_rng([header["seed"], 0])  # As in `hv.train`, so that the same pictures are held out.
    learned, held = (material.subset(own, 0, (SIDE, SIDE), rng) for own in material.split(0, HELD_OUT, rng))

    def deciding(postprocessing: Postprocessing) -> EvolvedDetector:
        return EvolvedDetector.of(
            header, [replace(cascade, postprocessing=postprocessing, min_size=min_size)], proposer._means
        )

    plain = Postprocessing(margin_base=cascade.postprocessing.margin_base, soft_nms=1)
    propose = proposer_of(deciding(plain._replace(nms_iou=1, nms_iomin=1, soft_nms=0))._scanner)
    supply = Supply(learned, header["crop_box"], leans, propose, proposer.min_size, rng, threads)
    review = fit(supply, GroupBalancer(material.sample_weight, material.groups), epochs, header["seed"])

    layout = WindowLayout(cascade.window[:2], 2, cascade.object_box, (SIDE, SIDE), cascade.min_size)
    find = proposer_of(ReviewedDetector.joining(deciding(plain), review)._scanner)
    trial = Matches.of(find, held.images, 0, layout, threads)
    # A sheet's box is the whole crop's, which a turned face does not fill.
    weight = positive_weight_for_crops(trial, len(held.images))
    calibration = calibrate(EVEN_ODDS, trial.without_near_misses(), weight)
    header["training"][proposer.classes[0]]["estimate"] |= {"ap": round(trial.ap, 3), "objects": trial.objects}
    return ReviewedDetector.joining(deciding(calibration.applied_to(plain)), review)
