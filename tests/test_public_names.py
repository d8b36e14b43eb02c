"""The names that the docs show exist, and the public calls explain themselves."""

import dataclasses
import functools
import inspect
import pkgutil
import re
import types
from pathlib import Path

import pytest

import haarvest as hv
from haarvest import errors, parts
from haarvest._detection.detector import BatchOptions
from haarvest._methods import DETECTORS, METHODS, detector_class
from haarvest._training.train import MethodSettings

ROOT = Path(__file__).parents[1]
DOCS = "".join(page.read_text("utf-8") for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
RELEASED = """
    Detections Detector HaarvestError HaarvestWarning Recognizer Report __version__ detect evaluate load train
    Detector.batch Detector.classify Detector.draw_features Detector.facts Detector.info Detector.save
    Detector.score_map Detector.to_bytes datasets.Dataset datasets.Example datasets.read_dataset evaluation.sweep
    opencv.CascadeClassifier opencv.patch parts.HaarFeature parts.HaarSpecies parts.WindowBank parts.adaboost
    parts.evolve parts.hog parts.integral_image
"""
CALLS = [hv.train, hv.detect, hv.load, parts.adaboost, parts.evolve, parts.hog, parts.integral_image]
CALLS += [getattr(hv.Detector, name) for name in ("__call__", "batch", "classify", "score_map", "save")]


def keywords_of(call):
    return {name for name, one in inspect.signature(call).parameters.items() if one.kind == one.KEYWORD_ONLY}


def test_every_documented_name_exists():
    shown = re.findall(r"(?<![\w/.-])(?:hv|haarvest)\.(?!json\b)([A-Za-z]\w*(?:\.\w+)*)", DOCS)
    assert {"train", "opencv.patch"} <= set(shown)
    for name in {*shown, *RELEASED.split(), *hv.__all__}:
        assert pkgutil.resolve_name(f"haarvest.{name}") is not None


def test_every_error_is_exported():
    kinds = [one for one in vars(errors).values() if isinstance(one, type) and issubclass(one, Exception)]
    assert [getattr(hv, kind.__name__) for kind in kinds] == kinds


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.__qualname__)
def test_a_public_call_documents_its_arguments_and_has_an_example(call):
    for name in inspect.signature(call).parameters.keys() - {"self"}:
        assert re.search(rf"^ +\**{name}: ", call.__doc__, re.MULTILINE), name
    assert all(f"{section}:\n" in call.__doc__ for section in ("Raises", "Example"))


@pytest.mark.parametrize("module", ["", ".datasets", ".evaluation", ".opencv", ".parts", ".recognition"])
def test_everything_public_has_a_docstring(module):
    """Ruff asks for none in a private module, which is where the public names are defined."""
    module = pkgutil.resolve_name(f"haarvest{module}")
    public = {name: getattr(module, name) for name in module.__all__ if name != "data"}
    for name, kind in [item for item in public.items() if inspect.isclass(item[1])]:
        own = (vars(base) for base in reversed(kind.__mro__) if base.__module__.startswith("haarvest"))
        public |= {f"{name}.{key}": one for members in own for key, one in members.items() if key[0] != "_"}
    kinds = (type, types.FunctionType, property, classmethod, staticmethod, functools.cached_property)
    assert [name for name, one in public.items() if isinstance(one, kinds) and not one.__doc__] == []


def test_the_options_are_the_same_wherever_they_are_offered():
    assert keywords_of(hv.detect) == keywords_of(hv.Detector.__call__) <= set(BatchOptions.__annotations__)


def test_every_setting_of_every_method_is_typed_and_documented():
    names = {field.name for method in METHODS.values() for field in dataclasses.fields(method.settings)}
    assert names == set(MethodSettings.__annotations__) | {"refine", "effort", "partial"}  # Those are arguments.
    assert [name for name in (*names, *METHODS) if f"`{name}`" not in DOCS] == []


def test_each_kind_of_model_file_leads_to_its_detector():
    assert all(detector_class(kind).kind == kind for kind in DETECTORS.keys() - {"reviewed"})  # That one is migrated.
