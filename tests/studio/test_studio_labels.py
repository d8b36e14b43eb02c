"""Labels are never lost, and other readers see just the finished ones."""

import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO

from haarvest import HaarvestError
from haarvest._studio import label_file
from haarvest._studio.crops import export_crops
from haarvest._studio.folder import Folder
from haarvest._studio.label import Box, Label
from haarvest.datasets import read_dataset
from helpers.media import damaged
from helpers.stand_ins import FIXTURES
from helpers.studio_driver import opened, until

FIXTURE = FIXTURES / "labels-version-1.json"


def boxes_in(dataset):
    return {Path(example.name).name: example.xyxy.tolist() for example in dataset.examples}


def imglab(path, boxes):
    images = (
        f"<image file='{name}'><box left='{x1}' top='{y1}' width='{x2 - x1}' height='{y2 - y1}'/></image>"
        for name, (x1, y1, x2, y2) in boxes.items()
    )
    path.write_text(f"<dataset><images>{''.join(images)}</images></dataset>")


def test_only_finished_pictures_are_trained_on_wherever_they_lie(rings):
    folder, boxes = rings
    (folder / "test").mkdir()
    (folder / "3.png").rename(folder / "test/3.png")
    store = opened(folder)
    for name, box, finished in (("0.png", boxes[0], True), ("1.png", boxes[1], None), ("test/3.png", boxes[3], True)):
        store.edit(name, [Box("a", tuple(box), "ring")], (), finished)
    store.edit("2.png", [], (), True)

    wanted = {"0.png": [boxes[0]], "2.png": [], "3.png": [boxes[3]]}
    assert boxes_in(read_dataset(folder)) == boxes_in(store.dataset(store.finished())) == wanted
    coco = COCO(folder / label_file.NAME)
    assert [image["file_name"] for image in coco.imgs.values()] == ["0.png", "2.png", "test/3.png"]
    assert [note["bbox"] for note in coco.anns.values()] == [[*boxes[n][:2], 50, 50] for n in (0, 3)]
    assert opened(folder).labels == store.labels


def test_small_pictures_without_labels_wait_to_be_labelled(tmp_path):
    for number in range(30):
        Image.new("L", (64, 64)).save(tmp_path / f"{number}.png")
    assert opened(tmp_path).labels == {}
    (tmp_path / "notes.md").touch()
    assert opened(tmp_path).labels == {}


def test_deleting_the_last_box_does_not_make_a_background(rings):
    store = opened(rings[0])
    store.edit("0.png", [Box("a", (1, 1, 9, 9), "ring")], (), True)
    assert not store.edit("0.png", [], {"a"}, None).finished


edges = st.integers(-1000, 100_000).map(lambda n: n / 100)
any_box = st.builds(Box, st.text(max_size=3), st.tuples(*[edges] * 4), st.text(max_size=3), *[st.booleans()] * 3).map(
    lambda box: box._replace(ignore=box.ignore or box.crowd)
)
any_label = st.builds(
    Label,
    st.just((9, 7)),
    st.lists(any_box, max_size=3).map(tuple),
    *[st.booleans()] * 4,
    st.sampled_from([None, (), ((1, 2, 3.5, 4, "a"),)]),
)


@given(st.dictionaries(st.text(max_size=4), any_label, max_size=4))
def test_any_labels_come_back_from_the_file(labels):
    assert label_file.unpack(label_file.pack([], labels), "file")[1] == labels


def test_a_file_of_version_1_opens():
    assert label_file.unpack(FIXTURE.read_bytes(), "file") == (
        ["ring", "señal"],
        {
            "0.png": Label((240, 180), (Box("a", (10, 20, 60.5, 70), "ring"),), finished=True),
            "1.png": Label((240, 180), (Box("b", (1, 2, 30, 40), "señal", ignore=True),)),
        },
    )


def test_a_file_of_version_2_opens():
    boxes = Box("a", (10, 20, 60.5, 70), "ring"), Box("model 1", (90, 20, 140, 70), "ring", model_labelled=True)
    content = (FIXTURES / "labels-version-2.json").read_bytes()
    assert label_file.unpack(content, "file") == (["ring"], {"0.png": Label((240, 180), boxes, finished=True)})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"images": [', "line 1"),
        ('{"images": []}', "no 'studio'"),
        ('{"studio": {"version": 3}}', "later version"),
        (FIXTURE.read_text().replace("[10,", "[NaN,"), "must be a number"),
    ],
    ids=["cut", "foreign", "later", "nan"],
)
def test_a_file_that_cannot_be_read_is_refused_and_kept(rings, content, cause):
    store, file = opened(rings[0]), rings[0] / label_file.NAME
    file.write_text(content)
    for attempt in (lambda: opened(rings[0]), lambda: store.edit("0.png", [], (), True)):
        with pytest.raises(HaarvestError, match=cause):
            attempt()
    assert file.read_text() == content


