"""Exported labels read back as they were, and exporting harms nothing."""

import os
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

from haarvest import HaarvestError
from haarvest._studio import exporting
from haarvest._studio.crops import export_crops
from haarvest._studio.exporting import export_labels
from haarvest._studio.label import Box
from haarvest.datasets import read_dataset
from helpers.studio_driver import opened

KINDS = ("yolo", "voc", "coco")
CLASSES = ("stop sign", "no", "010", "<b>&'é\"", "# 猫: [x]")
NAMES = (
    *("a.png", "a.jpg", "A.bmp", "a-2.png", "a.jpg.png", "deep/a.png", "test/images/b.png", "two words 1.png"),
    *("classes.png", "test.png", "train.png", "val_3.png", "#1.png", "猫.rf.0a.png", os.fsdecode(b"caf\xe9.png")),
)


def by_width(dataset, with_ignored=True):
    """Each picture of these tests has a width of its own, which survives renaming."""
    names = [*dataset.classes, "any class"]
    return {
        one.size[0]: [
            (names[number], ignore, [round(edge, 2) for edge in xyxy])
            for xyxy, number, ignore in zip(one.xyxy.tolist(), one.class_id, one.ignore.tolist(), strict=True)
            if with_ignored or not ignore
        ]
        for one in dataset.examples
    }


@pytest.fixture
def labelled(tmp_path):
    rng = np.random.default_rng(0)
    for number, name in enumerate((*NAMES, "begun.png")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (200 + number, 150)).save(tmp_path / name)
    store = opened(tmp_path)
    for number, name in enumerate(NAMES[1:]):
        corners = rng.integers(0, 9000, (number % 4, 2)) / 100
        boxes = np.hstack([corners, corners + rng.integers(100, 5000, corners.shape) / 100]).round(2).tolist()
        store.edit(name, [Box(str(n), tuple(b), CLASSES[(number + n) % 5]) for n, b in enumerate(boxes)], (), True)
    odd = [(0, 0, 200, 150), (5, 5, 6, 6), (-3, -0.5, 40, 40), (180, 120, 204, 155)]
    boxes = [Box(str(xyxy), xyxy, "no", model_labelled=True) for xyxy in odd]
    boxes += [Box("i", (9, 9, 30, 30), "no", ignore=True), Box("all", (50, 9, 70, 30), "", ignore=True)]
    store.edit("a.png", boxes, (), True)
    store.edit("begun.png", boxes, (), False)
    return store


@pytest.mark.parametrize("kind", KINDS)
def test_exported_labels_read_back_as_they_were(labelled, kind):
    message = export_labels(labelled, kind)
    assert f"{len(NAMES)} pictures into haarvest-{kind}/" in message
    assert ("left out (2)" in message) == (kind == "yolo")
    own, back = labelled.dataset(labelled.finished()), read_dataset(labelled.folder.root / f"haarvest-{kind}")
    assert not back.problems
    assert by_width(back) == by_width(own, with_ignored=kind != "yolo")
    assert (back.classes == own.classes) if kind != "voc" else (set(back.classes) == set(own.classes))


def test_other_readers_agree_and_see_what_a_model_labelled(labelled):
    for kind in KINDS:
        export_labels(labelled, kind)
    root = labelled.folder.root
    coco = COCO(root / "haarvest-coco/annotations/instances_train.json")
    wanted = {label.size[0]: label for label in labelled.finished().values()}
    for image in coco.imgs.values():
        label = wanted.pop(image["width"])
        assert Image.open(root / "haarvest-coco/train" / image["file_name"]).size == label.size
        for note, box in zip(coco.imgToAnns[image["id"]], label.boxes, strict=True):
            x, y, width, height = note["bbox"]
            assert (x, y, x + width, y + height) == pytest.approx(box.xyxy)
            assert coco.cats[note["category_id"]]["name"] == (box.name or "ignore")
            assert note.get("model_labelled", False) == box.model_labelled
    assert not wanted
    config = yaml.safe_load((root / "haarvest-yolo/data.yaml").read_bytes())
    assert list(config["names"].values()) == labelled.classes
    assert [Image.open(root / "haarvest-yolo" / name).width for name in config["model_labelled"]] == [200]
    assert sum(file.read_bytes().count(b"<model_labelled>") for file in root.glob("haarvest-voc/*/*.xml")) == 4


@pytest.mark.parametrize("kind", KINDS)
def test_a_test_part_stays_apart_and_a_turned_photo_is_saved_upright(tmp_path, kind):
    image = Image.new("L", (80, 40))
    image.getexif()[0x0112] = 6
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        image.save(tmp_path / split / "0.jpg", exif=image.getexif())
        (tmp_path / split / "0.txt").write_text(f"0 0.5 0.75 0.5 {0.5 if split == 'test' else 0.25}")
    export_labels(opened(tmp_path), kind)
    for split, wanted in (("train", [10, 50, 30, 70]), ("val", [10, 40, 30, 80])):
        [example] = read_dataset(tmp_path / f"haarvest-{kind}", split=split).examples
        assert Image.open(example.image).size == (40, 80)
        np.testing.assert_allclose(example.xyxy, [wanted], atol=0.002)


def test_an_export_replaces_nothing_and_is_not_taken_for_more_data(rings, monkeypatch):
    folder, store = rings[0], opened(rings[0])
    for name in ("0.png", "1.png"):
        store.edit(name, [Box("a", (1, 1, 9, 9), "ring")], (), True)
    (folder / "1.png").write_bytes(b"spoiled since")
    (folder / "haarvest-yolo").write_text("mine")
    (folder / "haarvest-yolo-2").mkdir()
    assert export_labels(store, "yolo").endswith("haarvest-yolo-3/. Skipped 1 that cannot be read, such as 1.png.")
    assert (folder / "haarvest-yolo").read_text() == "mine"
    for kind in KINDS:
        export_labels(store, kind)
    export_crops(store, "ring")
    assert [Path(one.name).relative_to(folder).as_posix() for one in read_dataset(folder).examples] == ["0.png"]
    assert len(opened(folder).folder.images) == 6

    def fill_disk(*_):
        raise OSError(28, "No space left on device")

    before = set(folder.iterdir())
    monkeypatch.setattr(exporting.shutil, "copyfile", fill_disk)
    with pytest.raises(HaarvestError, match="cannot write haarvest-coco-2: No space"):
        export_labels(store, "coco")
    assert set(folder.iterdir()) == before
