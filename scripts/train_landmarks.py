"""Train the bundled landmark model: python scripts/train_landmarks.py [OUT]."""

import csv
import sys
import zipfile
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest.files import write_atomically
from haarvest.images import read_picture
from haarvest.models import container, landmarks
from haarvest.models.landmarks import Points, Similarity

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "faces" / "fairface"
CREDIT = "Trained on FairFace (Kärkkäinen and Joo, CC BY 4.0), with landmarks model-labelled by YuNet."
PARTS = ("eye1", "eye2", "nose", "mouth1", "mouth2")
MIRRORED = [1, 0, 2, 4, 3]
CROP = 64
BATCH, RIDGE = 4000, 0.05
STAGES = ((0.5, 1), (0.3, 1), (0.15, 0.6), (0.05, 0.3), (0.05, 0.15))
"""The weight of turned faces, and the share of windows that is varied. Early stages are robust, late ones exact."""
SHIFT, SCALE, DEGREES = 0.18, 0.14, 13
"""Standard deviations of a first guess's error; the shift is in distances between the eyes."""


def fairface(split: str) -> tuple[list[_core.Pyramid], Points, NDArray[np.bool_]]:
    """Pictures, their landmarks, and which are frontal."""
    with zipfile.ZipFile(FOLDER / f"{split}.zip") as archive, (FOLDER / f"{split}.csv").open(newline="") as labels:
        rows = list(csv.DictReader(labels))
        pictures = [_core.Pyramid(read_picture(archive.read(row["file"]), grey=True).pixels, False) for row in rows]
    shapes = np.array([[complex(float(row[f"{p}_x"]), float(row[f"{p}_y"])) for p in PARTS] for row in rows])
    return pictures, shapes, np.array([row["frontal"] == "1" for row in rows])


def first_guesses(truth: Points, rng: Generator) -> Points:
    """Mean shapes that are as badly placed as any detector's boxes."""
    placed = Similarity.between(landmarks.MEAN_SHAPE, truth)
    x, y, scale, turn = rng.normal(size=(4, len(truth), 1))
    centre = landmarks.MEAN_SHAPE.mean()
    wrong = (landmarks.MEAN_SHAPE - centre) * np.exp(SCALE * scale + 1j * np.radians(DEGREES) * turn)
    return placed.apply(wrong + centre + SHIFT * (x + 1j * y))


def varied(
    windows: Similarity, chosen: NDArray[np.intp], mirrored: NDArray[np.bool_], share: float, rng: Generator
) -> NDArray:
    """Fields for windows with varied light and sharpness. Crops' borders vary too, or they would give the face away."""
    fields, count = windows.fields(), len(chosen)
    fields[:, 0] = chosen
    fields[mirrored, 1:4] = (0, 0, CROP) - fields[mirrored, 1:4]
    plain = fields.copy()
    fields[:, 7:11] = (0, 0, CROP, CROP) + rng.random((count, 4)) ** 3 * (7, 7, -7, -7)
    fields[:, 11] = rng.integers(3, size=count)
    fields[:, 12] = rng.permutation(chosen)
    fields[:, 15] = np.exp(rng.normal(0, 0.35, count))
    fields[:, 16] = 0.4 ** (rng.random(count) ** 2)
    fields[:, 18:20] = rng.uniform(-1, 1, (count, 2)) * rng.random((count, 1))
    fields[:, 20:22] = rng.random((count, 2)) ** 4 * (2, 5)
    return np.where(rng.random((count, 1)) < share, fields, plain)


def train(seed: int = 0) -> NDArray[np.float32]:
    rng = np.random.default_rng(seed)
    pictures, truth, frontal = fairface("train")
    chosen, mirrored = np.tile(np.arange(len(truth)), 2), np.repeat([False, True], len(truth))
    truth = np.vstack([truth, CROP - truth[:, MIRRORED].conj()])
    batches = np.array_split(np.arange(len(truth)), len(truth) // BATCH)
    shapes, stages = first_guesses(truth, rng), []
    for turned_weight, share in STAGES:
        windows = landmarks.windows_on(shapes)
        fields = varied(windows, chosen, mirrored, share, rng)
        features = np.vstack([landmarks.window_features(pictures, fields[batch]) for batch in batches])
        targets = windows.undo(truth).astype(np.complex64).view(np.float32)
        # Faces that earlier stages lost, and wrong labels, must not pull the fit.
        lost = abs(windows.undo(truth) - windows.undo(shapes)).mean(axis=1, keepdims=True)
        emphasis = np.sqrt(np.where(frontal[chosen], 1, turned_weight), dtype=np.float32)[:, None]
        weight = emphasis / np.sqrt(np.maximum(lost / np.median(lost), 1), dtype=np.float32)
        stages.append(ridge(features, targets, weight, batches))
        shapes = windows.apply(landmarks.regress(features, stages[-1]))
    return np.array(stages)


def ridge(features: NDArray, targets: NDArray, weight: NDArray, batches: list[NDArray]) -> NDArray[np.float32]:
    """One row for each target; the last column is the intercept."""
    both = np.hstack([features[:, :-1], targets])
    mean = (weight[:, 0] ** 2 @ both) / (weight**2).sum()
    both -= mean
    both *= weight
    products = sum(((part := both[batch]).T @ part).astype(np.float64) for batch in batches)
    size = features.shape[1] - 1
    gram = products[:size, :size]
    slopes = np.linalg.solve(gram + RIDGE * gram.diagonal().mean() * np.eye(size), products[:size, size:])
    return np.vstack([slopes, mean[size:] - mean[:size] @ slopes]).T.astype(np.float32)


if __name__ == "__main__":
    out = sys.argv[1] if sys.argv[1:] else landmarks.MODEL_PATH
    write_atomically(out, container.pack({"kind": "landmarks", "credit": CREDIT}, {"stages": train()}))
