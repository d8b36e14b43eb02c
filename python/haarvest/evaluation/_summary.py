"""Sentences that the printed report and the page share."""

import numpy as np

from haarvest._util.words import counted
from haarvest.evaluation._figures import Measurement


def confusions(report: Measurement) -> list[tuple[str, str, int]]:
    """List each labelled class that was found as another, with how often, the commonest first."""
    names, matrix = list(report.per_class), report.confusion[:-1, :-1]
    pairs = [(names[a], names[b], int(matrix[a, b])) for a, b in np.argwhere(matrix) if a != b]
    return sorted(pairs, key=lambda pair: -pair[2])


def confusion_in_words(report: Measurement, most: int = 3) -> str:
    pairs = confusions(report)
    if not pairs:
        return "No class is taken for another."
    listed = [
        f"{labelled} for {found} {'once' if count == 1 else f'{count} times'}"
        for labelled, found, count in pairs[:most]
    ]
    rest = f", and confuses {counted(len(pairs) - most, 'more pair')}" if len(pairs) > most else ""
    return f"It takes {', '.join(listed)}{rest}."


def counts_in_words(report: Measurement) -> str:
    labelled, found = report.counts.T
    exact = f"The count is exact in {np.sum(labelled == found)} of {counted(len(labelled), 'picture')}"
    if not report.count_error:
        return f"{exact}."
    return (
        f"{exact}, and off by {_short(report.count_error)} on average; a picture has {_short(labelled.mean())} objects."
    )


def _short(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}"
