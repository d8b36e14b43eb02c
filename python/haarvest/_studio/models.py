"""The detector under test: trying it, its report, and saving it."""

import dataclasses
import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import haarvest as hv
from haarvest._studio import previews
from haarvest._studio.folder import Folder
from haarvest._studio.store import Store
from haarvest.errors import DataError, HaarvestError, SettingError

LATEST = "haarvest-latest.hv"
"""Each trained model is kept under this name, so that closing the studio loses none."""

_HELD_OUT_EVERY = 4
_SHOWN_SIDE, _MOST_BOXES = 4096, 10_000


class Model(NamedTuple):
    detector: hv.Detector
    title: str
    recipe: dict[str, Any] | None = None
    """The recipe holds the arguments of `train`, if it was trained on this folder."""


class ExistsError(HaarvestError):
    """Saving would replace a file, and the user has not yet agreed."""


def listed(found: hv.Detections) -> list[dict[str, Any]]:
    return [{"xyxy": one.xyxy.tolist(), "name": one.class_name, "confidence": one.confidence} for one in found]


def try_on(detector: hv.Detector, path: Path, name: str) -> dict[str, Any]:
    """Boxes of any confidence come back, so that the page moves the threshold by itself."""
    image = previews.fitted(path, _SHOWN_SIDE, name)
    found, scores = detector(path, threshold=0), detector.score_map(path)
    return {
        "size": scores.shape[::-1],
        "boxes": listed(found[:_MOST_BOXES]),
        "picture": previews.data_url(image, "jpeg"),
        "heat": previews.data_url(previews.heat_map(scores, image.size), "png"),
    }


def evaluate(model: Model, store: Store) -> tuple[hv.Report, str]:
    """Return a report from pictures that were not trained on, and a sentence on which those are."""
    store.is_open.wait()
    finished, detector = store.finished(), model.detector
    if tested := store.finished(held_out=True):
        note = f"Measured on the {len(tested)} pictures of the folder's val and test parts."
    elif not any(label.has_objects for label in finished.values()):
        raise DataError("a report needs labels: box the objects in some pictures and finish them")
    elif model.recipe is None:
        tested = finished
        note = f"Measured on the {len(tested)} finished pictures. If it was trained on them, the figures are too high."
    else:
        shown, empty = (sorted(n for n in finished if finished[n].has_objects == kind) for kind in (True, False))
        if len(shown) < 2:
            raise DataError("a report needs two finished pictures with objects: one to learn from and one to test on")
        tested = {name: finished.pop(name) for name in shown[1::_HELD_OUT_EVERY] + empty[1::_HELD_OUT_EVERY]}
        detector = hv.train(store.dataset(finished), progress=False, **model.recipe)
        note = (
            f"To be fair, a twin with the same settings learned from {len(finished)} of the finished pictures "
            f"and was measured on the other {len(tested)}."
        )
    report = hv.evaluate(detector, store.dataset(tested), progress=False)
    return dataclasses.replace(report, data_name=store.folder.root.name), note


def save(detector: hv.Detector, folder: Folder, name: str, replace: bool, threshold: float) -> dict[str, str]:
    """Save the model, and return the file's name and the lines that use it."""
    name = name.strip().removesuffix(".hv") + ".hv"
    if not re.fullmatch(r'[^./\\:*?"<>|][^/\\:*?"<>|]{3,100}', name) or not name.isprintable():
        raise SettingError("give the model a plain file name, such as signs.hv, without slashes or a leading dot")
    path = folder.path(name)
    if path.exists() and not replace:
        raise ExistsError(f"{name} already exists")
    if path.is_symlink():
        raise SettingError(f"{name} is a link to another file; choose another name")
    detector.save(path)
    is_own = abs(threshold - detector.threshold) < 0.005
    keyword, option = ("", []) if is_own else (f", threshold={threshold:g}", ["--threshold", f"{threshold:g}"])
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return {
        "name": name,
        "python": (
            f"import haarvest as hv\n\ndetector = hv.load({str(path)!r})\n"
            f"for found in detector('picture.jpg'{keyword}):\n    print(found.class_name, found.confidence, found.xyxy)"
        ),
        "command": join(["haarvest", "detect", "picture.jpg", "--model", str(path), *option]),
    }
