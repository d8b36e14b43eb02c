"""A random forest: bagged trees in which each split chooses among a few random features (Breiman, 2001)."""

from haarvest.models.forest import ForestDetector
from haarvest.training.run import Run
from haarvest.training.trees.planting import EnsembleSettings as Settings
from haarvest.training.trees.planting import Woodland, train_trees

__all__ = ["Settings", "train"]


def train(run: Run, settings: Settings) -> ForestDetector:
    return train_trees(run, settings, Woodland(settings.trees or 64, resamples=True, features="sqrt"))
