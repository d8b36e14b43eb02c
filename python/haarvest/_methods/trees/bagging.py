"""Bagged trees: each is grown on its own resample, and chooses among all features (Breiman, 1996)."""

from haarvest._methods.trees.model import ForestDetector
from haarvest._methods.trees.trainer import EnsembleSettings as Settings
from haarvest._methods.trees.trainer import Woodland, train_trees
from haarvest._training.run import Run

__all__ = ["Settings", "train"]


def train(run: Run, settings: Settings) -> ForestDetector:
    return train_trees(run, settings, Woodland(settings.trees or 24, resamples=True, features=None, most_drawn=8000))
