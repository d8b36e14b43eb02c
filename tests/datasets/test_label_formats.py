import base64
import csv
import io
import json
import multiprocessing
import os
import pickle
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

import haarvest as hv
from haarvest._image.reading import read_image
from haarvest.datasets import read_backgrounds, read_dataset
from haarvest.errors import DataError

EXPECTED = {"a.png": [("cat", 10, 20, 50, 60), ("dog", 100, 10, 150, 90)], "b.png": []}


def voc(name, *objects, size=(200, 100)):
    things = "".join(
        f"<object><name>{label}</name><difficult>{int(label == 'hard')}</difficult><bndbox><xmin>{x1}</xmin>"
        f"<ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for label, x1, y1, x2, y2 in objects
    )
    return (
        f"<annotation><filename>{name}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>\n"
        f"{things}</annotation>"
    )


CAT = ("cat", 11, 21, 50, 60)
YOLO = "0 0.15 0.4 0.2 0.4\n1 0.5 0.1 0.75 0.1 0.6 0.9\n"
HEADER = "source,x1,y1,x2,y2,class_name\n"
TABLE = HEADER + "a.png,10,20,50,60,cat\na.png,100,10,150,90,dog\nb.png,,,,,\n"


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows([json.dumps(c) if isinstance(c, list | dict) else c for c in row] for row in rows)
    return text.getvalue()


def cvat(shapes):
    return (
        "<annotations><version>1.1</version><meta><task><labels><label><name>cat</name></label></labels></task></meta>"
        f'<image id="0" name="a.png" width="200" height="100">{shapes}</image><image name="b.png"/></annotations>'
    )


def task(image, *values, **annotation):
    results = [{"original_width": 200, "original_height": 100, "value": value} for value in values]
    return {"data": {"image": image}, "annotations": [{"result": results, **annotation}]}


def via(*shapes):
    regions = [{"shape_attributes": shape, "region_attributes": {"animal": name}} for name, shape in shapes]
    return {"a.png1": {"filename": "a.png", "regions": regions}, "b.png1": {"filename": "b.png", "regions": []}}


