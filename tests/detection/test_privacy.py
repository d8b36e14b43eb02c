"""A saved or pickled model holds nothing by which its training images could be recognised."""

import hashlib
import pickle

import numpy as np
import pytest

import haarvest as hv
from haarvest._detection import container

QUICK = {
    "evolve": {"rounds": 2},
    "evolve-classic": {"rounds": 2, "positive_count": 100, "random_negatives": 100},
    "viola-jones": {"stages": 1, "window": 16, "positive_count": 100},
    "hog": {"mining": False, "window": 24},
    "tree": {"mining": False, "window": 12},
}


def copies(detector):
    return hv.load(detector.to_bytes()), pickle.loads(pickle.dumps(detector))


@pytest.mark.parametrize("method", QUICK)
def test_the_only_object_is_not_saved_as_a_thumbnail(method, grey, face_box):
    detector = hv.train([(grey, face_box[None])], method=method, **QUICK[method])
    assert len(np.unique(detector._arrays["0/mean"])) > 50
    for copy in copies(detector):
        assert len(np.unique(copy._arrays["0/mean"])) <= 16
        assert copy.to_bytes() == detector.to_bytes()


def test_an_older_file_loses_its_names_and_thumbnail_when_it_is_saved_again(face, grey):
    header = face.info
    header["training"]["face"]["look_alikes"] = [{"source": "patients/ada.jpg", "xyxy": [1, 2, 3, 4]}]
    older = hv.load(content := container.pack(header, face._arrays))
    assert older.info["training"]["face"]["look_alikes"][0]["source"] == "patients/ada.jpg"
    assert older._digest() == hashlib.sha256(content).hexdigest()[:16]  # As the journals of its batches have it.
    assert b"ada.jpg" not in older.to_bytes() + pickle.dumps(older)
    for copy in copies(older):
        assert len(np.unique(copy._arrays["0/mean"])) <= 16
        assert copy(grey) == older(grey)


def test_a_pickle_names_nothing_private(face):
    assert b"haarvest._" not in pickle.dumps(face)
