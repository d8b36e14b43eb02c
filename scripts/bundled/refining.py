"""Trains the whole networks of a refiner on many scenes, each stage on the boxes that reach it."""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from bundled.networks import UNIT, StageNetwork, Trunk, large_trunk, plain_trunk
from bundled.scenes import Scene
from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._detection.scanning import ScanningDetector
from haarvest._refiner.hyperparameters import Hyperparameters, hyperparameters_for
from haarvest._refiner.model import Patch
from haarvest._refiner.network import Network
from haarvest._refiner.sampler import BoxPool, PatchSampler
from haarvest._refiner.symmetry import Symmetry
from haarvest._training.data.augmentation import Augmentation
from haarvest._training.data.images import Boxes

OFFSET_GAIN = 4  # The extension fixes this.
MOST_PROPOSALS = 400  # More from one scene would be easy ones, and only take time to judge.
HARD_ODDS, EASY_WEIGHT = 0.1, 0.01  # These weigh a box by how much a network believes it, as hard-negative mining does.
MISLABELLED_ODDS = 15  # A false alarm that is surer than this is more often an object that has no label.
HIT_IOU = 0.4
AUGMENTATION = Augmentation(
    degrees=5,
    gamma=0.3,
    gamma_bias=0.15,
    min_contrast=0.4,
    illumination=0.35,
    blur=1.2,
    noise=6,
    saturation=0.4,
    colour_cast=5,
    greyscale=0.15,
    occlusion=0.08,
)


class StagePlan(NamedTuple):
    """How one stage is built and trained. Each epoch has fresh patches, and mines with the network so far."""

    name: str
    side: int
    make_trunk: Callable[[Tensor], Trunk]
    hidden: int
    epochs: int
    patches: int
    batch: int
    learning_rate: float
    jitter: float
    target_ious: tuple[float, float]
    is_grey: bool = False


SCREENING = StagePlan(
    "screening", 24, lambda _: plain_trunk(1, [(6, 3, 16), (3, 2, 48)]), hidden=64,
    epochs=4, patches=900_000, batch=512, learning_rate=8e-3, jitter=0.25, target_ious=(0.25, 0.45), is_grey=True,
)  # fmt: skip
MIDDLE = StagePlan(
    "middle", 32, lambda _: plain_trunk(3, [(4, 2, 16), (3, 2, 32), (3, 1, 32), (3, 1, 64)]), hidden=96,
    epochs=4, patches=450_000, batch=256, learning_rate=6e-3, jitter=0.2, target_ious=(0.25, 0.55),
)  # fmt: skip
DECIDING = StagePlan(
    "deciding", 48, large_trunk, hidden=128,
    epochs=4, patches=130_000, batch=96, learning_rate=1.5e-3, jitter=0.14, target_ious=(0.3, 0.6),
)  # fmt: skip
STAGES = (SCREENING, MIDDLE, DECIDING)


