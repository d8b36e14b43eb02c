"""Imports point one way, and the common ones stay light."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import haarvest

PACKAGE = Path(haarvest.__file__).parent
# From the bottom up.
LAYERS = [
    {"_core", "errors"},
    {"_util"},
    {"_image"},
    {"_report"},
    {"_detection", "_tracking", "_batch"},  # `Detector.batch` runs a batch, which gives `Detections`.
    {"datasets"},
    {"_training", "_methods", "_refiner"},
    {"evaluation", "recognition"},
    {"__init__"},
    {"parts", "opencv", "_studio", "_demo"},
    {"_cli"},
    {"__main__"},
]
UPWARDS = {("_detection/loading.py", "_methods")}  # The registry imports a method only when a model needs it.
PUBLIC = {"errors", "parts", "datasets", "evaluation", "recognition", "opencv", "opencv.data"}


def layer_of(name):
    level = next((level for level, names in enumerate(LAYERS) if name in names), None)
    assert level is not None, f"give {name} a place in LAYERS"
    return level


def imported_by(path):
    """The top-level modules of haarvest that a file imports, anywhere in it."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for package, name, *_ in (f"{name}.__init__".split(".") for name in names):
            if package == "haarvest":
                yield name if (PACKAGE / name).is_dir() or any(PACKAGE.glob(f"{name}.*")) else "__init__"


def test_no_module_imports_from_a_layer_above_its_own():
    files = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    upwards = {
        (file, name)
        for file, path in files.items()
        for name in imported_by(path)
        if layer_of(name) > layer_of(file.partition("/")[0].removesuffix(".py"))
    }
    assert upwards == UPWARDS


def imports_between_files():
    """Each module, with the modules of haarvest that it imports anywhere in it."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in PACKAGE.rglob("*.py")
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names if alias.name != "_core")
                graph[module] |= {name if name in paths else node.module for name in names} & paths.keys()
    return graph


def test_no_files_import_one_another_in_a_circle():
    """Imports inside functions and for type checking count too. The sorter raises an error that names the circle."""
    assert len(list(graphlib.TopologicalSorter(imports_between_files()).static_order())) > 200


def test_every_other_module_has_an_underscore_in_its_path():
    names = {module.removeprefix("haarvest.") for module in imports_between_files() if "._" not in module}
    assert names == {"haarvest", *PUBLIC}


def test_a_model_imports_no_training_code():
    graph = imports_between_files()
    reached = {module for module in graph if module.startswith("haarvest._methods") and module.endswith(".model")}
    assert len(reached) >= 6
    while more := {name for module in reached for name in graph[module]} - reached:
        reached |= more
    assert [module for module in reached if "_training" in module or module.endswith(".trainer")] == []


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import haarvest; haarvest.load('face')", {"datasets", "_training", "evaluation", "_batch", "_cli"}),
        ("import haarvest.datasets", {"_training", "evaluation", "_batch", "_cli"}),
    ],
)
def test_importing_loads_numpy_and_pillow_alone(code, unwanted):
    script = f"import sys, numpy, PIL.Image; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names <= {"haarvest", "numpy", "PIL"}
    assert "haarvest._core" in loaded
    assert not {f"haarvest.{name}" for name in unwanted} & set(loaded)
