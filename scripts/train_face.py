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
TURNED_WEIGHT = 0.3


def fairface(split: str) -> Dataset:
    folder = DATA / "faces" / "fairface"
    whole = np.array([[0, 0, CROP, CROP]], np.float32), np.zeros(1, np.intp), np.zeros(1, bool)
    with zipfile.ZipFile(folder / f"{split}.zip") as archive, (folder / f"{split}.csv").open(newline="") as labels:
        examples = tuple(
            Example(
                row["file"],
                archive.read(row["file"]),
                *whole,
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