class StageTrainer:
    """Holds the scenes, and follows their proposals through the stages."""

    def __init__(
        self, scenes: Sequence[Scene], proposer: ScanningDetector, frame_boxes: Sequence[Sequence[float]], seed: int
    ) -> None:
        """The scenes' images are closed, since there is not the memory to hold them twice."""
        self._views, self._rng = [], np.random.default_rng(seed)
        for number, scene in enumerate(scenes):
            self._views.append(scene.annotated(number))
            scene.image.close()
        groups = sorted({scene.group or "" for scene in scenes} | {""})
        source = SimpleNamespace(
            sample_weight=np.array([scene.weight for scene in scenes], float),
            groups=np.array([groups.index(scene.group or "") - 1 for scene in scenes]),
            is_crops=False,
        )
        chips = [view for view in self._views if view.is_object.any()]
        data: Any = SimpleNamespace(
            source=source, chips=chips, views=self._views, held_out=(), symmetry=Symmetry(mirror=True, rotation=False)
        )
        self._sampler = PatchSampler(data, [0], Hyperparameters((), AUGMENTATION, box_weight=1), self._rng)
        self._boxes = [self._proposals(proposer, view.pyramid, frame_boxes) for view in self._views]
        torch.manual_seed(seed)

    def fit(self, plan: StagePlan, patch: Patch, checkpoint: Path, share: float) -> list[Network]:
        """Train a stage on this share of its patches, unless the checkpoint holds it. Then pass the boxes on."""
        weights = [np.ones(len(boxes)) for boxes in self._boxes]
        sample = next(self._batches(plan._replace(patches=4 * plan.batch), patch, weights))[0]
        network = StageNetwork(plan.make_trunk(sample), plan.hidden, sample)
        if checkpoint.exists():
            network.load_state_dict(torch.load(checkpoint))
        else:
            self._train(
                network, plan._replace(patches=max(round(share * plan.patches), 4 * plan.batch)), patch, weights
            )
            torch.save(network.state_dict(), checkpoint)
        return network.quantised()

    def pass_on(self, patch: Patch, networks: Sequence[Network], least_logit: float) -> None:
        """Keep the boxes that this stage believes enough, where it moves them."""
        moved, logits = self._predict(patch, networks)
        self._boxes = [boxes[own >= least_logit] for boxes, own in zip(moved, logits, strict=True)]

    def _train(self, network: StageNetwork, plan: StagePlan, patch: Patch, weights: list[NDArray[np.float64]]) -> None:
        steps, done = plan.epochs * (plan.patches // plan.batch), 0
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
        for epoch in range(plan.epochs):
            if epoch % 2:
                weights = self._mine(patch, network.quantised())
            losses = []
            for patches, probability, offsets, box_weight in self._batches(plan, patch, weights):
                done += 1
                optimiser.param_groups[0]["lr"] = plan.learning_rate * min(done / steps / 0.05, 1.005 - done / steps)
                outputs = network(patches)
                box_loss = ((outputs[:, :4] - OFFSET_GAIN * offsets).abs().mean(1) * box_weight).mean()
                class_loss = functional.binary_cross_entropy_with_logits(outputs[:, 4], probability)
                optimiser.zero_grad()
                (class_loss + box_loss).backward()
                optimiser.step()
                losses.append((class_loss.item(), box_loss.item()))
            print(
                f"{plan.name}, epoch {epoch + 1} of {plan.epochs}: losses {np.mean(losses, 0).round(4)}",
                file=sys.stderr,
            )

    def _mine(self, patch: Patch, networks: Sequence[Network]) -> list[NDArray[np.float64]]:
        """Weigh the false alarms by the network's belief, and draw more from the groups whose objects it doubts."""
        weights, examples, scores = [], [], []
        for view, boxes, logits in zip(self._views, self._boxes, self._predict(patch, networks)[1], strict=True):
            odds, is_hit = np.exp(logits.astype(float)), iou(view.xyxy[view.is_object], boxes) > HIT_IOU
            weights.append(
                np.where(is_hit.any(axis=0), 0.1, (EASY_WEIGHT + odds / (odds + HARD_ODDS)) * (odds < MISLABELLED_ODDS))
            )
            examples += [view.example] * len(is_hit)
            scores += np.where(is_hit, odds, 0).max(axis=1, initial=0).tolist()
        self._sampler.rebalance(np.array(examples), np.array(scores, np.float32))
        return weights

    def _predict(self, patch: Patch, networks: Sequence[Network]) -> tuple[list[Boxes], list[NDArray[np.float32]]]:
        predictor = _core.Predictor(patch, networks)
        found = [
            predictor.predict(view.pyramid, boxes, 1) for view, boxes in zip(self._views, self._boxes, strict=True)
        ]
        return [moved for moved, _ in found], [logits[:, 0] for _, logits in found]

    def _batches(self, plan: StagePlan, patch: Patch, weights: Sequence[NDArray[np.float64]]) -> Any:
        """Yield an epoch's patches and targets. They are cut in parts, which bounds memory."""
        usual = hyperparameters_for("normal", np.ones((1, 2), np.float32), 1).stages[0]
        stage = replace(
            usual, patches=plan.patches, shares=(0.4, 0.57), jitter=plan.jitter, target_ious=plan.target_ious
        )
        drawn, cutter = self._sampler.draw(patch, BoxPool.of(self._boxes, weights), stage), _core.Predictor(patch, [])
        order = self._rng.permutation(len(drawn.fields))
        order = order[: len(order) // plan.batch * plan.batch].reshape(-1, plan.batch)
        for part in np.array_split(order, math.ceil(order.size / 16_384)):
            values = torch.from_numpy(cutter.extract(drawn.pyramids, drawn.fields[part.ravel()], 1))
            for chosen, own in zip(part, values.view(*part.shape, patch.side, patch.side, -1), strict=True):
                targets = drawn.targets.probability, drawn.targets.offsets, drawn.targets.box_weight
                yield (own[..., :3] / UNIT).permute(0, 3, 1, 2), *(torch.from_numpy(one[chosen]) for one in targets)

    @staticmethod
    def _proposals(proposer: ScanningDetector, image: _core.Pyramid, frame_boxes: Sequence[Sequence[float]]) -> Boxes:
        rows = proposer._scanner.proposals(image, None)
        frame = np.reshape(frame_boxes, (-1, 4)) * np.tile((image.width, image.height), 2)
        return np.vstack([rows["xyxy"][np.argsort(-rows["box_score"])[:MOST_PROPOSALS]], frame], dtype=np.float32)
