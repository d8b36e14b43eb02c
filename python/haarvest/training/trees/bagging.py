"""Bagged trees: each is grown on its own resample, and chooses among all features (Breiman, 1996)."""

from haarvest.models.forest import ForestDetector
from haarvest.training.run import Run
from haarvest.training.trees.planting import EnsembleSettings as Settings
from haarvest.training.trees.planting import Woodland, train_trees

__all__ = ["Settings", "train"]


def train(run: Run, settings: Settings) -> ForestDetector:
    return train_trees(run, settings, Woodland(settings.trees or 24, resamples=True, features=None, most_drawn=8000))
