"""How good a detector is on labelled data."""

from haarvest.evaluation.report import Figures, Report
from haarvest.evaluation.scoring import evaluate

__all__ = ["Figures", "Report", "evaluate"]