@pytest.mark.filterwarnings("ignore::haarvest.HaarvestWarning")
def test_a_damaged_file_is_refused_or_can_be_worked_on(rings):
    file, rng, kept = rings[0] / label_file.NAME, np.random.default_rng(0), 0
    for number, xyxy in enumerate(rings[1][:3]):
        opened(rings[0]).edit(f"{number}.png", [Box("a", tuple(xyxy), "ring")], (), number > 0)
    whole = file.read_bytes()
    values, others = list(re.finditer(rb'[\d.]+|"[^"]*"|true', whole)), b'0 -1 1e99 null "" [] {} "\\udc80"'.split()
    for turn in range(400):
        value = rng.choice(values)
        changed = whole[: value.start()] + others[turn // 2 % len(others)] + whole[value.end() :]
        file.write_bytes(content := changed if turn % 2 else damaged(whole, rng))
        try:
            store = opened(rings[0])
        except HaarvestError as error:
            assert label_file.NAME in str(error) and file.read_bytes() == content
            continue
        store.edit("5.png", [], (), True)
        assert opened(rings[0]).labels == store.labels
        with suppress(HaarvestError):
            kept += bool(store.dataset(store.finished()).examples)
    assert kept


def test_existing_labels_open_and_are_never_written(rings):
    folder, boxes = rings
    imglab(folder / "training.xml", {"0.png": boxes[0], "1.png": boxes[1]})
    imglab(folder / "testing.xml", {"2.png": boxes[2]})
    before = {file: file.read_bytes() for file in folder.iterdir()}
    store = opened(folder)
    store.edit("1.png", [Box("0", (5, 5, 40, 40), "object")], (), None)
    store.edit("2.png", [Box("new", (5, 5, 40, 40), "object")], (), None)
    store.edit("3.png", [], (), True)

    assert before == {file: file.read_bytes() for file in before}
    assert list(opened(folder).finished(held_out=True)) == ["2.png"]
    wanted = {"0.png": [boxes[0]], "1.png": [[5, 5, 40, 40]], "3.png": []}
    assert boxes_in(read_dataset(folder)) == wanted

    imglab(folder / "training.xml", {"0.png": [1, 1, 9, 9], "1.png": [1, 1, 9, 9]})
    assert [opened(folder).labels[name].boxes[0].xyxy for name in ("0.png", "1.png")] == [(1, 1, 9, 9), (5, 5, 40, 40)]
    assert not store.conflicts and [text.split()[0] for text in opened(folder).conflicts] == ["1.png"]
    opened(folder).edit("1.png", [], (), True)
    assert not opened(folder).conflicts, "an edit after the change settles it"
    (folder / "training.xml").unlink()
    assert set(opened(folder).finished()) == set(wanted)


@pytest.mark.parametrize("name", ["stop_signs", "four_photos", "blood", "road_signs", "cars"])
def test_real_sets_open_as_the_trainer_reads_them(shared, name):
    store = opened(shared / "data/objects" / name)
    ours, theirs = store.dataset(store.finished()), read_dataset(shared / "data/objects" / name, split="train")
    assert (set(ours.classes), ours.crops) == (set(theirs.classes), theirs.crops)
    assert boxes_in(ours).keys() == boxes_in(theirs).keys()
    for (_, one), (_, other) in zip(sorted(boxes_in(ours).items()), sorted(boxes_in(theirs).items()), strict=True):
        np.testing.assert_allclose(one, other, atol=0.01)


def test_a_class_is_renamed_everywhere_and_a_second_studio_keeps_the_firsts_labels(rings):
    first, second = opened(rings[0]), opened(rings[0])
    first.edit("0.png", [Box("a", (1, 1, 9, 9), "ring")], (), True)
    second.edit("1.png", [Box("a", (1, 1, 9, 9), "ring")], (), None)
    first.name_class("hoop", "ring")
    again = opened(rings[0])
    assert again.classes == ["hoop"]
    assert [box.name for label in again.labels.values() for box in label.boxes] == ["hoop", "hoop"]


def test_a_deleted_class_stays_deleted_and_its_pictures_do_not_become_background(rings):
    folder, boxes = rings
    imglab(folder / "training.xml", {"0.png": boxes[0], "1.png": boxes[1]})
    store = opened(folder)
    store.edit("1.png", [Box("a", (1, 1, 9, 9), "dot")], (), None)
    store.delete_class("object")
    assert opened(folder).classes == ["dot"] and not opened(folder).conflicts
    assert boxes_in(read_dataset(folder)) == {"1.png": [[1, 1, 9, 9]]}


def test_a_models_labels_spare_the_users_work_when_they_come_and_when_they_go(rings):
    store, own = opened(rings[0]), Box("own", (1, 1, 9, 9), "ring")
    found = tuple(Box(f"model {n}", (20 * n, 20, 20 * n + 9, 29), "ring", model_labelled=True) for n in range(2))
    store.edit("0.png", [own], (), None)
    store.edit("1.png", [], (), True)
    assert store.add_model_labels({f"{n}.png": Label((240, 180), found, True) for n in range(5)}) == 3
    checked = [box._replace(model_labelled=False) for box in found]
    store.edit("2.png", checked, (), True)
    store.edit("3.png", checked[:1], (), None)
    opened(rings[0]).remove_model_labels()
    assert [(list(label.boxes), label.finished) for _, label in sorted(opened(rings[0]).labels.items())] == [
        ([own], False),
        ([], True),
        (checked, True),
        (checked[:1], False),
        ([], False),
    ]


def test_an_ignored_box_of_no_class_is_ignored_for_every_class(rings):
    opened(rings[0]).edit("0.png", [Box("a", (1, 1, 9, 9), "ring"), Box("b", (20, 1, 40, 9), "", True)], (), True)
    assert read_dataset(rings[0]).examples[0].class_id.tolist() == [0, -1]


def test_two_studios_at_once_lose_no_box(rings):
    def draw(name):
        store = opened(rings[0])
        for number in range(15):
            store.edit(name, [Box(str(number), (1, 1, 9, 9), "ring")], (), None)

    with ThreadPoolExecutor() as pool:
        list(pool.map(draw, ["0.png", "1.png"]))
    assert [len(label.boxes) for label in opened(rings[0]).labels.values()] == [15, 15]


def test_edits_from_two_tabs_at_once_are_all_kept(rings, start):
    server = start(rings[0])
    with ThreadPoolExecutor(4) as tabs:
        list(tabs.map(lambda x: server.label(0, [x, 0, x + 9, 9], finished=False), range(40)))
    assert sorted(box.xyxy[0] for box in opened(rings[0]).labels["0.png"].boxes) == list(range(40))


def test_killing_the_server_loses_no_answered_edit(rings, start):
    server, answered = start(rings[0]), []

    def draw():
        with suppress(OSError, HTTPException):
            for x in count():
                server.label(0, [x, 0, x + 9, 9], finished=False)
                answered.append(x)

    drawing = threading.Thread(target=draw)
    drawing.start()
    until(lambda: len(answered) > 20)
    server.close()
    drawing.join()
    assert {box.xyxy[0] for box in opened(rings[0]).labels["0.png"].boxes} >= set(answered)


def test_crops_show_the_object_or_none_of_it_and_can_be_trained_on(tmp_path):
    pixels = np.zeros((100, 160), np.uint8)
    pixels[20:50, 30:70] = 255
    for name in ("finished.png", "begun.png"):
        Image.fromarray(pixels).save(tmp_path / name)
    store = opened(tmp_path)
    for name in ("finished.png", "begun.png"):
        store.edit(name, [Box("a", (30, 20, 70, 50), "block")], (), name == "finished.png")
    assert "1 true and 10 false" in export_crops(store, "block")
    for side, value in (("true", 255), ("false", 0)):
        for file in (tmp_path / "haarvest-crops" / side).iterdir():
            np.testing.assert_array_equal(Image.open(file), np.full((30, 40), value))
    assert read_dataset(tmp_path / "haarvest-crops").crops
    assert "haarvest-crops-2/" in export_crops(store, "block")
    assert len(Folder(tmp_path).images) == 2


def test_labels_never_lead_outside_the_folder(rings, tmp_path):
    folder, boxes = rings
    shutil.copy(folder / "0.png", tmp_path / "private.png")
    imglab(folder / "labels.xml", {"../private.png": boxes[0], "1.png": boxes[1]})
    assert list(opened(folder).labels) == ["1.png"]

    (tmp_path / "other.json").write_text(json.dumps({"mine": 1}))
    (folder / label_file.NAME).symlink_to(tmp_path / "other.json")
    with pytest.raises(HaarvestError, match="outside the folder"):
        opened(folder)
