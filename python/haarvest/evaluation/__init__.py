"""Measuring a detector on labelled data."""

from haarvest.evaluation._evaluate import evaluate
from haarvest.evaluation._figures import Figures
from haarvest.evaluation._mistakes import Mistake
from haarvest.evaluation._report import Report, Trial
from haarvest.evaluation._sweep import sweep

__all__ = ["Figures", "Mistake", "Report", "Trial", "evaluate", "sweep"]