PERCENT = [
    {"x": 5, "y": 20, "width": 20, "height": 40, "rotation": 0, "rectanglelabels": ["cat"]},
    {"points": [[50, 10], [75, 10], [60, 90]], "polygonlabels": ["dog"]},
]
UPLOAD, SERVED = "/data/upload/3/0f3a77c1-a.png", "/data/local-files/?d=my%20set/b.png"
REGIONS = [
    ("cat", {"name": "circle", "cx": 30, "cy": 40, "r": 20}),
    ("dog", {"name": "rect", "x": 100, "y": 10, "width": 50, "height": 80}),
]
FORMATS = {
    "cvat": {
        "annotations.xml": cvat(
            '<box label="cat" xtl="10.00" ytl="20.00" xbr="50.00" ybr="60.00"/><tag label="indoors"/>'
            '<polygon label="dog" points="100.0,10.0;150.0,10.0;120.0,90.0"/>'
        )
    },
    "label studio": {"project-3.json": json.dumps([task(UPLOAD, *PERCENT, {"choices": ["day"]}), task(SERVED)])},
    "label studio's json-min": {
        "project-3.json": json.dumps(
            [{"image": UPLOAD, "label": PERCENT, "annotation_id": 1}, {"image": SERVED, "annotation_id": 2}]
        )
    },
    "label studio's csv": {
        "project-3.csv": as_csv([("annotation_id", "image", "label"), (1, UPLOAD, PERCENT), (2, SERVED, "")])
    },
    "label studio's yolo": {"labels/0f3a77c1-a.txt": YOLO, "labels/5d2e91b0__b.txt": "", "classes.txt": "cat\ndog"},
    "via": {"via_project.json": json.dumps({"_via_settings": {}, "_via_img_metadata": via(*REGIONS)})},
    "via's csv": {
        "via_export.csv": as_csv(
            [("filename", "region_count", "region_shape_attributes", "region_attributes")]
            + [("a.png", 2, shape, {"kind": {name: True}}) for name, shape in REGIONS]
            + [("b.png", 0, {}, {})]
        )
    },
    "create ml": {
        "a.json": '[{"image": "old.png", "annotations": ['
        '{"label": "cat", "coordinates": {"x": 30, "y": 40, "width": 40, "height": 40}},'
        '{"label": "dog", "coordinates": {"x": 125, "y": 50, "width": 50, "height": 80}}]}]',
        "b.json": '[{"image": "b.png", "annotations": []}]',
    },
    "makesense": {
        "labels.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height\n"
        "cat,10,20,40,40,a.png,200,100\ndog,100,10,50,80,a.png,200,100\n,,,,,b.png,200,100"
    },
    "urls": {"boxes.csv": TABLE.replace("a.png", "%61.png").replace("source", "Frame")},
    "centres": {"boxes.csv": "file,class,x_center,y_center,w,h\na,cat,.15,.4,.2,.4\na,dog,.625,.5,.25,.8\nb,,,,,"},
    "voc": {"Annotations/a.xml": voc("old name.jpg", CAT, ("dog", 101, 11, 150, 90)), "Annotations/b.xml": voc("b")},
    "imglab": {
        "set.xml": r"""<dataset><images><image file='C:\Users\x\a.png'>
        <box top='20' left='10' width='40' height='40'><label>cat</label></box>
        <box top='10' left='100' width='50' height='80'><label>dog</label></box></image>
        <image file='/home/x/B.PNG'/></images></dataset>"""
    },
    "coco": {
        "coco.json": json.dumps(
            {
                "images": [{"id": 7, "file_name": "a.png"}, {"id": 3, "file_name": "b.png"}],
                "categories": [{"id": 0, "name": "pets"}, {"id": 5, "name": "cat"}, {"id": 2, "name": "dog"}],
                "annotations": [
                    {"image_id": 7, "category_id": 5, "bbox": [10, 20, 40, 40]},
                    {"image_id": 7, "category_id": 2, "segmentation": [[100, 10, 150, 10, 120, 90]]},
                ],
            }
        )
    },
    "labelme": {
        "a.json": json.dumps(
            {
                "imagePath": "..\\images\\a.png",
                "shapes": [
                    {"label": "cat", "shape_type": "circle", "points": [[30, 40], [42, 56]]},
                    {"label": "dog", "shape_type": "rectangle", "points": [[150, 90], [100, 10]]},
                ],
            }
        ),
        "b.json": '{"imagePath": "b.png", "shapes": []}',
    },
    "yolo": {"labels/a.txt": YOLO, "labels/b.txt": "", "classes.txt": "cat\ndog\n"},
    "yolo with yaml": {"labels/a.txt": YOLO, "data.yaml": "path: /gone\ntrain: ../set/images\nnames: [cat, dog]"},
    "csv": {"boxes.csv": TABLE},
    "spreadsheet": {
        "boxes.csv": "\ufeffMy boxes;;\r\n\r\nFilename;Width;Height;Class;XMin;YMin;XMax;YMax\r\n"
        "a.png;200;100; cat ;10,0;20;50;60\r\n;;;;;;;\r\na.png;200;100;dog;100;10;150;90\r\nb.png;200;100;;;;;\r\n"
    },
}


def write(folder, files, pictures=("images/a.png", "images/b.png")):
    for name in (*files, *pictures):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name in pictures:
        Image.new("L", (200, 100), 77).save(folder / name)
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def boxes_of(dataset):
    return {
        example.name.rpartition("/")[2]: [
            (dataset.classes[number], *np.round(box, 2).tolist())
            for number, box in zip(example.class_id, example.xyxy, strict=True)
        ]
        for example in dataset.examples
    }


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_boxes(tmp_path, name, zipped):
    litter = {".DS_Store": b"\0", "images/Thumbs.db": b"\0", "images/._a.png": b"\0", "README.txt": "Hello"}
    path = write(tmp_path / "sét", FORMATS[name] | litter)
    if zipped:
        path = shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "sét")
    dataset = read_dataset(path)
    assert boxes_of(dataset) == EXPECTED
    assert len(dataset.problems) == (name in ("yolo with yaml", "cvat", "via", "via's csv"))  # b.png is background.
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda e: read_image(e.image).pixels.mean(), dataset.examples * 8)) == {77}
    assert read_image(pickle.loads(pickle.dumps(dataset)).examples[0].image).width == 200


