"""Fits a refiner's stages one after another, each on the boxes that will reach it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._detection.rotation import Rows
from haarvest._refiner import label_check
from haarvest._refiner.data import RefinerData
from haarvest._refiner.head import HeadTrainer, rounds_of
from haarvest._refiner.hyperparameters import Hyperparameters, StageParameters
from haarvest._refiner.model import Patch, Stage
from haarvest._refiner.sampler import BoxPool, PatchSampler
from haarvest._refiner.trunks import bundled_trunks
from haarvest._training.data.images import AnnotatedImage, Boxes
from haarvest._training.trainer import Step
from haarvest._util.threads import map_on_threads

_HIT_IOU = 0.4  # A box that overlaps an object by this much can be moved onto it.
_FEWEST_TO_JUDGE = 20  # Fewer held-out objects say too little of where a threshold is safe.
_MOST_CROWD = 30  # The boxes that reach a stage whatever their scores grow with the objects only up to so many.
_SURPLUS = 1.5  # Unseen images give more false alarms, so training takes this many times the boxes that would pass.
# A box is drawn half as often as a sure one at these odds, and never less often than this share of that.
_HARD_ODDS, _EASY_WEIGHT = 0.05, 0.03
_IOU_CHUNK = 512  # A crowd's IoUs are worked out for so many boxes at a time, which bounds memory.
_LAST_RESORT_PATCHES = 1500  # A run that is stopped before any stage is fitted gets a rough one from so many.


class RefinerTrainer:
    """Follows each view's proposals through the stages that are fitted so far.

    Attributes:
        usual_prior: The median score of the best proposal on an object.
    """

    def __init__(
        self,
        data: RefinerData,
        classes: Sequence[int],
        proposals: Sequence[Rows],
        params: Hyperparameters,
        rng: Generator,
        threads: int,
    ) -> None:
        """The heads have an output for each of `classes`. `proposals` has those of each of the data's views."""
        self._views, self._classes, self._sampler = data.views, classes, PatchSampler(data, classes, params, rng)
        self._params, self._rng, self._threads = params, rng, threads
        self._objects = [view.xyxy[view.is_object] for view in data.views]
        counts = list(map(len, self._objects))
        self._is_held_out = np.repeat([view in data.held_out for view in data.views], counts)
        self._examples = np.repeat([view.example for view in data.views], counts)
        self._crowd = len(self._is_held_out) / len(data.views)
        self._heads: list[HeadTrainer] = []
        self._boxes, self._priors = list(proposals), [rows["box_score"].astype(np.float64) for rows in proposals]
        best = self._best_scores()
        self.usual_prior = float(np.median(best[best > 0])) if best.any() else 1.0
        self._thresholds = [self._select(params.stages[0], best, 0, self.usual_prior / 4)]
        self._suspects = label_check.suspected_unlabelled(data.views, self._boxes)
        for index, xyxy in self._suspects.items():
            self._sampler.ignore(index, xyxy)

    @staticmethod
    def rounds(params: Hyperparameters) -> int:
        """Return how many steps `fit` yields."""
        return sum(rounds_of(stage, params) for stage in params.stages)

    def fit(self) -> Iterator[Step]:
        """Learn each stage. The user may stop after any step."""
        for number, stage in enumerate(self._params.stages):
            if number:
                self._predict(self.stages()[-1])
                self._sampler.rebalance(self._examples, best := self._best_scores())
                limits = self.box_score(stage.least_logit), self.box_score(0)
                self._thresholds.append(self._select(stage, best, *limits))
            head = self._start(stage)
            for error in head.fit(self._threads):
                # A half-fitted head is used only if there is no finished one.
                self._heads = self._heads or [head]
                yield Step(error)
            self._heads[number:] = [head]

    def stages(self, for_validation: bool = False) -> list[Stage]:
        """Return the stages so far. Those for validation have not learned the held-out images."""
        params, stages, carried = self._params, [], 0.0
        if not self._heads:
            self._heads = [self._start(replace(params.stages[0], patches=_LAST_RESORT_PATCHES))]
            list(self._heads[0].fit(self._threads))
        for own, head, threshold in zip(params.stages, self._heads, self._thresholds, strict=False):
            stages.append(
                Stage(
                    Patch.centred(own.side, own.context),
                    [bundled_trunks()[own.trunk], head.network(for_validation)],
                    threshold=threshold,
                    min_boxes=own.min_boxes.among(min(self._crowd, _MOST_CROWD)),
                    voting_iou=own.voting_iou,
                    prior_power=params.prior_power,
                    logit_weight=1 - carried,
                    carried_weight=own.carried_share / params.prior_power,
                )
            )
            carried += own.carried_share
        return stages

    def suspected_unlabelled(self) -> list[tuple[AnnotatedImage, Boxes, int]]:
        """List the boxes that were kept out of the negatives and still look like objects, each with its class."""
        stage = self.stages()[:2][-1]
        predictor = _core.Predictor(stage.patch, stage.networks)
        return [
            (self._views[index], box, self._classes[output])
            for index, xyxy in self._suspects.items()
            if not self._views[index].is_copy
            for box, output in label_check.confirmed(self._views[index], xyxy, predictor, len(self._classes))
        ]

    def box_score(self, logit: float) -> float:
        """Return the box score of a usual proposal to which every stage gives this logit."""
        return math.exp(self._params.prior_power * math.log(self.usual_prior) + logit)

    def _start(self, stage: StageParameters) -> HeadTrainer:
        if self._heads:  # The boxes that the last stage believes are the hard negatives, and the near misses.
            odds = [rows["box_score"].astype(np.float64) / self.box_score(0) for rows in self._boxes]
            weights = [_EASY_WEIGHT + own / (own + _HARD_ODDS) for own in odds]
        else:
            counts = zip(map(len, self._boxes), map(len, self._objects), strict=True)
            weights = [1 / np.sqrt(1 + np.arange(boxes) / (1 + objects)) for boxes, objects in counts]
        patch = Patch.centred(stage.side, stage.context)
        patches = self._sampler.draw(patch, BoxPool.of([rows["xyxy"] for rows in self._boxes], weights), stage)
        trunk = _core.Predictor(patch, [bundled_trunks()[stage.trunk]])
        features = trunk.extract(patches.pyramids, patches.fields, self._threads)
        return HeadTrainer(
            features, patches.targets, patches.is_held_out, len(self._classes), stage, self._params, self._rng
        )

    def _select(self, stage: StageParameters, best_scores: NDArray[np.float32], lowest: float, highest: float) -> float:
        """Return the stage's threshold within these limits, and keep only the boxes that may reach it, best first.

        It passes the stage's budget on the training images, so that a crowd or a larger image gets more boxes. It is
        higher where nearly all held-out objects would still pass.
        """
        scores = np.sort(np.hstack([[0], *(rows["box_score"] for rows in self._boxes)]))[::-1]
        threshold = float(scores[min(len(self._views) * stage.budget.among(self._crowd), len(scores) - 1)])
        if len(found := best_scores[self._is_held_out & (best_scores > 0)]) >= _FEWEST_TO_JUDGE:
            share, room = self._params.safety
            threshold = max(threshold, float(np.quantile(found, share)) / room)
        threshold = min(max(threshold, lowest), highest)
        for index, rows in enumerate(self._boxes):
            passing = max(stage.min_boxes.among(self._crowd), int(np.sum(rows["box_score"] >= threshold)))
            order = np.argsort(-rows["box_score"], kind="stable")[: math.ceil(_SURPLUS * passing)]
            self._boxes[index], self._priors[index] = rows[order], self._priors[index][order]
        return threshold

    def _predict(self, stage: Stage) -> None:
        """Move and rescore the boxes as this stage does."""
        predictor = _core.Predictor(stage.patch, stage.networks)

        def predict(index: int) -> None:
            kept = label_check.nms_by_box_score(self._boxes[index], stage.voting_iou, 1)
            rows, priors, pyramid = self._boxes[index][kept], self._priors[index][kept], self._views[index].pyramid
            rows["xyxy"], logits = predictor.predict(pyramid, np.ascontiguousarray(rows["xyxy"]), len(self._classes))
            best = logits.max(axis=1).astype(np.float64)
            rows["box_score"] = priors**stage.prior_power * np.exp(stage.logit_weight * best)
            self._boxes[index], self._priors[index] = rows, priors * np.exp(stage.carried_weight * best)

        map_on_threads(predict, range(len(self._views)), self._threads)

    def _best_scores(self) -> NDArray[np.float32]:
        """Return the best score among the boxes on each object, or 0 for an object that has none."""
        best = []
        for objects, rows in zip(self._objects, self._boxes, strict=True):
            best.append(np.zeros(len(objects), np.float32))
            for some in np.split(rows, range(_IOU_CHUNK, len(rows), _IOU_CHUNK)):
                scores = np.where(iou(objects, some["xyxy"]) > _HIT_IOU, some["box_score"], 0)
                best[-1] = np.maximum(best[-1], scores.max(axis=1, initial=0))
        return np.hstack(best)
