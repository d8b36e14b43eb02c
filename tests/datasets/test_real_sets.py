import csv
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

from haarvest._image.reading import read_image
from haarvest.datasets import read_dataset
from haarvest.datasets._sizes import upright_size


@pytest.mark.parametrize(
    ("name", "pictures"), [("four_photos", 4), ("stop_signs", 37), ("cars", 1050), ("blood", 100), ("road_signs", 350)]
)
def test_the_train_part_is_apart_and_the_test_part_is_the_published_truth(shared, name, pictures):
    folder = shared / "data/objects" / name
    train, test = read_dataset(folder), read_dataset(folder, split="test")
    assert len(train.examples) == pictures
    assert not train.problems
    with (folder / "truth.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert not {Path(example.name).name for example in train.examples} & {row["source"] for row in rows}
    assert sum(len(example.xyxy) for example in test.examples) == len(rows)
    for example in test.examples:
        own = [row for row in rows if row["source"] == Path(example.name).name]
        boxes = [[float(row[key]) for key in ("x1", "y1", "x2", "y2")] for row in own]
        np.testing.assert_allclose(example.xyxy, np.reshape(boxes, (-1, 4)), atol=0.06)
        if len(test.classes) > 1:
            assert [test.classes[number] for number in example.class_id] == [row["class_name"] for row in own]


def test_coco_is_read_as_pycocotools_reads_it(shared):
    dataset, oracle = (
        read_dataset(shared / "data/formats/coco"),
        COCO(shared / "data/formats/coco/_annotations.coco.json"),
    )
    for number, example in enumerate(dataset.examples):
        notes = oracle.imgToAnns[number]
        assert [[x, y, x2 - x, y2 - y] for x, y, x2, y2 in example.xyxy.tolist()] == [note["bbox"] for note in notes]
        assert [dataset.classes[n] for n in example.class_id] == [oracle.cats[n["category_id"]]["name"] for n in notes]


def test_a_vec_file_that_claims_too_much(shared):
    dataset = read_dataset(shared / "data/formats/pos.vec")
    assert [example.size for example in dataset.examples] == [(24, 24)] * 253
    assert "claims 1000 samples, but it holds 253" in dataset.problems[0]


def test_sizes_from_headers_are_those_of_the_decoded_pictures(shared):
    paths = [path for path in (shared / "data/formats").glob("*/*") if path.suffix in (".jpg", ".png")]
    assert len(paths) > 40
    assert [upright_size(path) for path in paths] == [read_image(path)[1:3] for path in paths]
