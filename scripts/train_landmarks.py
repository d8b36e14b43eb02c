"""Train the bundled landmark model: python scripts/train_landmarks.py [OUT]."""

import csv
import sys
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection import container, landmarks
from haarvest._detection.landmarks import Points, Similarity, Window
from haarvest._image.reading import read_image
from haarvest._util.files import write_atomically

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "faces" / "fairface"
CREDIT = "Trained on FairFace (Kärkkäinen and Joo, CC BY 4.0), with landmarks model-labelled by YuNet."
PARTS = ("eye1", "eye2", "nose", "mouth1", "mouth2")
MIRRORED = [1, 0, 2, 4, 3]
CROP = 64
BATCH = 2000
OUTLYING = 0.05
"""A label pulls no harder beyond this share of the distance between the eyes, since many are simply wrong."""
SHIFT, SCALE, DEGREES = 0.18, 0.14, 13
"""Standard deviations of a first guess's error; the shift is in distances between the eyes."""


class Stage(NamedTuple):
    cells: int
    turned_weight: float
    varied_share: float
    ridge: float
    rounds: int
    mirrors: bool = True


STAGES = (
    Stage(12, 0.5, 1, 0.002, 1),
    Stage(12, 0.3, 1, 0.002, 1),
    Stage(24, 0.15, 0.6, 0.01, 1),
    Stage(26, 0.05, 0.3, 0.03, 2),
    Stage(26, 0.05, 0.15, 0.05, 3),
    Stage(26, 0.05, 0.05, 0.3, 4, mirrors=False),
)
"""Early stages are robust and cheap, late ones exact. The labels are not quite symmetric, and the last follows them."""


def fairface(split: str) -> tuple[list[_core.Pyramid], Points, NDArray[np.bool_]]:
    """Pictures, their landmarks, and which are frontal."""
    with zipfile.ZipFile(FOLDER / f"{split}.zip") as archive, (FOLDER / f"{split}.csv").open(newline="") as labels:
        rows = list(csv.DictReader(labels))
        images = [_core.Pyramid(read_image(archive.read(row["file"]), grey=True).pixels, False) for row in rows]
    shapes = np.array([[complex(float(row[f"{p}_x"]), float(row[f"{p}_y"])) for p in PARTS] for row in rows])
    return images, shapes, np.array([row["frontal"] == "1" for row in rows])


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
    fields["image"] = chosen
    fields["map"][mirrored, 0] = (0, 0, CROP) - fields["map"][mirrored, 0]
    plain = fields.copy()
    fields["visible"] = (0, 0, CROP, CROP) + rng.random((count, 4)) ** 3 * (7, 7, -7, -7)
    fields["border"] = rng.integers(3, size=count)
    fields["background"] = rng.permutation(chosen)
    fields["gamma"] = np.exp(rng.normal(0, 0.35, count))
    fields["gain"] = 0.4 ** (rng.random(count) ** 2)
    fields["illumination"] = rng.uniform(-1, 1, (count, 2)) * rng.random((count, 1))
    fields["blur"], fields["noise"] = (rng.random((count, 2)) ** 4 * (2, 5)).T
    return np.where(rng.random(count) < share, fields, plain)


def train(images: list[_core.Pyramid], truth: Points, frontal: NDArray[np.bool_]) -> list[NDArray[np.float16]]:
    rng = np.random.default_rng(0)
    chosen, mirrored = np.tile(np.arange(len(truth)), 2), np.repeat([False, True], len(truth))
    truth = np.vstack([truth, CROP - truth[:, MIRRORED].conj()])
    shapes, weights = first_guesses(truth, rng), []
    for stage in STAGES:
        if not stage.mirrors:
            chosen, truth, shapes, mirrored = (rows[~mirrored] for rows in (chosen, truth, shapes, mirrored))
        window = Window(stage.cells)
        place = window.on(shapes)
        fields = varied(place, chosen, mirrored, stage.varied_share, rng)
        features = np.vstack([window.features(images, some) for some in np.array_split(fields, len(fields) // BATCH)])
        targets = place.undo(truth)
        # Faces that earlier stages lost must not pull the fit.
        lost = abs(targets - place.undo(shapes)).mean(axis=1)
        weight = np.where(frontal[chosen], 1, stage.turned_weight) / np.maximum(lost / np.median(lost), 1)
        weights.append(robust_ridge(features, targets, weight.astype(np.float32), stage))
        shapes = place.apply(landmarks.regress(features, weights[-1].astype(np.float32)))
    return weights


def robust_ridge(features: NDArray, targets: Points, weight: NDArray, stage: Stage) -> NDArray[np.float16]:
    """One row for each coordinate; the last column is the intercept. Each round moves outliers towards the fit."""
    weight = weight / weight.sum()
    mean, root = weight @ features[:, :-1], np.sqrt(weight)[:, None]
    centred = features[:, :-1] - mean
    centred *= root
    gram = (centred.T @ centred).astype(np.float64)
    inverse = np.linalg.inv(gram + stage.ridge * gram.diagonal().mean() * np.eye(len(gram)))
    most, wanted = OUTLYING * np.median(abs(targets[:, 0] - targets[:, 1])), targets
    for _ in range(stage.rounds):
        rows = wanted.astype(np.complex64).view(np.float32)
        centre = weight @ rows
        slopes = (inverse @ (centred.T @ ((rows - centre) * root))).astype(np.float16)
        weights = np.vstack([slopes, centre - mean @ slopes])
        fitted = (features @ weights).view(np.complex64)
        wanted = fitted + (targets - fitted) / np.maximum(abs(targets - fitted) / most, 1)
    return np.ascontiguousarray(weights.T, np.float16)


if __name__ == "__main__":
    out = sys.argv[1] if sys.argv[1:] else landmarks.MODEL_PATH
    header = {"kind": "landmarks", "credit": CREDIT, "cells": [stage.cells for stage in STAGES]}
    weights = {f"stage/{place}": own for place, own in enumerate(train(*fairface("train")))}
    write_atomically(out, container.pack(header, weights))
