"""Train the bundled person model: python scripts/train_person.py [OUT] [SEED]."""

import sys
import zipfile
import zlib
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from PIL import Image

import haarvest as hv
from haarvest.datasets import Dataset, Example

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
CROP = (64, 128)
PERSON_IN_CROP = (0.205, 0.12, 0.795, 0.88)
SETTINGS = {"box": PERSON_IN_CROP, "window": 64, "mirror": True}
HELD_OUT = 8  # One photo in this many is kept for scoring.
BODY = 0.9  # A background with a detection this confident is taken to show a person.


def is_held_out(name: str) -> bool:
    """Crops of one photo, and their mirror images, differ only in a last letter. They stay together."""
    return zlib.crc32(PurePath(name).stem.rstrip("abcdefghijklmnopqrstuvwxyz").encode()) % HELD_OUT == 0


def inria(held_out: bool) -> Dataset:
    """One of each pair of mirror images. Training mirrors by itself, and must not check on what it has learned."""
    whole = np.array([[0, 0, *CROP]], np.float32), np.zeros(1, np.intp), np.zeros(1, bool)
    examples: list[Example] = []
    with zipfile.ZipFile(DATA / "people" / "inria_crops.zip") as archive:
        for name in (name for name in sorted(archive.namelist()) if is_held_out(name) == held_out):
            pixels = np.asarray(Image.open(archive.open(name)))
            if not any(np.abs(pixels[:, ::-1].astype(int) - one.image).mean() < 6 for one in examples[-26:]):
                examples.append(Example(name, pixels, *whole * name.startswith("true/"), size=CROP))
    return Dataset(("person",), tuple(examples), crops=True)


def backgrounds(held_out: bool) -> list[Path]:
    return [path for path in sorted((DATA / "backgrounds").glob("*.jpg")) if is_held_out(path.name) == held_out]


def train_person(seed: int = 0, **settings: Any) -> hv.Detector:
    people, clean = inria(held_out=False), backgrounds(held_out=False)
    # The backgrounds hold some bodies. A model that has seen one half of them finds those of the other.
    halves, clean = (clean[::2], clean[1::2]), []
    for seen, other in (halves, halves[::-1]):
        scout = hv.train(people, negatives=seen, seed=seed, rounds=256, **SETTINGS)
        clean += [
            path for path, one in zip(other, scout.batch(other, threshold=BODY), strict=True) if not one.detections
        ]
    return hv.train(people, negatives=sorted(clean), seed=seed, **SETTINGS | {"rounds": 1024} | settings)


if __name__ == "__main__":
    out = sys.argv[1] if sys.argv[1:] else ROOT / "python" / "haarvest" / "_detection" / "bundled" / "person.hv"
    train_person(int(sys.argv[2]) if sys.argv[2:] else 0).save(out)
