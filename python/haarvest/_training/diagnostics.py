"""Warns the user of what training finds out about their data."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haarvest.errors import UnlabelledWarning, warn

NOTHING_TO_TELL_APART = (
    "the pictures show no background to tell the objects from: "
    "leave more room around the boxes, or pass pictures without the object as negatives"
)
_POOR_AP, _HOPELESS_AP = 0.55, 0.2  # The second applies when labels seem to be missing.
_FEWEST_TO_JUDGE = 5
_SCAN_REACH = 1.3  # A scan finds objects that are up to this many times smaller than its `min_size`.
_MOST_TOO_SMALL = 0.1  # Most sets have a few slivers at the borders, which are not worth a warning.


def warn_of_result(name: str, history: Mapping[str, Any], is_best_effort: bool) -> None:
    """Warn of unlabelled objects, and of a poor estimate if training did its best."""
    estimate, suspects = history["estimate"], history["look_alikes"]
    # Missing labels lower the estimate too, but only so far.
    is_poor = estimate and estimate["ap"] < (_HOPELESS_AP if suspects else _POOR_AP)
    if is_poor and is_best_effort and estimate["objects"] >= _FEWEST_TO_JUDGE:
        warn(
            f"{name} varies too much for this kind of detector, or needs more pictures: its AP on held-out "
            f"pictures is {estimate['ap']:.2f}. Label more pictures, box all its objects alike, or try a higher effort"
        )
    if suspects:
        # A saved model does not hold them, so the warning lists them all.
        by_source: dict[str, list[str]] = {}
        for one in suspects:
            by_source.setdefault(one["source"], []).append(str(one["xyxy"]))
        places = "".join(f"\n  {source} at {', '.join(boxes)}" for source, boxes in by_source.items())
        warn(
            f"{len(suspects)} places look like {name} but have no box, so they were not used as background. "
            f"Check their labels:{places}",
            UnlabelledWarning,
        )


def may_lack_many_boxes(histories: Iterable[Mapping[str, Any]]) -> bool:
    """Tell whether no held-out result rules out that most objects have no box."""
    estimates = [one["estimate"]["ap"] for one in histories if one["estimate"]]
    return not estimates or np.mean(estimates).item() < _POOR_AP


def warn_of_partial_labels(count: int) -> None:
    warn(
        f"only some of the objects seem to have a box: at least {count} other places look like them, and the model "
        "may miss those. Box them all, or let training find them with partial=True (--partial in a command)",
        UnlabelledWarning,
    )


def warn_of_small_objects(name: str, sizes: NDArray[np.float32], min_size: float) -> None:
    """Warn if many of the boxes, given as widths and heights, are too small for the detector to find."""
    is_too_small = sizes.min(axis=1) * _SCAN_REACH < min_size
    if is_too_small.mean() > _MOST_TOO_SMALL:
        warn(
            f"{is_too_small.sum()} of the {len(sizes)} boxes of {name} are smaller than the {min_size:.0f} px that the "
            "detector looks for; set a lower min_size, or use pictures of a higher resolution"
        )
