"""The places where a model and the labels disagree, for the user to look at."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import haarvest as hv
from haarvest._detection.boxes import iou
from haarvest._image.reading import read_image
from haarvest._studio.label import Label
from haarvest._studio.previews import data_url
from haarvest._studio.store import Store
from haarvest.datasets import Example
from haarvest.errors import PictureError
from haarvest.evaluation import Mistake
from haarvest.evaluation._gallery import thumbnail

_MOST_OF_A_KIND = 24
_MOST_SCANNED = 200  # So many of the learned pictures are searched, the latest changed first.
_SAME_PLACE = 0.3
_UNLABELLED = "unlabelled"


def mistakes_to_mend(
    detector: hv.Detector, report: hv.Report | None, store: Store, learned: Mapping[str, Label]
) -> list[dict[str, Any]]:
    """List the worst mistakes on the report's pictures, and on those that the detector has learned.

    An object that it still sees where it was taught background is likely to lack its box.
    """
    dataset = store.dataset({name: learned[name] for name in store.latest_first(learned)[:_MOST_SCANNED]})
    if dataset.crops:  # A crop has no box to mend.
        return []
    own = hv.evaluate(detector, dataset, progress=False).mistakes
    candidates = [
        *((_UNLABELLED, one) for one in _look_alikes(detector, store, learned)),
        *((one.kind, one) for one in (report.mistakes if report else ())),
        *((_UNLABELLED if one.kind == "false alarm" else one.kind, one) for one in own),
    ]
    by_kind: dict[str, list[Mistake]] = {}
    for kind, mistake in candidates:
        listed = by_kind.setdefault(kind, [])
        if len(listed) < _MOST_OF_A_KIND and not any(_is_among(mistake, others) for others in by_kind.values()):
            listed.append(mistake)
    thumbnails = dict(_thumbnails([one for listed in by_kind.values() for one in listed]))
    return [
        {
            "kind": kind,
            "picture": store.folder.numbers[one.example.name],
            "thumbnail": thumbnails[one],
            **_described(one),
            "instead": one.instead and _described(one.instead),
        }
        for kind, listed in by_kind.items()
        for one in listed
        if one in thumbnails
    ]


def _look_alikes(detector: hv.Detector, store: Store, learned: Mapping[str, Label]) -> Iterator[Mistake]:
    """Training names each picture by the last two steps of its path, which may not tell which it is."""
    by_ending: dict[str, list[str]] = {}
    for name in learned:
        by_ending.setdefault("/".join(name.split("/")[-2:]), []).append(name)
    for class_name, history in detector.info["training"].items():
        for place in history["look_alikes"][:_MOST_OF_A_KIND]:
            if len(names := by_ending.get(place["source"], [])) == 1:
                for example in store.dataset({names[0]: learned[names[0]]}).examples:
                    yield Mistake(example, tuple(place["xyxy"]), class_name, 1.0, "false alarm")


def _is_among(mistake: Mistake, others: Sequence[Mistake]) -> bool:
    near = [one.xyxy for one in others if one.example.name == mistake.example.name]
    return bool(near and iou([mistake.xyxy], near).max() > _SAME_PLACE)


def _thumbnails(mistakes: Sequence[Mistake]) -> Iterator[tuple[Mistake, str]]:
    def example_of(mistake: Mistake) -> Example:
        return mistake.example

    for example, own in groupby(sorted(mistakes, key=lambda one: one.example.name), example_of):
        try:
            decoded = read_image(example.image)
        except PictureError:  # The file has gone since it was scanned.
            continue
        for one in own:
            yield one, data_url(thumbnail(decoded, one), "jpeg")


def _described(mistake: Mistake) -> dict[str, Any]:
    return {"xyxy": mistake.xyxy, "name": mistake.class_name}
