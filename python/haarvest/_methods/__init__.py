"""The registry of methods, for the API, the command, sweeps and the studio.

A method is one package here and one entry of `METHODS`. Its `model.py` has the detector, which is listed in `DETECTORS`
and imports no training code. Its `trainer.py` has the settings dataclass and `recipe(run, settings)`. Both are imported
only when they are needed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from haarvest._util.validation import choice


@dataclass(frozen=True)
class Method:
    """A way to train a detector."""

    name: str
    summary: str
    package: str
    settings_name: str = "Settings"
    can_propose: bool = True
    """Whether its detector runs on the common scan, whose boxes a refiner can take."""

    @property
    def settings(self) -> Any:
        """The dataclass of the method's settings."""
        return getattr(self._trainer_module, self.settings_name)

    def checked_settings(self, given: Mapping[str, Any]) -> Any:
        """Build the settings, and refuse by name any that is unknown or cannot work."""
        from haarvest._util.settings import checked  # Loading a model should not pay for this import.

        return checked(self.settings, given, self.name)

    def recipe(self, run: Any, settings: Any) -> Any:
        """Return the `Recipe` by which the driver trains this run."""
        return self._trainer_module.recipe(run, settings)

    @property
    def _trainer_module(self) -> Any:
        return import_module(f"{__name__}.{self.package}.trainer")


METHODS = {
    method.name: method
    for method in (
        Method("evolve", "The best start: evolved features of colour and edges, joined by boosting.", "evolve"),
        Method("evolve-classic", "Evolved features of brightness alone, and discrete AdaBoost.", "haar"),
        Method(
            "viola-jones",
            "Tries every feature and builds a staged cascade that OpenCV can run.",
            "viola_jones",
            can_propose=False,
        ),
        Method("hog", "Histograms of oriented gradients, with a linear SVM.", "hog"),
        Method("tree", "One decision tree.", "trees"),
        Method("bagging", "Many decision trees, each from a sample of the data.", "trees", "EnsembleSettings"),
        Method("forest", "A random forest.", "trees", "EnsembleSettings"),
    )
}

DETECTORS = {
    "cascade": ("_methods.opencv_cascade.model", "CascadeDetector"),
    "evolved": ("_methods.evolve.model", "EvolvedDetector"),
    "forest": ("_methods.trees.model", "ForestDetector"),
    "hog": ("_methods.hog.model", "HogDetector"),
    "refined": ("_refiner.model", "RefinedDetector"),
    "reviewed": ("_refiner.migration", "from_reviewed"),
    "viola-jones": ("_methods.viola_jones.model", "ViolaJonesDetector"),
    "vote": ("_methods.haar.model", "HaarDetector"),
}
"""The keys are the values of `kind` in model files, so they never change."""


def method_named(name: Any) -> Method:
    """Look up a method, or raise a `SettingError` that lists them all."""
    return METHODS[choice("method", name, METHODS)]


def detector_class(kind: str) -> Any:
    """Import what builds a detector from the header and arrays of a kind of model file: its class, or a migration."""
    module, name = DETECTORS[kind]
    return getattr(import_module(f"haarvest.{module}"), name)
