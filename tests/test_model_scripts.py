"""Smoke tests of the scripts that train the bundled models, on drawn photos whose labels are already cached.

PyTorch is too large for the test environment, so the bundled networks stand in for the step that trains them.
"""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from helpers.stand_ins import street

SCRIPTS = Path(__file__).parents[1] / "scripts"
SHARE = 1 / 200


@pytest.mark.parametrize("name", ["face-wild", "person"])
def test_a_script_builds_a_model_from_cached_labels(shared, tmp_path, monkeypatch, name):
    monkeypatch.syspath_prepend(SCRIPTS)
    from bundled import photos, pipeline

    random, lines = np.random.default_rng(0), []
    for source in (photos.MASKS, photos.PROFESSIONS, photos.HARD_HATS, photos.CLOTHING, photos.PERSON_TRACKER):
        # The script takes the first photo of each source, and one of them must be set aside for the calibration.
        (folder := tmp_path / source.folder).mkdir(parents=True)
        named = (photos.Photo(folder / f"{number}.jpg", source) for number in range(999))
        photo = next(one for one in named if one.is_set_aside == (source is photos.PERSON_TRACKER))
        image, boxes = street(random)
        image.save(photo.path)
        (folder.parent / "labels").mkdir(exist_ok=True)
        (folder.parent / "labels" / f"{photo.path.stem}.txt").write_text("0 0.5 0.5 0.1 0.4")
        lines.append(json.dumps([photo.name, [[*np.divide(boxes["stop"], image.size * 2), 1]]]))
    for cache in ("yunet.jsonl", "detr.jsonl"):
        (tmp_path / cache).write_text("\n".join(lines))
    recipe, bundled = importlib.import_module(f"train_{name}".replace("-", "_")).RECIPE, hv.load(name)
    scenes = recipe.make_scenes(tmp_path, tmp_path, SHARE, random)
    assert all(len(scene.xyxy) == len(scene.ignore) and (scene.sizes > 0).all() for scene in scenes)
    proposer = pipeline.as_proposer(pipeline.train_cascade(recipe, scenes, rounds=8))
    networks = [(stage.patch, stage.networks) for stage in bundled._refiner.stages]
    new = hv.load(pipeline.assemble(recipe, proposer, networks, [one for one in scenes if one.is_set_aside]).to_bytes())
    assert (new.kind, new.uses_colour) == ("refined", True)
    assert (new.classes, new.min_size) == (bundled.classes, bundled.min_size)
    # The bundled model is what the script makes today, apart from the weights.
    assert new.info["refiner"]["stages"] == bundled.info["refiner"]["stages"]
    assert new.info["refiner"]["frame_boxes"] == bundled.info["refiner"]["frame_boxes"]


def test_a_crop_learns_no_object_that_lies_outside_it(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    from bundled.scenes import Scene

    xyxy = np.array([[5, 5, 45, 45], [35, 10, 65, 40], [70, 70, 90, 90]], np.float32)
    scene = Scene(Image.new("L", (100, 100)), xyxy, np.zeros(3, bool), False)
    assert scene.cropped((10, 10, 40, 40)).ignore.tolist() == [False, True, True]
