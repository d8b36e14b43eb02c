"""A random forest: bagged trees in which each split chooses among a few random features (Breiman, 2001)."""

from haarvest._methods.trees.model import ForestDetector
from haarvest._methods.trees.trainer import EnsembleSettings as Settings
from haarvest._methods.trees.trainer import Woodland, train_trees
from haarvest._training.run import Run

__all__ = ["Settings", "train"]


def train(run: Run, settings: Settings) -> ForestDetector:
    return train_trees(run, settings, Woodland(settings.trees or 64, resamples=True, features="sqrt"))
