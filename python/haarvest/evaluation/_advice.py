"""What to do next about a detector's mistakes, in plain words."""

import math
from collections import Counter
from collections.abc import Iterator

from haarvest._util.words import counted
from haarvest.datasets._splits import is_plain_split_name, split_named
from haarvest.evaluation._figures import Measurement
from haarvest.evaluation._summary import confusions

_GOOD = 0.95  # A detector with this much precision and recall is ready to try.
_FEWEST_TO_TRUST = 30  # With no miss in this many objects, recall is over 0.9 with 95% confidence.
_WORTHWHILE_F1 = 0.05  # A threshold that gains less than this may only fit this data.
_WEAK_F1 = 0.15  # A class is named if its F1 is this far below that of all.
_MAIN_SHARE = 0.25  # A kind of mistake gets advice if it has this share of them all.


def advice(report: Measurement) -> Iterator[str]:
    split = report.split or (split_named(report.data_name) if is_plain_split_name(report.data_name) else None)
    weakest = list(_weakest_class(report))
    is_good = report.precision >= _GOOD and report.recall >= _GOOD and not weakest
    if split == "train":
        yield "These are the training pictures, so expect less on others. Keep some apart in a test folder."
    elif is_good:
        yield "It is ready to try on new pictures" + ("." if split else ", unless it was trained on these.")
    if not report.objects:
        yield "No object is labelled here, so only false alarms were measured. Add pictures with objects."
    if not is_good:
        yield from _threshold(report)
        yield from weakest
        kinds = Counter(one.kind for one in report.mistakes)
        for kind, count in kinds.most_common():
            if count >= _MAIN_SHARE * kinds.total():
                yield _REMEDIES[kind](report)
    if 0 < report.objects < _FEWEST_TO_TRUST:
        yield f"With {counted(report.objects, 'object')} this is a rough guide. Test on {_FEWEST_TO_TRUST} or more."


def _weakest_class(report: Measurement) -> Iterator[str]:
    """A rare class can fail without showing in the figures of all."""
    if weak := {name: one for name, one in report.per_class.items() if one.f1 < report.f1 - _WEAK_F1}:
        name, one = min(weak.items(), key=lambda item: item[1].f1)
        alarms = counted(one.false_alarms, "false alarm")
        yield f"Start with {name}, its weakest class: it finds {one.hits} of {one.objects}, with {alarms}."


def _threshold(report: Measurement) -> Iterator[str]:
    if not report.best_f1 - report.f1 >= _WORTHWHILE_F1:
        return
    # The counts are those of the rounded threshold, since that is what the user will type.
    curve, threshold = report.curve, math.floor(100 * report.best_threshold) / 100
    point = curve.at(threshold)
    if curve.f1[point] - report.f1 >= _WORTHWHILE_F1:
        alarms = counted(int(curve.false_alarms[point]), "false alarm")
        yield f"Try a threshold of {threshold:g}: here it finds {curve.hits[point]}, with {alarms}."


def _misses(report: Measurement) -> str:
    sides = [min(x2 - x1, y2 - y1) for x1, y1, x2, y2 in (one.xyxy for one in report.mistakes if one.kind == "miss")]
    if not report.crops and 2 * sum(side < report.min_size for side in sides) > len(sides):
        return (
            f"Most missed objects are under the {report.min_size:.0f} px that it looks for. Set a lower minimum size."
        )
    return "Label more objects like the missed ones, and train again."


def _false_alarms(report: Measurement) -> str:
    if report.crops:
        return "Add more backgrounds like the false alarms, and train again."
    return "Look at the false alarms. Box any that are real objects, and train again with more pictures like the rest."


def _wrong_classes(report: Measurement) -> str:
    labelled, found, _ = confusions(report)[0]
    return f"It takes {labelled} for {found} most often. Check the labels of both, add more of them, and train again."


def _misplaced(_: Measurement) -> str:
    return "Some boxes are on an object but fit it badly. Box every object equally tightly, and train again."


_REMEDIES = {"miss": _misses, "false alarm": _false_alarms, "wrong class": _wrong_classes, "misplaced": _misplaced}
