"""One decision tree, grown on all samples and all features (Breiman, Friedman, Olshen and Stone, 1984)."""

from haarvest._methods.trees.model import ForestDetector
from haarvest._methods.trees.trainer import TreeSettings as Settings
from haarvest._methods.trees.trainer import Woodland, train_trees
from haarvest._training.run import Run

__all__ = ["Settings", "train"]


def train(run: Run, settings: Settings) -> ForestDetector:
    return train_trees(run, settings, Woodland(1, resamples=False, features=None))
