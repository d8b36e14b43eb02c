"""The pieces that the trainers are made of, for teaching and experiments."""

from haarvest.models.haar import HaarFeature, WindowBank, integral_image
from haarvest.models.hog import hog
from haarvest.training.classic.species import HaarSpecies
from haarvest.training.discrete import adaboost
from haarvest.training.genetic import evolve

__all__ = ["HaarFeature", "HaarSpecies", "WindowBank", "adaboost", "evolve", "hog", "integral_image"]
