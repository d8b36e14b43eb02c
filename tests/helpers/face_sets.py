"""The outside sets of faces, for the tests and the benchmark."""

import csv
import io
import re
import zipfile
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

from haarvest import _core
from haarvest._detection.landmarks import refine, shapes_in


class Faces(NamedTuple):
    pictures: list
    names: list

    def where(self, keep):
        """`keep` sees each picture's place and name."""
        places = [place for place, name in enumerate(self.names) if keep(place, name)]
        return Faces([self.pictures[i] for i in places], [self.names[i] for i in places])

    def of(self, *names):
        return self.where(lambda _, name: name in names)

    def without(self, *names):
        return self.where(lambda _, name: name not in names)


def grey(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("L"))


def split(path, in_gallery):
    gallery, probes = Faces([], []), Faces([], [])
    with zipfile.ZipFile(path) as archive:
        for file in sorted(archive.namelist()):
            part = gallery if in_gallery(*map(int, re.findall(r"\d+", file.partition("/")[2]))) else probes
            part.pictures.append(grey(archive.read(file)))
            part.names.append(file.partition("/")[0])
    return gallery, probes


@cache
def orl(shared):
    return split(shared / "data/recognition/orl.zip", lambda number: number <= 5)


@cache
def yale(shared):
    return split(shared / "data/recognition/yale_b.zip", lambda azimuth, elevation: azimuth <= 12 and elevation <= 20)


def in_photo(crop, rng, degrees=0.0):
    """The crop at a random size and place, turned anticlockwise, on a blotchy background."""
    photo = Image.fromarray(rng.integers(30, 200, (9, 12), np.uint8)).resize((320, 240), Image.Resampling.BICUBIC)
    face = Image.fromarray(crop).convert("LA")
    face = face.resize(np.rint(np.multiply(face.size, rng.uniform(0.9, 1.4))).astype(int).tolist())
    face = face.rotate(degrees, Image.Resampling.BICUBIC, expand=True)
    photo.paste(face, rng.integers(np.subtract(photo.size, face.size)).tolist(), face)
    return np.asarray(photo)


def in_photos(faces, seed, degrees=0.0):
    rng = np.random.default_rng(seed)
    return Faces([in_photo(crop, rng, rng.uniform(-degrees, degrees)) for crop in faces.pictures], faces.names)


def hit_rate(given, names):
    return np.mean([a == b for a, b in zip(given, names, strict=True)])


def landmark_errors(shared, count=None, box=(4.4, -6.4, 59.6, 61.4)):
    """Each frontal FairFace validation face's mean error, in distances between the eyes."""
    folder = shared / "data/faces/fairface"
    with zipfile.ZipFile(folder / "val.zip") as archive, (folder / "val.csv").open(newline="") as labels:
        rows = [row for row in csv.reader(labels) if row[11] == "1"][:count]
        images = [_core.Pyramid(grey(archive.read(row[0])), False) for row in rows]
    truth = np.array([row[1:11] for row in rows], float).view(complex)
    return abs(refine(images, shapes_in([box] * len(rows))) - truth).mean(axis=1) / abs(truth[:, 0] - truth[:, 1])
