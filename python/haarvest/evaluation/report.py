"""The result of an evaluation."""

import html
import json
import math
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from haarvest._detection.detector import Detector
from haarvest._util.words import counted
from haarvest.datasets import Example
from haarvest.errors import SettingError
from haarvest.files import FilePath, write_atomically
from haarvest.markup import without_folders
from haarvest.metrics import Curve

FALSE_ALARM_BUDGETS = (0, 10, 50)


@dataclass(frozen=True, eq=False, kw_only=True)
class Figures:
    """One class's results, or those of all classes. A figure that the data cannot give is NaN."""

    ap: float
    """All-points average precision at the report's IoU. Over all classes, it is their mean, as are COCO's."""
    coco_ap50: float = math.nan
    coco_ap: float = math.nan
    """COCO's 101-point average precision over IoU 0.5 to 0.95."""
    threshold: float
    """The working point, at which precision, recall, F1, hits and false alarms are counted."""
    curve: Curve = field(repr=False)

    @property
    def objects(self) -> int:
        return self.curve.objects

    @property
    def hits(self) -> int:
        return int(self.curve.hits[self.curve.at(self.threshold)])

    @property
    def false_alarms(self) -> int:
        return int(self.curve.false_alarms[self.curve.at(self.threshold)])

    @property
    def precision(self) -> float:
        return self.hits / (self.hits + self.false_alarms or math.nan)

    @property
    def recall(self) -> float:
        return self.hits / (self.objects or math.nan)

    @property
    def f1(self) -> float:
        return float(self.curve.f1[self.curve.at(self.threshold)]) if self.objects else math.nan

    @property
    def best_f1(self) -> float:
        return float(self.curve.f1.max()) if self.objects else math.nan

    @property
    def best_threshold(self) -> float:
        """The threshold that gives the best F1 on this data."""
        return float(self.curve.threshold[self.curve.f1.argmax()]) if self.best_f1 > 0 else math.nan

    def recall_at(self, false_alarms: float) -> float:
        """The best recall with at most this many false alarms in the whole set."""
        if false_alarms < 0:
            raise SettingError(f"false_alarms must be at least 0, not {false_alarms}")
        return self.curve.recall_at(false_alarms)

    def to_dict(self) -> dict[str, Any]:
        """The figures, ready for JSON: NaN becomes None."""
        counted = ("objects", "hits", "false_alarms", "precision", "recall", "f1", "best_f1", "best_threshold")
        names = [*(item.name for item in fields(self) if item.type in (int, float)), *counted]
        values = {name: getattr(self, name) for name in names}
        values |= {f"recall_at_{count}_false_alarms": self.recall_at(count) for count in FALSE_ALARM_BUDGETS}
        return {name: None if math.isnan(value) else value for name, value in values.items()}


class Mistake(NamedTuple):
    """A missed object or a false alarm."""

    example: Example
    xyxy: tuple[float, ...]
    class_name: str
    confidence: float
    """For a miss, that of the detection on it that fell below the threshold, or else 0."""


class Trial(NamedTuple):
    """A model that a sweep trained with one value of a setting."""

    value: Any
    report: "Report"
    training_seconds: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Figures):
    """How a detector did. Print it, show it in a notebook, or save it as a page."""

    per_class: dict[str, Figures]
    pictures: int
    unread: int
    """Pictures that could not be read, and so are not counted."""
    megapixels: float
    seconds: float
    """The time in the detector's calls, decoding included."""
    iou: float = math.nan
    accuracy: float = math.nan
    roc_auc: float = math.nan
    crops: bool = False
    """Whether crops were classified, which gives `accuracy` and `roc_auc`."""
    worst_misses: tuple[Mistake, ...]
    worst_false_alarms: tuple[Mistake, ...]
    problems: tuple[str, ...]
    detector: Detector
    data_name: str
    part: str | None
    """The part of the data that was scored, if it has a split."""
    sweeps: dict[str, list[Trial]] = field(default_factory=dict)

    @property
    def ms_per_picture(self) -> float:
        return 1000 * self.seconds / self.pictures

    def to_dict(self) -> dict[str, Any]:
        per_class = {name: figures.to_dict() for name, figures in self.per_class.items()}
        sweeps = {
            name: [{"value": t.value, "training_seconds": t.training_seconds, **t.report.to_dict()} for t in trials]
            for name, trials in self.sweeps.items()
        }
        problems = [without_folders(problem) for problem in self.problems]
        return {**super().to_dict(), "per_class": per_class, "problems": problems, "sweeps": sweeps}

    def to_html(self) -> str:
        """The whole report as one page that needs no other file."""
        from haarvest.evaluation.page import page

        return page(self)

    def save(self, path: FilePath) -> None:
        """Write the page of `to_html`, or the figures of `to_dict` if the name ends in .json."""
        is_json = str(path).lower().endswith(".json")
        write_atomically(path, (json.dumps(self.to_dict(), indent=2) if is_json else self.to_html()).encode())

    def table(self) -> list[list[str]]:
        """The main figures as text: a header, a row for each class, and one for all of several."""
        columns = {"objects": "objects", "AP": "ap"}
        columns |= {} if self.crops else {"COCO AP50": "coco_ap50", "COCO AP": "coco_ap"}
        columns |= {"precision": "precision", "recall": "recall", "F1": "f1", "false alarms": "false_alarms"}
        rows = [*self.per_class.items(), *([("all", self)] if len(self.per_class) > 1 else [])]
        return [["class", *columns]] + [
            [name, *(shown(getattr(row, c)) for c in columns.values())] for name, row in rows
        ]

    def sweep_table(self, setting: str) -> list[list[str]]:
        """A header, and a row for each value of a setting that was swept."""
        return [[setting, "AP", "F1", "training, s", "ms a crop" if self.crops else "ms a picture"]] + [
            [str(value), shown(report.ap), shown(report.f1), f"{seconds:.1f}", f"{report.ms_per_picture:.2f}"]
            for value, report, seconds in self.sweeps[setting]
        ]

    def __repr__(self) -> str:
        lines = [_aligned(self.table())]
        count = counted(self.pictures, "crop" if self.crops else "picture")
        count += f" of the {self.part} part" if self.part else " (all of the data)"
        if self.crops:
            lines.append(f"\n{count}: accuracy {shown(self.accuracy)}, ROC area {shown(self.roc_auc)}")
        else:
            recalls = ", ".join(f"{shown(self.recall_at(count))} at {count}" for count in FALSE_ALARM_BUDGETS)
            lines.append(f"\n{count}, AP at IoU {self.iou:g}; recall is {recalls} false alarms")
        best = f"; the best F1 is {shown(self.best_f1)}, at {self.best_threshold:.3g}" if self.best_f1 > 0 else ""
        lines.append(f"counted at threshold {self.threshold:.3g}{best}")
        lines.append(f"{self.ms_per_picture:.2f} ms a {'crop' if self.crops else 'picture'}, decoding included")
        return "\n".join(lines + [f"\n{_aligned(self.sweep_table(setting))}" for setting in self.sweeps])

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and the notebook's apart.
        page, style = html.escape(self.to_html()), "width:100%;height:900px;border:0"
        return f'<iframe sandbox title="haarvest report" style="{style}" srcdoc="{page}"></iframe>'


def _aligned(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table)


def shown(value: float) -> str:
    return str(value) if isinstance(value, int) else "-" if math.isnan(value) else f"{value:.3f}"
