"""How well a recogniser does on labelled pictures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from haarvest._detection.metrics import Curve
from haarvest._report.markup import format_figure
from haarvest.errors import DataError
from haarvest.recognition._embedding import component_counts
from haarvest.recognition._gallery import Floats, Indexes, Patches
from haarvest.recognition._inputs import Name
from haarvest.recognition._model import Model

_FIGURES = ("probes", "strangers", "rank1", "equal_error_rate", "threshold", "known_named", "strangers_named")


@dataclass(frozen=True, eq=False, repr=False)
class Metrics:
    """The figures of a `RecognitionReport`, whose docstring describes them."""

    probes: int
    strangers: int
    cmc: Floats
    threshold: float
    known_named: float
    strangers_named: float
    roc: Curve
    confusions: tuple[tuple[int, Name, Name], ...]
    model: Model
    patches: Patches
    truth: Indexes

    @property
    def rank1(self) -> float:
        """The share of probes whose nearest name is right."""
        return float(self.cmc[0])

    @property
    def false_accepts(self) -> Floats:
        """The share of false claims that pass, at each point of `roc`."""
        return np.asarray(self.roc.false_alarms / (self.roc.false_alarms[-1] or math.nan))

    @property
    def equal_error_rate(self) -> float:
        """The rate at which as many false claims pass as true ones fail."""
        return float(np.interp(0, self.false_accepts - (1 - self.roc.recall), self.false_accepts))

    def by_components(self) -> dict[int, float]:
        """Return the rank-1 rate for each of several numbers of leading components."""
        embedding, rates = self.model.learned().embedding, {}
        gallery = embedding.extract_gallery(self.model.gallery, embedding.settings)
        for size in component_counts(embedding.size):
            smaller = embedding.first(size)
            nearest = smaller.patch_scores(self.patches, smaller.templates(gallery)).argmax(axis=1)
            rates[size] = float(np.mean(nearest == self.truth))
        return rates

    def to_dict(self) -> dict[str, Any]:
        """Return the single figures, ready for JSON. One that cannot be known is None."""
        return {name: None if math.isnan(value := getattr(self, name)) else value for name in _FIGURES}

    def __repr__(self) -> str:
        return (
            f"{self.probes} probes: rank-1 {format_figure(self.rank1)}, "
            f"equal error rate {format_figure(self.equal_error_rate)}\n"
            f"at threshold {self.threshold:.3g}: {format_figure(self.known_named)} of them named rightly"
            + (
                f", and {format_figure(self.strangers_named)} of {self.strangers} strangers named"
                if self.strangers
                else ""
            )
        )

    @classmethod
    def measure(cls, model: Model, patches: Patches, names: Sequence[Name], threshold: float) -> Self:
        """Score patches whose people's names are known."""
        numbers = {name: number for number, name in enumerate(model.names)}
        truth = np.array([numbers.get(name, -1) for name in names])
        known, is_own = truth >= 0, truth[:, None] == np.arange(len(numbers))
        if not known.any():
            raise DataError(
                f"none of the names, such as {names[0]!r}, is among the gallery's, such as {model.names[0]!r}"
            )
        scores, confidences = model.confidences(patches)
        nearest = scores.argmax(axis=1)
        named = confidences[np.arange(len(truth)), nearest] >= threshold
        ranks = (np.argsort(-scores[known], axis=1, kind="stable") == truth[known, None]).argmax(axis=1)
        pairs = enumerate(zip(truth[known].tolist(), nearest[known].tolist(), strict=True))
        return cls(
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