@pytest.mark.parametrize("name", FORMATS)
def test_pictures_may_be_elsewhere(tmp_path, name):
    write(tmp_path / "far", {})
    assert boxes_of(read_dataset(write(tmp_path / "set", FORMATS[name], ()), tmp_path / "far")) == EXPECTED


@pytest.mark.parametrize("name", FORMATS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.integers(0, 999), st.integers(0, 6), st.sampled_from([*'"\n,<-[9\0é', "", "nan", "1e99", "null", "{}"]))
def test_damaged_labels_give_sound_boxes_or_a_clear_error(tmp_path, name, start, length, insert):
    file, text = next(iter(FORMATS[name].items()))
    start %= len(text)
    try:
        dataset = read_dataset(write(tmp_path, FORMATS[name] | {file: text[:start] + insert + text[start + length :]}))
    except DataError as error:
        assert str(tmp_path) in str(error)
    else:
        boxes = np.vstack([example.xyxy for example in dataset.examples])
        assert np.isfinite(boxes).all()
        assert (boxes[:, 2:] > boxes[:, :2]).all()


def test_bad_boxes_and_pictures_are_listed_and_the_rest_is_read(tmp_path):
    rows = [
        "a.png,5,5,5,9",
        "a.png,300,0,320,9",
        "a.png,x,0,9,9",
        "gone.png,0,0,9,9",
        "b.png,9,9,1,1",
        "a.png,-2,0,9,9",
    ]
    table = HEADER + "".join(f"{row},cat\n" for row in [*rows, "bad.png,0,0,9,9"])
    dataset = read_dataset(write(tmp_path, {"boxes.csv": table, "bad.png": "text"}))
    assert boxes_of(dataset) == {"a.png": [("cat", -2, 0, 9, 9)]}
    for cause in [*(f"boxes.csv, line {line}:" for line in range(2, 7)), "bad.png"]:
        assert sum(cause in problem for problem in dataset.problems) == 1
    assert dataset.unread == 2


def test_a_picture_without_labels_is_not_background(tmp_path):
    dataset = read_dataset(write(tmp_path, {"a.xml": voc("a.png", CAT, ("cat", 5, 5, 5, 5))}))
    assert list(boxes_of(dataset)) == ["a.png"]
    assert "a.xml, line 3: it is empty" in dataset.problems[0]
    assert "b.png: it has no labels" in dataset.problems[1]


