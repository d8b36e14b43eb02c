"""How often known people and strangers pass at the default threshold, for the tests and the benchmark."""

import re
import zipfile
from functools import cache
from typing import NamedTuple

import numpy as np
from PIL import Image

import haarvest as hv
from haarvest.recognition._inputs import face_images
from haarvest.recognition._verifier import FaceVectors


class FaceSet(NamedTuple):
    images: np.ndarray
    person: np.ndarray
    light: np.ndarray
    """Images in the same light have the same number."""
    is_mild: np.ndarray
    """This is true where the light is within 25° of the camera."""

    def where(self, kept):
        return FaceSet(*(part[kept] for part in self))

    def half(self, which):
        """Keep every second person."""
        return self.where(self.person % 2 == which)


@cache
def face_set(shared, name):
    """Read "orl" or "yale_b"."""
    with zipfile.ZipFile(shared / f"data/recognition/{name}.zip") as archive:
        files = sorted(archive.namelist())
        images = np.array([np.asarray(Image.open(archive.open(file)).convert("L")) for file in files])
    person = np.unique([file.partition("/")[0] for file in files], return_inverse=True)[1]
    angles = np.radians([[*map(int, re.findall(r"[AE]([-+]\d+)", file))] or (0, 0) for file in files])
    light = np.unique(angles, axis=0, return_inverse=True)[1].ravel()
    return FaceSet(images, person, light, np.cos(angles).prod(axis=1) >= np.cos(np.radians(25.01)))


def random_gallery(faces, people, rng, each=4):
    """Enrol some people from images in mild light, and return the recogniser and those images' places."""
    chosen = rng.choice(np.unique(faces.person), people, replace=False)
    places = np.concatenate(
        [rng.permutation(np.flatnonzero(faces.is_mild & (faces.person == n)))[:each] for n in chosen]
    )
    return hv.Recognizer().fit(faces.images[places], faces.person[places]), places


def patches_of(who, faces):
    return np.concatenate([who._model.alignment.probes(some) for some in face_images(faces.images, "rgb")])


def pair_confidences(who, faces):
    """Return what `verify` says of every pair, in one go."""
    vectors = FaceVectors.of(patches_of(who, faces), who._model.alignment)
    return who._model._verifier.confidences(vectors, vectors)


def verify_rates(who, faces):
    """Return the share of true pairs in mild light that pass, and that of pairs of strangers in each light."""
    passes, is_same = pair_confidences(who, faces) >= 0.5, faces.person[:, None] == faces.person
    true_pairs = passes[np.triu(is_same & faces.is_mild & faces.is_mild[:, None], 1)]
    by_light = (np.ix_(*[faces.light == light] * 2) for light in np.unique(faces.light))
    return true_pairs.mean(), np.array([passes[block][~is_same[block]].mean() for block in by_light])


def identify_rates(faces, people, galleries, each=4):
    """Return the share of known faces in mild light that get their name, and that of strangers in each light."""
    rng, right, named, lights = np.random.default_rng(people), [], [], []
    for _ in range(galleries):
        who, places = random_gallery(faces, people, rng, each)
        is_stranger = ~np.isin(faces.person, who.names)
        is_asked = is_stranger | faces.is_mild
        is_asked[places] = False
        asked, is_stranger = faces.where(is_asked), is_stranger[is_asked]
        nearest, confidence = who._model.nearest(patches_of(who, asked))
        right += [*((np.take(who.names, nearest) == asked.person) & (confidence >= 0.5))[~is_stranger]]
        named += [*(confidence >= 0.5)[is_stranger]]
        lights += [*asked.light[is_stranger]]
    light = np.unique(lights, return_inverse=True)[1]
    return np.mean(right), np.bincount(light, named) / np.bincount(light)
