"""How good a detector is on labelled data."""

from haarvest.evaluation.report import Figures, Report
from haarvest.evaluation.running import evaluate
from haarvest.evaluation.sweeping import sweep

__all__ = ["Figures", "Report", "evaluate", "sweep"]
