"""Train the bundled face model: python scripts/train_face.py [OUT] [SEED]. It needs PyTorch."""

import csv
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import haarvest as hv
from haarvest.datasets import Dataset, Example, read_backgrounds

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
CROP = 64
FACE_IN_CROP = (0.069, -0.1, 0.931, 0.96)  # From hairline to chin, which is how faces are usually boxed.
EYE_LINE, EYES_TO_MOUTH = 19, 24  # In a frontal face's crop.
PROFILE_TURN, PROFILE_WEIGHT = 0.3, 1.6
CASCADE = {"box": FACE_IN_CROP, "window": 25.7, "coarse": True, "rounds": 288}
EPOCHS = 12
CLOUDS = 120
SMALLEST_FACE = 24  # Pixels, by default.


def labels(split: str) -> list[dict[str, str]]:
    with (DATA / "faces" / "fairface" / f"{split}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def pose(row: dict[str, str]) -> tuple[float, float, float, float]:
    """The midline's x, the eyes' y, their distance from the mouth, and the nose's lead as a share of that."""
    names = ("eye1", "eye2", "nose", "mouth1", "mouth2")
    points = np.array([[float(row[f"{name}_{axis}"]) for axis in "xy"] for name in names])
    eyes, nose, mouth = points[:2].mean(axis=0), points[2], points[3:].mean(axis=0)
    length, middle = np.linalg.norm(eyes - mouth), (eyes[0] + mouth[0]) / 2
    return middle, eyes[1], length, (nose[0] - middle) / length


def framed(row: dict[str, str]) -> np.ndarray:
    """The crop as it would be if it were cut like a frontal face's. The source cuts turned faces closer."""
    middle, eye_line, length, turn = pose(row)
    zoom = np.clip(length / EYES_TO_MOUTH, 0.75, 1.4)
    left, top = middle - turn * length / 2 - zoom * CROP / 2, eye_line - zoom * EYE_LINE
    by_landmarks, whole = np.array([left, top, left + zoom * CROP, top + zoom * CROP]), np.array([0, 0, CROP, CROP])
    trust = np.clip(abs(turn) / PROFILE_TURN, 0.3, 1)
    return (whole + trust * (by_landmarks - whole)).astype(np.float32)[None]


def head_shift(row: dict[str, str]) -> float:
    """Return how far a turned head reaches back, as a share of the box's width. It is about the nose's lead."""
    return -pose(row)[3] * EYES_TO_MOUTH / (CROP * (FACE_IN_CROP[2] - FACE_IN_CROP[0]))


def fairface(split: str) -> Dataset:
    with zipfile.ZipFile(DATA / "faces" / "fairface" / f"{split}.zip") as archive:
        examples = tuple(
            Example(
                row["file"],
                archive.read(row["file"]),
                framed(row),
                np.zeros(1, np.intp),
                np.zeros(1, bool),
                size=(CROP, CROP),
                weight=PROFILE_WEIGHT if abs(pose(row)[3]) > PROFILE_TURN else 1,
                group=row["group"] if row["frontal"] == "1" else None,
            )
            for row in labels(split)
        )
    return Dataset(("face",), examples, crops=True)


def backgrounds() -> list[Any]:
    """The photos, and clouds of noise. Blobs pass many rounds, so a texture of them would be slow to scan."""
    rng = np.random.default_rng(0)
    grains = (rng.integers(0, 256, (side, side), np.uint8) for side in rng.integers(40, 160, CLOUDS))
    return [DATA / "backgrounds", *(np.asarray(Image.fromarray(grain).resize((400, 400))) for grain in grains)]


def train_cascade(seed: int = 0, **settings: Any) -> hv.Detector:
    return hv.train(fairface("train"), negatives=backgrounds(), seed=seed, **CASCADE | settings)


def train_face(seed: int = 0) -> hv.Detector:
    if not find_spec("torch"):
        sys.exit("the refiner needs PyTorch: pip install --group models")
    cascade, head_shifts = train_cascade(seed), np.array([*map(head_shift, labels("train"))])
    from face_refiner import refined  # This waits until now, since PyTorch takes half a gigabyte.

    return refined(cascade, fairface("train"), read_backgrounds(backgrounds()), head_shifts, EPOCHS, SMALLEST_FACE)


if __name__ == "__main__":
    out = sys.argv[1] if sys.argv[1:] else ROOT / "python" / "haarvest" / "_detection" / "bundled" / "face.hv"
    train_face(int(sys.argv[2]) if sys.argv[2:] else 0).save(out)
