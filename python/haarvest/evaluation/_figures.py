"""The figures of an evaluation."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haarvest._detection.detector import Detector
from haarvest._detection.metrics import Curve
from haarvest._report.markup import format_figure
from haarvest._util.words import verdict
from haarvest.errors import SettingError
from haarvest.evaluation._mistakes import Mistake, Sample

FALSE_ALARM_BUDGETS = (0, 10, 50)
WORST_KEPT = 16


@dataclass(frozen=True, eq=False, kw_only=True)
class Figures:
    """The results of one class, or of all classes together. A figure that the data cannot give is NaN.

    Attributes:
        ap: All-points average precision at the report's IoU. Over all classes it is their mean, as COCO's are.
        coco_ap50: COCO's 101-point average precision at IoU 0.5.
        coco_ap: COCO's 101-point average precision, averaged over IoU 0.5 to 0.95.
        threshold: The confidence at which precision, recall, F1, hits and false alarms are counted.
        curve: The counts at every confidence, for plots of your own.
        counts: For each image, the number of labelled objects and of detections at the threshold, of shape (n, 2).
            Detections on ignored boxes are left out. Crops have no rows.
    """

    ap: float
    coco_ap50: float = math.nan
    coco_ap: float = math.nan
    threshold: float
    curve: Curve = field(repr=False)
    counts: NDArray[np.intp] = field(repr=False, default_factory=lambda: np.empty((0, 2), np.intp))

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

    @property
    def count_error(self) -> float:
        """The mean absolute error of the number of objects in an image, at the threshold."""
        return float(np.abs(np.diff(self.counts)).mean()) if len(self.counts) else math.nan

    @property
    def count_bias(self) -> float:
        """The mean signed error of the number of objects in an image. It is positive if too many are found."""
        return float(np.diff(self.counts).mean()) if len(self.counts) else math.nan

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
        names = [
            *(item.name for item in fields(self) if item.type in (int, float)),
            *derived,
            "count_error",
            "count_bias",
        ]
        values = {name: getattr(self, name) for name in names}
        values |= {f"recall_at_{count}_false_alarms": self.recall_at(count) for count in FALSE_ALARM_BUDGETS}
        return {name: None if math.isnan(value) else value for name, value in values.items()}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Measurement(Figures):
    """One detector's figures on one set of data. `Report` documents them, and adds sweeps and the page."""

    per_class: dict[str, Figures]
    pictures: int
    unread: int
    megapixels: float
    seconds: float
    iou: float = math.nan
    accuracy: float = math.nan
    roc_auc: float = math.nan
    crops: bool = False
    min_size: float
    mistakes: tuple[Mistake, ...]
    confusion: NDArray[np.intp]
    samples: tuple[Sample, ...] = ()
    problems: tuple[str, ...]
    detector: Detector
    data_name: str
    split: str | None

    @property
    def verdict(self) -> str:
        """The result in a plain sentence: how many objects are found, and with how many false alarms."""
        return verdict(self.hits, self.objects, self.false_alarms, self.pictures, "crop" if self.crops else "picture")

    @property
    def worst_misses(self) -> tuple[Mistake, ...]:
        """Up to 16 missed objects, the least confident first."""
        misses = (one for one in self.mistakes if one.kind != "false alarm")
        return tuple(sorted(misses, key=lambda one: one.confidence)[:WORST_KEPT])

    @property
    def worst_false_alarms(self) -> tuple[Mistake, ...]:
        """Up to 16 false alarms, the most confident first."""
        return tuple([one.instead or one for one in self.mistakes if one.kind != "miss"][:WORST_KEPT])

    @property
    def ms_per_picture(self) -> float:
        """The mean time of a call in milliseconds, decoding included."""
        return 1000 * self.seconds / self.pictures

    def _rows(self) -> list[tuple[str, Figures]]:
        return [*self.per_class.items(), *([("all", self)] if len(self.per_class) > 1 else [])]

    def table(self) -> list[list[str]]:
        """Return the main figures as text: a header, a row for each class and, if there are several, one for all."""
        columns = {"objects": "objects", "AP": "ap"}
        columns |= {} if self.crops else {"COCO AP50": "coco_ap50", "COCO AP": "coco_ap"}
        columns |= {"precision": "precision", "recall": "recall", "F1": "f1", "false alarms": "false_alarms"}
        return [["class", *columns]] + [
            [name, *(format_figure(getattr(row, c)) for c in columns.values())] for name, row in self._rows()
        ]
