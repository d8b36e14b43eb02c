"""Reads what a model file records of its training. Detection needs none of it, so loading has not checked it."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class History(NamedTuple):
    error: list[float]
    fitness: list[float]
    estimate: list[str]
    """These are the AP, images and objects of the held-out estimate, if there is one."""
    suspected_unlabelled: list[str]
    adopted: int | None
    """If only some objects were boxed, training has added so many boxes."""
    is_cut_out: bool


def read_history(header: Mapping[str, Any]) -> dict[str, History]:
    """Return each class's record, without any part that is not as training writes it."""
    records = header.get("training")
    return {
        name: History(
            _numbers(one.get("error")),
            _numbers(one.get("fitness")),
            _estimate(one),
            _suspected_unlabelled(one),
            adopted if isinstance(adopted := one.get("adopted"), int) else None,
            one.get("cut_out") is True,
        )
        for name, one in (records.items() if isinstance(records, dict) else ())
        if isinstance(one, dict)
    }


def _numbers(values: Any) -> list[float]:
    is_sound = isinstance(values, list) and all(isinstance(v, int | float) and abs(v) < 1e30 for v in values)
    return values if is_sound else []


def _estimate(record: dict[str, Any]) -> list[str]:
    match record.get("estimate"):
        case {"ap": int() | float() as ap, "pictures": int(images), "objects": int(objects)} if 0 <= ap <= 1:
            return [f"{ap:.3f}", str(images), str(objects)]
    return []


def _suspected_unlabelled(record: dict[str, Any]) -> list[str]:
    places = record.get("look_alikes")
    listed = places if isinstance(places, list) else []
    return [f"{place.get('source')} at {place.get('xyxy')}" for place in listed if isinstance(place, dict)]
