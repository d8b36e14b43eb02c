"""What the user should hear about their data once training is over."""

from collections.abc import Mapping
from typing import Any

from haarvest.errors import warn

NOTHING_TO_TELL_APART = (
    "the pictures show no background to tell the objects from: "
    "leave more room around the boxes, or pass pictures without the object as negatives"
)
_POOR_AP, _HOPELESS_AP = 0.55, 0.2
_FEWEST_TO_JUDGE = 5
_NAMED = 5


def warn_of(records: Mapping[str, Mapping[str, Any]], is_best_effort: bool) -> None:
    """A poor result says something of the objects only if training did its best."""
    for name, record in records.items():
        estimate, look_alikes = record["estimate"], record["look_alikes"]
        # Missing labels lower the estimate too, but only so far.
        is_poor = estimate and estimate["ap"] < (_HOPELESS_AP if look_alikes else _POOR_AP)
        if is_poor and is_best_effort and estimate["objects"] >= _FEWEST_TO_JUDGE:
            warn(
                f"{name} varies too much for this kind of detector, or needs more pictures: its AP on held-out "
                f"pictures is {estimate['ap']:.2f}. Rigid objects seen from one side work best; "
                "try a class for each pose"
            )
        elif look_alikes:
            places = "".join(f"\n  {one['source']} at {one['xyxy']}" for one in look_alikes[:_NAMED])
            warn(
                f"{len(look_alikes)} places look like {name} but have no box, so they were not used as background. "
                f"Check their labels; info['training'] lists them all:{places}"
            )
