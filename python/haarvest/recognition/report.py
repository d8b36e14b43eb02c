"""How well a recogniser does on labelled pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from haarvest.errors import DataError
from haarvest.files import FilePath, write_atomically
from haarvest.markup import format_figure as shown
from haarvest.metrics import Curve
from haarvest.recognition.gallery import Floats, Indexes, Patches
from haarvest.recognition.model import Model
from haarvest.recognition.people import Name
from haarvest.recognition.space import ladder

_FIGURES = ("probes", "strangers", "rank1", "equal_error_rate", "threshold", "known_named", "strangers_named")


@dataclass(frozen=True, eq=False, repr=False)
class RecognitionReport:
    """Figures that cannot be known from the data are NaN."""

    probes: int
    """Pictures of people in the gallery."""
    strangers: int
    """Pictures of other people."""
    cmc: Floats
    """The share of probes whose person is the nearest, among the two nearest, and so on."""
    threshold: float
    known_named: float
    """The share of probes that get the right name at the threshold."""
    strangers_named: float
    roc: Curve
    """Over every claim that a picture shows one of the gallery's people."""
    confusions: tuple[tuple[int, Name, Name], ...]
    """Each probe whose nearest name is wrong: its place among the probes, its own name, and that name."""
    model: Model
    patches: Patches
    truth: Indexes

    @property
    def rank1(self) -> float:
        return float(self.cmc[0])

    @property
    def false_accepts(self) -> Floats:
        """The share of false claims that pass, at each point of `roc`."""
        return np.asarray(self.roc.false_alarms / (self.roc.false_alarms[-1] or math.nan))

    @property
    def equal_error_rate(self) -> float:
        """Where as many false claims pass as true ones fail."""
        return float(np.interp(0, self.false_accepts - (1 - self.roc.recall), self.false_accepts))

    def by_components(self) -> dict[int, float]:
        """The rank-1 rate with only so many components."""
        space, rates = self.model.learned().space, {}
        gallery = space.described(self.model.gallery, space.settings)
        for size in ladder(space.size):
            smaller = space.first(size)
            nearest = smaller.patch_scores(self.patches, smaller.templates(gallery)).argmax(axis=1)
            rates[size] = float(np.mean(nearest == self.truth))
        return rates

    def to_dict(self) -> dict[str, Any]:
        return {name: None if math.isnan(value := getattr(self, name)) else value for name in _FIGURES}

    def to_html(self) -> str:
        """The whole report as one page that needs no other file."""
        from haarvest.recognition.page import page

        return page(self)

    def save(self, path: FilePath) -> None:
        write_atomically(path, self.to_html().encode())

    def __repr__(self) -> str:
        return (
            f"{self.probes} probes: rank-1 {shown(self.rank1)}, equal error rate {shown(self.equal_error_rate)}\n"
            f"at threshold {self.threshold:.3g}: {shown(self.known_named)} of them named rightly"
            + (f", and {shown(self.strangers_named)} of {self.strangers} strangers named" if self.strangers else "")
        )


def measure(model: Model, patches: Patches, names: Sequence[Name], threshold: float) -> RecognitionReport:
    numbers = {name: number for number, name in enumerate(model.names)}
    truth = np.array([numbers.get(name, -1) for name in names])
    known, is_own = truth >= 0, truth[:, None] == np.arange(len(numbers))
    if not known.any():
        raise DataError(f"none of the names, such as {names[0]!r}, is in the gallery, which has {model.names[0]!r}")
    scores, confidences = model.confidences(patches)
    nearest = scores.argmax(axis=1)
    named = confidences[np.arange(len(truth)), nearest] >= threshold
    ranks = (np.argsort(-scores[known], axis=1, kind="stable") == truth[known, None]).argmax(axis=1)
    pairs = enumerate(zip(truth[known].tolist(), nearest[known].tolist(), strict=True))
    return RecognitionReport(
        probes=len(ranks),
        strangers=len(truth) - len(ranks),
        cmc=np.bincount(ranks, minlength=len(numbers)).cumsum() / len(ranks),
        threshold=threshold,
        known_named=float(np.mean((named & (nearest == truth))[known])),
        strangers_named=math.nan if known.all() else float(np.mean(named[~known])),
        roc=Curve.of(confidences.ravel(), is_own.ravel(), len(ranks)),
        confusions=tuple(
            (place, model.names[own], model.names[other]) for place, (own, other) in pairs if own != other
        ),
        model=model,
        patches=patches[known],
        truth=truth[known],
    )
