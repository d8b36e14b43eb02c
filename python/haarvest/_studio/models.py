"""The detector under test: trying it, and saving it."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import haarvest as hv
from haarvest._studio import previews
from haarvest._studio.folder import Folder
from haarvest._studio.measuring import SecondModel
from haarvest.errors import HaarvestError, SettingError

LATEST = "haarvest-latest.hv"
"""Each trained model is kept under this name, so that closing the studio loses none."""

_SHOWN_SIDE, _MOST_BOXES = 4096, 10_000


class Model(NamedTuple):
    detector: hv.Detector
    title: str
    second: SecondModel | None = None
    """A model that was trained on this folder has one."""


class ExistsError(HaarvestError):
    """Saving would replace a file, and the user has not yet agreed."""


def listed(found: hv.Detections) -> list[dict[str, Any]]:
    """Return the boxes that can become labels. One that the border has cut to less than a pixel cannot."""
    found = found[(found.xyxy[:, 2:] - found.xyxy[:, :2]).min(axis=1) >= 1]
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


def save(detector: hv.Detector, folder: Folder, name: str, replace: bool) -> dict[str, Any]:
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
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return {
        "name": name,
        "threshold": detector.threshold,
        "python": (
            f"import haarvest as hv\n\ndetector = hv.load({str(path)!r})\n"
            "for found in detector('picture.jpg'):\n    print(found.class_name, found.confidence, found.xyxy)"
        ),
        "command": join(["haarvest", "detect", "picture.jpg", "--model", str(path)]),
    }
