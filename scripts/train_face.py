"""Train the bundled face model: python scripts/train_face.py [OUT] [SEED]."""

import csv
import sys
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import haarvest as hv
from haarvest.datasets import Dataset, Example

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
CROP = 64
FACE_IN_CROP = (0.069, -0.1, 0.931, 0.96)  # From hairline to chin, which is how faces are usually boxed.
EYE_LINE, EYES_TO_MOUTH = 19, 24  # In a frontal face's crop.
TURNED_WEIGHT = 0.7


def framed(row: dict[str, str]) -> np.ndarray:
    """The crop as it would be if it were cut like a frontal face's. The source cuts turned faces closer."""
    names = ("eye1", "eye2", "nose", "mouth1", "mouth2")
    points = np.array([[float(row[f"{name}_{axis}"]) for axis in "xy"] for name in names])
    eyes, nose, mouth = points[:2].mean(axis=0), points[2], points[3:].mean(axis=0)
    length, middle = np.linalg.norm(eyes - mouth), (eyes[0] + mouth[0]) / 2
    zoom = np.clip(length / EYES_TO_MOUTH, 0.75, 1.4)
    left, top = middle - (nose[0] - middle) / 2 - zoom * CROP / 2, eyes[1] - zoom * EYE_LINE
    by_landmarks, whole = np.array([left, top, left + zoom * CROP, top + zoom * CROP]), np.array([0, 0, CROP, CROP])
    trust = np.clip(abs(nose[0] - middle) / length / 0.3, 0.3, 1)
    return (whole + trust * (by_landmarks - whole)).astype(np.float32)[None]


def fairface(split: str) -> Dataset:
    folder = DATA / "faces" / "fairface"
    with zipfile.ZipFile(folder / f"{split}.zip") as archive, (folder / f"{split}.csv").open(newline="") as labels:
        examples = tuple(
            Example(
                row["file"],
                archive.read(row["file"]),
                framed(row),
                np.zeros(1, np.intp),
                np.zeros(1, bool),
                size=(CROP, CROP),
                weight=1 if row["frontal"] == "1" else TURNED_WEIGHT,
                group=row["group"] if row["frontal"] == "1" else None,
            )
            for row in csv.DictReader(labels)
        )
    return Dataset(("face",), examples, crops=True)


def train_face(seed: int = 0, **settings: Any) -> hv.Detector:
    return hv.train(fairface("train"), negatives=DATA / "backgrounds", seed=seed, box=FACE_IN_CROP, **settings)


if __name__ == "__main__":
    out = sys.argv[1] if sys.argv[1:] else ROOT / "python" / "haarvest" / "models" / "bundled" / "face.hv"
    train_face(int(sys.argv[2]) if sys.argv[2:] else 0).save(out)
