"""Finds objects that have no label, which would otherwise be learned as background."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.boxes import iou, nms
from haarvest._detection.postprocessing import Nms
from haarvest._detection.rotation import Rows
from haarvest._training.data.images import AnnotatedImage, Boxes
from haarvest._training.matching import Matches

# A proposer that fits fewer of the objects has false alarms that score like them, and those must stay negatives.
_LEAST_RECALL = 0.75


def suspected_unlabelled(views: Sequence[AnnotatedImage], proposals: Sequence[Rows]) -> dict[int, Boxes]:
    """Return the proposals that score like labelled objects but have no label, by the index of their view.

    The proposer judges this, since a head soon learns each unlabelled object by heart as background.
    """
    found = [rows[nms_by_box_score(rows, Nms().iou, Nms().of_smaller)] for rows in proposals]
    matches = Matches.between(found, [view.as_one_class() for view in views], 0)
    if matches.is_true_positive.sum() < _LEAST_RECALL * matches.objects:
        return {}
    suspects = matches.suspected_unlabelled()
    owners = matches.image_index[suspects]
    return {index: matches.xyxy[suspects[owners == index]] for index in np.unique(owners).tolist()}


def confirmed(
    view: AnnotatedImage, suspects: Boxes, predictor: _core.Predictor, classes: int
) -> list[tuple[Boxes, int]]:
    """Return those of the suspects that a head too takes for objects, each with the index of its class."""
    moved, logits = predictor.predict(view.pyramid, suspects, classes)
    is_apart = iou(moved, view.xyxy).max(axis=1, initial=0) < Nms().iou
    return [
        (box, int(own.argmax())) for box, own in zip(moved[is_apart], logits[is_apart], strict=True) if own.max() > 0
    ]


def nms_by_box_score(rows: Rows, most_iou: float, of_smaller: float) -> NDArray[np.intp]:
    """Return the indexes of the boxes that NMS keeps, for boxes that have no confidences yet."""
    return nms(rows["xyxy"], rows["box_score"], most_iou, of_smaller)