def test_selecting_classes_keeps_flags_and_the_other_boxes(tmp_path):
    rows = "a.png,0,0,9,9,dog,0\na.png,1,1,9,9,cat,0\na.png,2,2,9,9,cat,1\na.png,3,3,9,9,,1\n"
    write(tmp_path, {"boxes.csv": "source,x1,y1,x2,y2,class_name,iscrowd\n" + rows})
    [example] = read_dataset(tmp_path, classes=["cat"]).examples
    assert (example.class_id.tolist(), example.ignore.tolist()) == ([0, 0, -1], [False, True, True])
    assert (example.crowds.tolist(), example.others.tolist()) == ([1, 2], [[0, 0, 9, 9]])
    with pytest.raises(DataError, match="no class 'cow'; their classes are: cat, dog"):
        read_dataset(tmp_path, classes=["cow"])


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": voc("a.png", CAT), "b.xml": voc("b.png", CAT)}
        | {"ImageSets/Main/trainval.txt": "a\nb", "ImageSets/Main/val.txt": "b"},
        {"Annotations/a.xml": voc("a.png", CAT), "Annotations/b.xml": voc("b.png", CAT)}
        | {"ImageSets/Main/train.txt": "a", "ImageSets/Main/test.txt": "b"},
        {"Annotations/day 1/a.xml": voc("a.png", CAT), "Annotations/day 1/b.xml": voc("b.png", CAT)}
        | {"ImageSets/Main/Train.txt": "day 1/a", "ImageSets/Main/Validation.txt": "day 1/b"},
        {"train_labels.csv": HEADER + "a.png,0,0,9,9,cat", "test_labels.csv": HEADER + "b.png,0,0,9,9,cat"},
        {"all.csv": HEADER + "a.png,0,0,9,9,cat\nb.png,0,0,9,9,cat", "valid.csv": HEADER + "b.png,0,0,9,9,cat"},
        {"all.csv": "file,x1,y1,x2,y2,split\na.png,0,0,9,9,TRAIN\nb.png,0,0,9,9,validation"},
        {"labels/train/a.txt": YOLO, "labels/val/b.txt": YOLO},
        {"labels/a.txt": YOLO, "labels/b.txt": YOLO, "1.txt": "./images/a.png", "2.txt": "/x/b.png"}
        | {"data.yaml": "train: 1.txt\nval: 2.txt\ntest: gone\nnames: {0: cat, 1: no}"},
    ],
)
def test_the_sets_own_split_is_kept(tmp_path, files):
    write(tmp_path, files)
    assert list(boxes_of(read_dataset(tmp_path))) == ["a.png"]
    assert list(boxes_of(read_dataset(tmp_path, split="test"))) == ["b.png"]


@pytest.mark.parametrize("broken", [{"training.xml": "<dataset>"}, {"train.csv": "a,b\n1,2"}, {"train.json": "{"}])
def test_a_broken_train_part_is_not_replaced_by_the_test_part(tmp_path, broken):
    with pytest.raises(DataError, match=next(iter(broken))):
        read_dataset(write(tmp_path, broken | {"test.csv": TABLE}))


def test_pictures_of_one_name_stay_with_their_part(tmp_path):
    files = {f"labels/{part}/a.txt": YOLO for part in ("train", "val")}
    write(tmp_path, files, ["images/train/a.png", "images/val/a.png"])
    assert read_dataset(tmp_path).examples[0].name.endswith("images/train/a.png")
    assert read_dataset(tmp_path / "labels/val").examples[0].name.endswith("images/val/a.png")


def test_labels_follow_a_resized_or_turned_picture(tmp_path):
    write(tmp_path, {"a.xml": voc("a.png", CAT, size=(400, 200)), "c.xml": voc("c.jpg", CAT)}, ["a.png"])
    pixels, exif = np.zeros((100, 200), np.uint8), Image.Exif()
    pixels[20:60, 10:50], exif[0x0112] = 255, 6
    Image.fromarray(pixels).save(tmp_path / "c.jpg", exif=exif)
    resized, turned = read_dataset(tmp_path).examples
    assert resized.xyxy.tolist() == [[5, 10, 25, 30]]
    x1, y1, x2, y2 = turned.xyxy[0].astype(int)
    assert read_image(turned.image).pixels[y1:y2, x1:x2].min() > 200


def test_labelme_may_hold_its_own_picture(tmp_path):
    content = base64.b64encode((write(tmp_path / "far", {}) / "images/a.png").read_bytes()).decode()
    labels = json.loads(FORMATS["labelme"]["a.json"]) | {"imageData": content}
    assert read_dataset(write(tmp_path / "set", {"a.json": json.dumps(labels)}, ())).examples[0].size == (200, 100)


def test_opencv_lists(tmp_path):
    files = {"info.dat": "pos\\my a.png 2 10 20 40 40  0 0 9 9\n", "bg.txt": "C:\\x\\neg\\b.png\r\n"}
    dataset = read_dataset(write(tmp_path, files, ["pos/my a.png", "neg/b.png"]))
    assert boxes_of(dataset) == {"my a.png": [("object", 10, 20, 50, 60), ("object", 0, 0, 9, 9)], "b.png": []}
    assert not dataset.crops
    assert [example.name for example in read_backgrounds(tmp_path / "bg.txt")] == [dataset.examples[1].name]


