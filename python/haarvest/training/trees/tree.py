"""One decision tree, grown on all samples and all features (Breiman, Friedman, Olshen and Stone, 1984)."""

from haarvest.models.forest import ForestDetector
from haarvest.training.run import Run
from haarvest.training.trees.planting import TreeSettings as Settings
from haarvest.training.trees.planting import Woodland, train_trees

__all__ = ["Settings", "train"]


def train(run: Run, settings: Settings) -> ForestDetector:
    return train_trees(run, settings, Woodland(1, resamples=False, features=None))
