"""The result of an evaluation."""

import html
import json
import math
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from haarvest._detection.detector import Detector
from haarvest._detection.metrics import Curve
from haarvest._report.markup import format_figure, without_folders
from haarvest._util.files import FilePath, write_atomically
from haarvest._util.words import counted
from haarvest.datasets import Example
from haarvest.errors import SettingError

FALSE_ALARM_BUDGETS = (0, 10, 50)


@dataclass(frozen=True, eq=False, kw_only=True)
class Figures:
    """The results of one class, or of all classes together. A figure that the data cannot give is NaN.

    Attributes:
        ap: All-points average precision at the report's IoU. Over all classes it is their mean, as COCO's are.
        coco_ap50: COCO's 101-point average precision at IoU 0.5.
        coco_ap: COCO's 101-point average precision, averaged over IoU 0.5 to 0.95.
        threshold: The confidence at which precision, recall, F1, hits and false alarms are counted.
        curve: The counts at every confidence, for plots of your own.
    """

    ap: float
    coco_ap50: float = math.nan
    coco_ap: float = math.nan
    threshold: float
    curve: Curve = field(repr=False)

    @property
    def objects(self) -> int:
        """The number of labelled objects, without those that are ignored."""
        return self.curve.objects

    @property
    def hits(self) -> int:
        """The number of true positives at the threshold."""
        return int(self.curve.hits[self.curve.at(self.threshold)])

    @property
    def false_alarms(self) -> int:
        """The number of false positives at the threshold."""
        return int(self.curve.false_alarms[self.curve.at(self.threshold)])

    @property
    def precision(self) -> float:
        """The share of the detections at the threshold that are true positives."""
        return self.hits / (self.hits + self.false_alarms or math.nan)

    @property
    def recall(self) -> float:
        """The share of the objects that are found at the threshold."""
        return self.hits / (self.objects or math.nan)

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall at the threshold."""
        return float(self.curve.f1[self.curve.at(self.threshold)]) if self.objects else math.nan

    @property
    def best_f1(self) -> float:
        """The best F1 that any threshold gives on this data."""
        return float(self.curve.f1.max()) if self.objects else math.nan

    @property
    def best_threshold(self) -> float:
        """The threshold that gives the best F1 on this data."""
        return float(self.curve.threshold[self.curve.f1.argmax()]) if self.best_f1 > 0 else math.nan

    def recall_at(self, false_alarms: float) -> float:
        """Return the best recall that any threshold gives within a budget of false alarms.

        Args:
            false_alarms: The most false alarms to allow in the whole set.

        Returns:
            A recall from 0 to 1, or NaN if there are no objects.

        Raises:
            SettingError: The budget is negative.
        """
        if false_alarms < 0:
            raise SettingError(f"false_alarms must be at least 0, not {false_alarms}")
        return self.curve.recall_at(false_alarms)

    def to_dict(self) -> dict[str, Any]:
        """Return the figures by name, ready for JSON. NaN becomes None."""
        derived = ("objects", "hits", "false_alarms", "precision", "recall", "f1", "best_f1", "best_threshold")
        names = [*(item.name for item in fields(self) if item.type in (int, float)), *derived]
        values = {name: getattr(self, name) for name in names}
        values |= {f"recall_at_{count}_false_alarms": self.recall_at(count) for count in FALSE_ALARM_BUDGETS}
        return {name: None if math.isnan(value) else value for name, value in values.items()}


class Mistake(NamedTuple):
    """A missed object or a false alarm.

    Attributes:
        example: The labelled image that it is in.
        xyxy: Its box, in the pixels of the upright image.
        class_name: The class that was missed or wrongly detected.
        confidence: The detection's confidence. For a miss it is that of a detection below the threshold, or else 0.
    """

    example: Example
    xyxy: tuple[float, ...]
    class_name: str
    confidence: float


class Trial(NamedTuple):
    """A model that a sweep trained with one value of a setting.

    Attributes:
        value: The value of the setting.
        report: The model's evaluation. The model itself is `report.detector`.
        training_seconds: How long its training took.
    """

    value: Any
    report: "Report"
    training_seconds: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Figures):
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
        worst_misses: Up to 16 missed objects, the least confident first.
        worst_false_alarms: Up to 16 false alarms, the most confident first.
        problems: What was wrong with the data. A saved report names the files without their folders.
        detector: The detector that was measured.
        data_name: What the page calls the data.
        split: The split that was scored, or None if the data has no splits.
        sweeps: The `Trial`s of each setting that `sweep` varied.

    Example:
        >>> report = hv.evaluate("signs.hv", "signs")
        >>> print(report.ap, report.per_class["stop"].recall)
        >>> report.save("report.html")
    """

    per_class: dict[str, Figures]
    pictures: int
    unread: int
    megapixels: float
    seconds: float
    iou: float = math.nan
    accuracy: float = math.nan
    roc_auc: float = math.nan
    crops: bool = False
    worst_misses: tuple[Mistake, ...]
    worst_false_alarms: tuple[Mistake, ...]
    problems: tuple[str, ...]
    detector: Detector
    data_name: str
    split: str | None
    sweeps: dict[str, list[Trial]] = field(default_factory=dict)

    @property
    def ms_per_picture(self) -> float:
        """The mean time of a call in milliseconds, decoding included."""
        return 1000 * self.seconds / self.pictures

    def to_dict(self) -> dict[str, Any]:
        """Return the figures with `per_class`, `problems` and `sweeps`, ready for JSON."""
        per_class = {name: figures.to_dict() for name, figures in self.per_class.items()}
        sweeps = {
            name: [{"value": t.value, "training_seconds": t.training_seconds, **t.report.to_dict()} for t in trials]
            for name, trials in self.sweeps.items()
        }
        problems = [without_folders(problem) for problem in self.problems]
        return {**super().to_dict(), "per_class": per_class, "problems": problems, "sweeps": sweeps}

    def to_html(self) -> str:
        """Return the whole report as one page that needs no other file. It holds thumbnails of the mistakes."""
        from haarvest.evaluation._page import page

        return page(self)

    def save(self, path: FilePath) -> None:
        """Write the report to a file, replacing any that is there.

        Args:
            path: A name that ends in .json gets the figures of `to_dict`. Any other gets the page of `to_html`.

        Raises:
            OutputError: The file cannot be written.
        """
        is_json = str(path).lower().endswith(".json")
        write_atomically(path, (json.dumps(self.to_dict(), indent=2) if is_json else self.to_html()).encode())

    def table(self) -> list[list[str]]:
        """Return the main figures as text: a header, a row for each class and, if there are several, one for all."""
        columns = {"objects": "objects", "AP": "ap"}
        columns |= {} if self.crops else {"COCO AP50": "coco_ap50", "COCO AP": "coco_ap"}
        columns |= {"precision": "precision", "recall": "recall", "F1": "f1", "false alarms": "false_alarms"}
        rows = [*self.per_class.items(), *([("all", self)] if len(self.per_class) > 1 else [])]
        return [["class", *columns]] + [
            [name, *(format_figure(getattr(row, c)) for c in columns.values())] for name, row in rows
        ]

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
        lines = [_aligned(self.table())]
        count = counted(self.pictures, "crop" if self.crops else "picture")
        count += f" of the {self.split} part" if self.split else " (all of the data)"
        if self.crops:
            lines.append(f"\n{count}: accuracy {format_figure(self.accuracy)}, ROC area {format_figure(self.roc_auc)}")
        else:
            recalls = ", ".join(f"{format_figure(self.recall_at(count))} at {count}" for count in FALSE_ALARM_BUDGETS)
            lines.append(f"\n{count}, AP at IoU {self.iou:g}; recall is {recalls} false alarms")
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


def _aligned(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in table)