@pytest.mark.parametrize("size", [(24, 24), (40, 16), (18, 36)])
def test_a_vec_files_shape_is_found_from_its_pixels(tmp_path, size):
    noise = np.random.default_rng(0).integers(256, size=(9, 5, 5), dtype=np.uint8)
    samples = [np.asarray(Image.fromarray(small).resize(size)) for small in noise]
    content = struct.pack("<iihh", 9, size[0] * size[1], 0, 0) + b"".join(
        b"\0" + s.astype("<i2").tobytes() for s in samples
    )
    dataset = read_dataset(write(tmp_path, {"pos.vec": content}, ()))
    np.testing.assert_array_equal([example.image for example in dataset.examples], samples)


@pytest.mark.parametrize("names", [("true", "false"), ("Pos", "Neg"), ("p", "n"), ("positive_images", "negatives")])
def test_folders_of_crops(tmp_path, names):
    dataset = read_dataset(write(tmp_path, {}, [f"{names[0]}/a.png", f"{names[1]}/b.png"]), classes=["car"])
    assert dataset.crops
    assert boxes_of(dataset) == {"a.png": [("car", 0, 0, 200, 100)], "b.png": []}


def test_pairs_survive_a_generator_that_reuses_its_buffer():
    def frames(buffer):
        for shade, boxes in enumerate([[1, 1, 9, 9], hv.Detections([[0, 0, 5, 5]], class_name=["cat"]), []]):
            buffer[:] = shade
            yield buffer, boxes

    dataset = read_dataset(frames(np.empty((20, 20), np.uint8)))
    assert [example.image.max() for example in dataset.examples] == [0, 1, 2]
    assert list(boxes_of(dataset).values()) == [[("object", 1, 1, 9, 9)], [("cat", 0, 0, 5, 5)], []]
    assert read_dataset(dataset) is dataset


def test_backgrounds_come_in_every_form_and_a_bad_one_is_named(tmp_path):
    image = write(tmp_path, {"bad.jpg": ""}) / "images/a.png"
    pixels = np.zeros((9, 9, 3), np.uint8)
    with image.open("rb") as file:
        for one in (image, image.read_bytes(), file, pixels, Image.new("L", (9, 9))):
            assert len(read_backgrounds(one)) == 1
    assert len(read_backgrounds(iter([pixels, image.parent]))) == 3
    with pytest.warns(hv.HaarvestWarning, match="bad.jpg: it is empty"):
        assert len(read_backgrounds(tmp_path)) == 2


@pytest.mark.parametrize(
    ("data", "message"),
    [("gone", "no such file"), ("images", "found no labels"), ("bad.zip", "not a zip"), ("e.xml", "entities")],
)
def test_what_is_not_labels_is_explained(tmp_path, data, message):
    write(tmp_path, {"bad.zip": "text", "e.xml": "<!DOCTYPE a [<!ENTITY e 'x'>]><annotation/>"})
    with pytest.raises(DataError, match=message):
        read_dataset(tmp_path / data)


def test_names_that_look_the_same_are_one_class(tmp_path):
    names = ["café cup", "cafe\u0301\xa0cup", "café  cup\u200b"]
    rows = "".join(f"a.png,{n},0,９.５,9,{name}\n" for n, name in enumerate(names))
    dataset = read_dataset(write(tmp_path, {"boxes.csv": HEADER + rows}) / "boxes.csv")
    assert boxes_of(dataset) == {"a.png": [("café cup", n, 0, 9.5, 9) for n in range(3)]}
    assert not dataset.problems


@pytest.mark.parametrize("slip", ["DOG", "dog.", "ｄｏｇ", ""])
def test_a_name_that_may_be_a_slip_is_pointed_out(tmp_path, slip):
    table = f"{HEADER}a.png,0,0,9,9,dog\na.png,1,1,9,9,{slip}\n"
    dataset = read_dataset(write(tmp_path, {"boxes.csv": table}) / "boxes.csv")
    [problem] = dataset.problems
    assert "line 3" in problem
    assert set(dataset.classes) == {"dog", slip or "object"}


