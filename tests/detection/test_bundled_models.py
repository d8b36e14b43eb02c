"""The bundled models keep their accuracy, by the independent scorer."""

import runpy

import numpy as np
from PIL import Image

import haarvest as hv


def test_the_face_model_on_cmu_mit(shared, face):
    scorer, folder = runpy.run_path(str(shared / "score.py")), shared / "data/faces/cmu_mit"
    rows = [
        {"source": path.name, "confidence": one.confidence} | dict(zip(("x1", "y1", "x2", "y2"), one.xyxy, strict=True))
        for path in (folder / "images").iterdir()
        for one in face(path, threshold=0)
    ]
    truth = scorer["read"](folder / "truth.csv")
    assert scorer["score"](truth, rows, 0.3)["ap"] >= 0.96
    at_default = scorer["score"](truth, [row for row in rows if row["confidence"] >= face.threshold], 0.3)
    assert at_default["recall"] >= 0.9
    assert at_default["false_positives"] <= 15


def test_the_person_model_on_held_out_crops(shared, request):
    examples = runpy.run_path(str(request.config.rootpath / "scripts/train_person.py"))["inria"](held_out=True).examples
    person, is_person = hv.load("person"), np.array([len(one.xyxy) > 0 for one in examples])
    is_taken = person.classify([Image.fromarray(one.image) for one in examples]).is_object
    assert is_taken[is_person].mean() > 0.7
    assert is_taken[~is_person].mean() < 0.05
