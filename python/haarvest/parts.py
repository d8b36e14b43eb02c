"""The pieces that the trainers are made of, for teaching and experiments."""

from haarvest._methods.haar.parts import HaarFeature, WindowBank, integral_image
from haarvest._methods.haar.species import HaarSpecies
from haarvest._methods.hog.model import hog
from haarvest._training.algorithms.discrete_adaboost import adaboost
from haarvest._training.algorithms.genetic import evolve

__all__ = ["HaarFeature", "HaarSpecies", "WindowBank", "adaboost", "evolve", "hog", "integral_image"]