@pytest.mark.parametrize(("name", "ignored"), [("dog", "Dog"), ("", "blurred")])
def test_an_ignored_box_is_not_background_for_its_spelling(tmp_path, name, ignored):
    table = f"source,x1,y1,x2,y2,class_name,ignore\na.png,0,0,9,9,{name},0\na.png,1,1,9,9,{ignored},1\n"
    [example] = read_dataset(write(tmp_path, {"boxes.csv": table})).examples
    assert (example.ignore.tolist(), len(example.others)) == ([False, True], 0)


def test_a_coco_category_with_no_name_is_called_by_its_id(tmp_path):
    text = FORMATS["coco"]["coco.json"].replace('"cat"', "null")
    assert read_dataset(write(tmp_path, {"coco.json": text})).classes == ("5", "dog")


def test_a_table_with_no_rows_is_named(tmp_path):
    with pytest.raises(DataError, match=r"boxes\.csv: it has a header but no rows"):
        read_dataset(write(tmp_path, {"boxes.csv": HEADER}))


@pytest.mark.parametrize(
    ("val", "trained", "part"), [("images/more", ["a.png"], "val"), ("images", ["a.png", "b.png"], "train")]
)
def test_a_yolo_val_part_is_never_made_of_trained_pictures(tmp_path, val, trained, part):
    files = {"labels/a.txt": YOLO, "labels/more/b.txt": YOLO, "data.yaml": f"train: images\nval: {val}\nnames: [a, b]"}
    write(tmp_path, files, ["images/a.png", "images/more/b.png"])
    assert list(boxes_of(read_dataset(tmp_path))) == trained
    assert read_dataset(tmp_path / "data.yaml", split="test").split == part


def test_the_studios_labels_come_before_older_ones(tmp_path):
    older = FORMATS["imglab"]["set.xml"].replace("cat", "old")
    write(tmp_path, {"training.xml": older, "haarvest-train.json": FORMATS["coco"]["coco.json"]})
    assert boxes_of(read_dataset(tmp_path)) == EXPECTED


@pytest.mark.parametrize("degrees", [30, 90, 200])
def test_rotated_shapes_get_the_box_around_them(tmp_path, degrees):
    def turned(points, pivot):
        matrix = cv2.getRotationMatrix2D(pivot, -degrees, 1)  # OpenCV's angles are anticlockwise.
        moved = cv2.transform(np.float64([points]), matrix)[0]
        return [*moved.min(0), *moved.max(0)]

    corners = [(80, 40), (110, 40), (80, 56), (110, 56)]
    ellipse = [(95 + 15 * np.cos(t), 48 + 8 * np.sin(t)) for t in np.linspace(0, 7, 999)]
    box, oval = turned(corners, (95, 48)), turned(ellipse, (95, 48))
    rotation = {"rotation": degrees}
    note = {"image_id": 1, "bbox": [80, 40, 30, 16], "attributes": rotation}
    cases = {
        "box.xml": (cvat(f'<box xtl="80" ytl="40" xbr="110" ybr="56" rotation="{degrees}"/>'), box),
        "oval.xml": (cvat(f'<ellipse cx="95" cy="48" rx="15" ry="8" rotation="{degrees}"/>'), oval),
        "coco.json": ({"images": [{"id": 1, "file_name": "a.png"}], "annotations": [note]}, box),
        "box.json": ([task("a.png", dict(x=40, y=40, width=15, height=16, **rotation))], turned(corners, (80, 40))),
        "oval.json": ([task("a.png", dict(x=47.5, y=48, radiusX=7.5, radiusY=8, **rotation))], oval),
        "via.json": (via(("", dict(name="ellipse", cx=95, cy=48, rx=15, ry=8, theta=np.radians(degrees)))), oval),
    }
    for file, (content, expected) in cases.items():
        write(tmp_path, {file: content if isinstance(content, str) else json.dumps(content)})
        np.testing.assert_allclose(read_dataset(tmp_path / file).examples[0].xyxy, [expected], atol=0.01, err_msg=file)


