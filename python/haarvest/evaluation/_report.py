"""The result of an evaluation."""

import html
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from haarvest._report.markup import format_figure, without_folders
from haarvest._util.files import FilePath, signed, write_atomically
from haarvest._util.words import counted
from haarvest.evaluation._advice import advice
from haarvest.evaluation._figures import FALSE_ALARM_BUDGETS, Measurement
from haarvest.evaluation._mistakes import Mistake, file_name
from haarvest.evaluation._summary import confusion_in_words, counts_in_words

_MISTAKES_IN_JSON = 100


class Trial(NamedTuple):
    """A model that a sweep trained with one value of a setting.

    Attributes:
        value: The value of the setting.
        report: The model's evaluation. The model itself is `report.detector`.
        training_seconds: How long its training took.
    """

    value: Any
    report: Report
    training_seconds: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Measurement):
    """How a detector did on labelled data. Print it, show it in a notebook, or save it as a page.

    It has every attribute of `Figures`, taken over all classes, and also these.

    Attributes:
        per_class: The `Figures` of each class, by name.
        pictures: The number of images that were scored.
        unread: The number of images that could not be read, and so are not counted.
        megapixels: The total size of the images that were scored.
        seconds: The time spent in the detector's calls, decoding included.
        iou: The overlap at which a detection matches a box. It is NaN for crops.
        accuracy: For crops, the share that were classified rightly.
        roc_auc: For crops, the area under the ROC curve.
        crops: Whether whole crops were classified, and not images scanned.
        min_size: The shorter side of the smallest objects that were looked for, in pixels.
        mistakes: Every `Mistake` at the threshold, the worst first. A miss with a false alarm on it is one mistake.
        confusion: How often each labelled class (rows) was found as each class (columns), in the order of `per_class`.
            One more column has the objects that no box matched, and one more row the boxes that matched no object.
        problems: What was wrong with the data. A saved report names the files without their folders.
        detector: The detector that was measured.
        data_name: What the page calls the data.
        split: The split that was scored, or None if the data has no splits.
        sweeps: The `Trial`s of each setting that `sweep` varied.

    Example:
        >>> report = hv.evaluate("signs.hv", "signs")
        >>> print(report.verdict, report.ap, report.per_class["stop"].recall)
        >>> report.save("report.html")
    """

    sweeps: dict[str, list[Trial]] = field(default_factory=dict)

    @property
    def advice(self) -> tuple[str, ...]:
        """What to do next, in plain words, the most useful first."""
        return tuple(advice(self))

    def to_dict(self) -> dict[str, Any]:
        """Return the verdict, the advice, the figures, the confusion and the 100 worst mistakes, ready for JSON."""
        per_class = {name: figures.to_dict() for name, figures in self.per_class.items()}
        sweeps = {
            name: [{"value": t.value, "training_seconds": t.training_seconds, **t.report.to_dict()} for t in trials]
            for name, trials in self.sweeps.items()
        }
        problems = [without_folders(problem) for problem in self.problems]
        return {
            "verdict": self.verdict,
            "advice": list(self.advice),
            **super().to_dict(),
            "per_class": per_class,
            "confusion": {"classes": [*per_class, None], "matrix": self.confusion.tolist()},
            "mistakes": [_described(one) for one in self.mistakes[:_MISTAKES_IN_JSON]],
            "problems": problems,
            "sweeps": sweeps,
        }

    def to_html(self) -> str:
        """Return the whole report as one page that needs no other file. It holds small copies of some images."""
        from haarvest.evaluation._page import Sweep, page

        sweeps = [
            Sweep(setting, self.sweep_table(setting), [trial.report for trial in trials])
            for setting, trials in self.sweeps.items()
        ]
        return page(self, sweeps)

    def save(self, path: FilePath) -> None:
        """Write the report to a file, replacing any that is there.

        Args:
            path: A name that ends in .json gets the figures of `to_dict`. Any other gets the page of `to_html`.

        Raises:
            OutputError: The file cannot be written.
        """
        if str(path).lower().endswith(".json"):
            write_atomically(path, json.dumps(self.to_dict(), indent=2).encode())
        else:
            write_atomically(path, signed(self.to_html().encode(), "report"))

    def sweep_table(self, setting: str) -> list[list[str]]:
        """Return a header, and a row of text for each value of a setting that was swept."""
        return [[setting, "AP", "F1", "training, s", "ms a crop" if self.crops else "ms a picture"]] + [
            [
                str(value),
                format_figure(report.ap),
                format_figure(report.f1),
                f"{seconds:.1f}",
                f"{report.ms_per_picture:.2f}",
            ]
            for value, report, seconds in self.sweeps[setting]
        ]

    def __repr__(self) -> str:
        lines = [self.verdict, *self.advice, "", _aligned(self.table()), ""]
        lines += [confusion_in_words(self)] if len(self.per_class) > 1 else []
        lines += [] if self.crops else [counts_in_words(self), ""]
        count = counted(self.pictures, "crop" if self.crops else "picture")
        count += f" of the {self.split} part" if self.split else " (all of the data)"
        if self.crops:
            lines.append(f"{count}: accuracy {format_figure(self.accuracy)}, ROC area {format_figure(self.roc_auc)}")
        else:
            recalls = ", ".join(f"{format_figure(self.recall_at(count))} at {count}" for count in FALSE_ALARM_BUDGETS)
            lines.append(f"{count}, AP at IoU {self.iou:g}; recall is {recalls} false alarms")
        best = (
            f"; the best F1 is {format_figure(self.best_f1)}, at {self.best_threshold:.3g}" if self.best_f1 > 0 else ""
        )
        lines.append(f"counted at threshold {self.threshold:.3g}{best}")
        lines.append(f"{self.ms_per_picture:.2f} ms a {'crop' if self.crops else 'picture'}, decoding included")
        return "\n".join(lines + [f"\n{_aligned(self.sweep_table(setting))}" for setting in self.sweeps])

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        page, style = html.escape(self.to_html()), "width:100%;height:900px;border:0"
        return f'<iframe sandbox title="haarvest report" style="{style}" srcdoc="{page}"></iframe>'


def _described(mistake: Mistake) -> dict[str, Any]:
    return {
        "kind": mistake.kind,
        "source": file_name(mistake.example),
        "xyxy": [round(edge, 1) for edge in mistake.xyxy],
        "class_name": mistake.class_name,
        "confidence": mistake.confidence,
        "instead": mistake.instead and _described(mistake.instead),
    }


def _aligned(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=False)]) for row in table
    )