def test_cvats_tracks_label_the_frames_that_they_are_in(tmp_path):
    boxes = "".join(f'<box frame="{n}" outside="{n // 2}" xtl="{n}" ytl="0" xbr="9" ybr="9"/>' for n in range(3))
    labels = f'<annotations><track label="car">{boxes}</track></annotations>'
    dataset = read_dataset(write(tmp_path, {"annotations.xml": labels}, [f"frame_00000{n}.PNG" for n in range(3)]))
    assert boxes_of(dataset) == {f"frame_00000{n}.PNG": [("car", n, 0, 9, 9)] for n in range(2)}


def test_a_skipped_label_studio_task_is_not_background(tmp_path):
    tasks = [task("/data/upload/1/9c1d22ab-my_cat_1.png", PERCENT[0]), task("b.png", was_cancelled=True)]
    dataset = read_dataset(write(tmp_path, {"tasks.json": json.dumps(tasks)}, ["my cat (1).png", "b.png"]))
    assert list(boxes_of(dataset)) == ["my cat (1).png"]
    assert "b.png has no annotation" in dataset.problems[0]


def test_a_date_is_not_taken_for_label_studios_prefix(tmp_path):
    with pytest.raises(DataError, match="was not found"):
        read_dataset(write(tmp_path, {"boxes.csv": HEADER + "20240131-a.png,0,0,9,9,cat"}))


def test_many_unlabelled_pictures_are_counted(tmp_path):
    problems = read_dataset(write(tmp_path, {"0.xml": voc("0", CAT)}, [f"{n}.png" for n in range(51)])).problems
    assert len(problems) == 20 and problems[-1].endswith("the same goes for 30 more")


@pytest.mark.parametrize(
    ("file", "hint"), [("boxes.xlsx", "save it as CSV"), ("set.tar.gz", "unpack it"), ("obj_data/a.txt", "--images")]
)
def test_labels_that_cannot_be_used_as_they_are_get_a_hint(tmp_path, file, hint):
    with pytest.raises(DataError, match=hint):
        read_dataset(write(tmp_path, {file: YOLO}, ()))


def test_a_zip_from_macos_keeps_its_accents(tmp_path):
    write(tmp_path / "set", {"boxes.csv": HEADER + "café.png,0,0,9,9,cat"}, ["cafXX.png"])
    packed = Path(shutil.make_archive(tmp_path / "packed", "zip", tmp_path / "set"))
    packed.write_bytes(packed.read_bytes().replace(b"cafXX", "café".encode()))  # UTF-8, and no flag that says so.
    assert list(boxes_of(read_dataset(packed))) == ["café.png"]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_processes_read_one_zip_at_once(shared):
    examples = read_dataset(shared / "data/people/inria_crops.zip").examples[:400]
    expected = [example.image.content() for example in examples]

    def check():
        assert [example.image.content() for example in examples * 3] == expected * 3

    workers = [multiprocessing.get_context("fork").Process(target=check) for _ in range(3)]
    for worker in workers:
        worker.start()
    assert [worker.join() or worker.exitcode for worker in workers] == [0, 0, 0]


def test_pipes_loops_and_forbidden_folders_do_not_spoil_the_rest(tmp_path, monkeypatch):
    def scandir(folder, real=os.scandir):
        if folder.endswith("private"):
            raise PermissionError(13, "Permission denied")
        return real(folder)

    write(tmp_path, FORMATS["csv"] | {"private/more.csv": TABLE})
    os.mkfifo(tmp_path / "pipe.xml")
    (tmp_path / "loop").symlink_to("loop")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        dataset = read_dataset(tmp_path)
    assert boxes_of(dataset) == EXPECTED
    assert dataset.problems == (f"{tmp_path}/private: cannot be listed: Permission denied",)
