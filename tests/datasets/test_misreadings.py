"""Every item of a label file is read rightly or reported, and what is not understood never becomes background."""

# ruff: noqa: E501
# Each table row is one whole label file, which is easier to read on one line.

import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image

from haarvest._util.zips import zip_members
from haarvest.datasets import read_dataset
from haarvest.errors import DataError

BOX = (10, 20, 50, 60)
CAT, DOG = ("cat", *BOX), ("dog", 100, 10, 150, 90)
ROW, DOG_ROW = "0 .15 .4 .2 .4", "1 .625 .5 .25 .8"
NAMES = {"classes.txt": "cat\ndog"}
YAML = "train: images/train\nval: images/val\nnames: [cat, dog]\n"
SPLIT_YOLO = {
    "images/train/a.png": None,
    "labels/train/a.txt": ROW,
    "images/val/b.png": None,
    "labels/val/b.txt": DOG_ROW,
}
KITTI = "cat 0.00 0 -1.2 10.0 20.0 50.0 60.0 1.4 1.6 3.7 2.1 1.6 21.0 -1.1"
HEADER = "filename,xmin,ymin,xmax,ymax,class\n"
BNDBOX = "<bndbox><xmin>11</xmin><ymin>21</ymin><xmax>50</xmax><ymax>60</ymax></bndbox>"
VOC = f"<annotation><object><name>cat</name>{BNDBOX}</object></annotation>"
RECT = {"x": 10, "y": 20, "width": 40, "height": 40}
CAT_REGION = {"x": 5, "y": 20, "width": 20, "height": 40}
DOG_REGION = {"x": 50, "y": 10, "width": 25, "height": 80}


@pytest.fixture
def read(tmp_path):
    """Writes files, where None is an image of 200 by 100 pixels, and reads them. There is an a.png by default."""

    def write_and_read(files, path="", **options):
        for name, content in (files if None in files.values() or not files else files | {"a.png": None}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                Image.new("L", (200, 100), sum(name.encode()) % 256).save(tmp_path / name)
            else:
                text = content if isinstance(content, str | bytes) else json.dumps(content)
                (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        dataset = read_dataset(tmp_path / path, **options)
        boxes = {
            example.name.rpartition("/")[2]: [
                ("ignored" if ignore else dataset.classes[number], *np.round(box, 1).tolist())
                for number, box, ignore in zip(example.class_id, example.xyxy, example.ignore, strict=True)
            ]
            for example in dataset.examples
        }
        return boxes, "\n".join(dataset.problems).replace(f"{tmp_path}/", "")

    return write_and_read


def coco(*annotations, images=("a.png",), **more):
    images = [{"id": n} | (one if isinstance(one, dict) else {"file_name": one}) for n, one in enumerate(images)]
    annotations = [{"image_id": 0, "category_id": 1, "bbox": [10, 20, 40, 40]} | one for one in annotations]
    return {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "cat"}], **more}


def result(region, name="cat", **more):
    return {"value": region | {"rectanglelabels": [name]}, **more}


ONE_CAT = {
    "x0 to y1": {"t.csv": "image_name,width,height,x0,y0,x1,y1,label\na.png,200,100,10,20,50,60,cat"},
    "x0 and a size": {"t.csv": "file,x0,y0,w,h,label\na.png,10,20,40,40,cat"},
    "x to x2": {"t.csv": "file,x,y,x2,y2,width,height,label\na.png,10,20,50,60,200,100,cat"},
    "two sizes": {"t.csv": "file,width,height,x,y,w,h,label\na.png,200,100,10,20,40,40,cat"},
    "the box's size": {"t.csv": "file,label,xmin,ymin,xmax,ymax,width,height\na.png,cat,10,20,50,60,41,41"},
    "four corners": {"t.csv": "file,x0,y0,x1,y1,x2,y2,x3,y3,labels\na.png,12,20,50,22,48,60,10,58,cat"},
    "corners and keypoints": {"t.csv": "file,xmin,ymin,xmax,ymax,x1,y1,x2,y2,cls\na.png,10,20,50,60,20,30,40,30,cat"},
    "one cell": {"t.csv": 'image_id,width,height,bbox,source,class\na,200,100,"[10, 20, 40, 40]",lab,cat\n'
                 'gone,200,100,"[90, 20, 40, 40]",lab,cat'},
    "odd headings": {"t.csv": "photo,source,left,top,right,bottom,species\na.png,web,10,20,50,60,cat"},
    "retinanet": {"t.csv": "/old/a.png,10,20,50,60,cat", "classes.csv": "cat,0"},
    "retinanet with a last comma": {"t.csv": "a.png,10,20,50,60,cat,"},
    "named corners": {"t.csv": "file,top_left_x,top_left_y,top_right_x,top_right_y,bottom_right_x,bottom_right_y,bottom_left_x,bottom_left_y,class\na.png,12,20,50,22,48,60,10,58,cat"},
    "corners and a centre": {"t.csv": "file,x1,y1,x2,y2,x,y,w,h,class\na.png,10,20,50,60,30,40,40,40,cat"},
    "x1 and a size": {"t.csv": "file,x1,y1,width,height,class\na.png,10,20,40,40,cat"},
    "table as text": {"gt.txt": "a.png;10;20;50;60;cat"},
    "headerless makesense": {"t.csv": "cat,10,20,40,40,a.png,200,100"},
    "open images": {
        "boxes.csv": "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\na,xclick,/m/1,1,.05,.25,.2,.6,-1",
        "class-descriptions-boxable.csv": "/m/0,dog\n/m/1,cat",
    },
    "kitti": {"label_2/a.txt": KITTI, "calib/a.txt": "P0: 7 0 6 0 0 7 1 0", "image_2/a.png": None, "image_3/a.png": None},
    "kitti with a score": {"a.txt": KITTI + " 0.9"},
    "edge impulse": {"bounding_boxes.labels": {"version": 1, "boundingBoxes": {"a.png": [RECT | {"label": "cat"}]}}},
    "keypoints": {"a.txt": ROW + " .5 .9 .1 .3", "data.yaml": "names: [cat]\nkpt_shape: [2, 2]"},
    "keypoints, all hidden": {"a.txt": ROW + " .1 .3 1 0 0 0", **NAMES},
    "a polygon": {"a.txt": "0 .05 .2 .25 .2 .25 .6 .05 .6", **NAMES},
    "numbered names": {"a.txt": ROW, "pets.names": "0 cat\n1 dog"},
    "a whole file name": {"a.png.txt": ROW, **NAMES},
    "captions": {"a.txt": "A cat on 2 mats", "a.xml": VOC},
    "wrapped objects": {"a.xml": VOC.replace("<object>", "<objects><object>").replace("</object>", "</object></objects>")},
    "rolabelimg": {"a.xml": VOC.replace(BNDBOX, "<robndbox><cx>30</cx><cy>40</cy><w>40</w><h>40</h><angle>1.5708</angle></robndbox>")},
    "labelme groups": {"a.json": {"shapes": [{"label": "cat", "group_id": 0, "points": points}
                                             for points in ([[10, 20], [20, 60]], [[40, 30], [50, 40]])]}},
    "cvat groups": {"t.xml": '<annotations><image name="a.png"><polygon label="cat" group_id="2" points="10,20;20,60"/>'
                    '<polygon label="cat" group_id="2" points="40,30;50,40"/></image><image/></annotations>'},
    "storage file": {"7": {"result": [result(CAT_REGION)], "task": {"data": {"img": "s3://b/a.png"}}}},
    "completions": {"t.json": {"data": {"image": "a.png"}, "completions": [{"result": [result(CAT_REGION)]}]}},
    "taxonomy": {"t.json": [{"data": {"image": "a.png"}, "annotations": [{"result": [
        {"id": "r", "value": CAT_REGION}, {"id": "r", "value": {"taxonomy": [["pet", "cat"]]}}]}]}, {"data": {}}]},
    "a bad first item": {"t.json": [7, {"image": "a.png", "annotations": [
        {"label": "cat", "coordinates": RECT | {"x": 30, "y": 40}}]}]},
    "float ids": {"t.json": coco({"image_id": 0.0, "category_id": 1.0})},
    "a repeated id": {"t.json": coco({}, {"image_id": 5}, images=["a.png", *({"id": 5, "file_name": n} for n in "bc")])},
    "an empty file of another format": {"a.xml": "<annotation/>", "a.txt": ROW, **NAMES},
    "three formats": {"a.xml": VOC, "a.txt": ROW, "t.json": coco({})},
    "a copy with other names": {"t.csv": HEADER + "a.png,10,20,50,60,cat", "t (1).csv": HEADER + "a.png,11,20,50,60,pet"},
    "a repeated row": {"a.txt": f"{ROW}\n{ROW}", **NAMES},
    "stray files": {"a.xml": VOC, "train_log.json": "{}\n{}", "ci.yml": "a: [", "x.data": b"\xff\0", "n.txt": b"\xe9"},
    "an open quote": {"t.csv": HEADER + 'gone.png,1,1,9,9,"dog\na.png,10,20,50,60,cat\n'},
    "a namesake": {"t.csv": HEADER + "one/a.png,10,20,50,60,cat\ntwo/a.png,1,1,9,9,cat", "x/one/a.png": None},
    "a dotted name": {"a.txt": ROW, "a.1.txt": DOG_ROW, **NAMES},
}  # fmt: skip


@pytest.mark.parametrize("name", ONE_CAT)
def test_one_cat_is_read(read, name):
    assert read(ONE_CAT[name])[0] == {"a.png": [CAT]}


@pytest.mark.parametrize(
    "files",
    [
        SPLIT_YOLO | {"data.yaml": YAML, "colab.yaml": YAML.replace(": im", ": /content/im"), "yolov5s.yaml": "nc: 80"},
        SPLIT_YOLO | {"data.yaml": YAML.replace("images/train", "gone"), "mine.yaml": YAML},
        {f"pets/{name}": content for name, content in SPLIT_YOLO.items()}
        | {"images/train/c.png": None, "labels/train/c.txt": ROW, "pets.yaml": f"path: pets\n{YAML}"},
        {"o/a.txt": ROW, "o/b.txt": DOG_ROW, "o/a.png": None, "o/b.png": None, "1.txt": "data/o/a.png", "2.txt": "o/b.png"}
        | {"cfg/p.data": "classes= 2\ntrain = 1.txt\nvalid = /x/2.txt\nnames = data/p.names", "p.names": "cat\ndog"},
        {"a.txt": ROW, "b.txt": DOG_ROW, "a.png": None, "b.png": None, "train.txt": "x/a.png", "test.txt": "b.png", **NAMES},
        {"training/label_2/a.txt": KITTI, "training/label_2/b.txt": "dog 0 0 0 100 10 150 90 0 0 0 0 0 0 0"}
        | {"training/image_2/a.png": None, "training/image_2/b.png": None, "ImageSets/train.txt": "a", "ImageSets/val.txt": "b"},
        {"t.csv": HEADER + "a.png,10,20,50,60,cat\nb.png,100,10,150,90,dog", "a.png": None, "b.png": None}
        | {"ImageSets/Main/cat_train.txt": "a.png 1", "ImageSets/Main/cat_val.txt": "b.png -1"},
        {"trainval.csv": HEADER + "a.png,10,20,50,60,cat\nb.png,100,10,150,90,dog", "a.png": None, "b.png": None}
        | {"val.csv": HEADER + "b.png,100,10,150,90,dog"},
        {"pets_train/blood_test/a.png": None, "pets_train/blood_test/a.txt": ROW, **NAMES}
        | {"pets_test/b.png": None, "pets_test/b.txt": DOG_ROW},
        {"a.png": None, "b.png": None, "info.labels": {"version": 1, "files": [
            {"path": "a.png", "category": "training", "boundingBoxes": [RECT | {"label": "cat"}]},
            {"path": "b.png", "category": "testing", "boundingBoxes": [dict(x=100, y=10, width=50, height=80, label="dog")]},
        ]}},
    ],
)  # fmt: skip
def test_the_cat_is_trained_on_and_the_dog_is_held_out(read, files):
    assert read(files)[0] == {"a.png": [CAT]}
    assert read({}, split="test")[0] == {"b.png": [DOG]}


@pytest.mark.parametrize(
    "files",
    [
        {"one/a.xml": VOC, "one/a.png": None, "two/b.txt": DOG_ROW, "two/b.png": None, **NAMES},
        {"covid_test/a.txt": ROW, "covid_test/a.png": None, "kit/b.txt": DOG_ROW, "kit/b.png": None, **NAMES},
        {"t.csv": "file,annotator,animal,x1,y1,x2,y2\na,jo,cat,10,20,50,60\nb,al,dog,100,10,150,90"},
        {"t.json": [{"data": {"l": "a.png", "r": "b.png"}, "annotations": [{"result": [
            result(CAT_REGION, to_name="l"), result(DOG_REGION, "dog", to_name="r")]}]}]},
        {"t.json": [{"data": {"pages": ["a.png", "b.png"]}, "annotations": [{"result": [
            result(CAT_REGION, item_index=0), result(DOG_REGION, "dog", item_index=1)]}]}]},
        {"t.json": {name: {"filename": name, "regions": [
            {"shape_attributes": {"name": "rect"} | shape, "region_attributes": {"type": "pet", "breed": breed}}]}
            for name, breed, shape in [("a.png", "cat", RECT), ("b.png", "dog", dict(x=100, y=10, width=50, height=80))]}},
    ],
)  # fmt: skip
def test_both_animals_are_read(read, files):
    images = {} if None in files.values() else {"a.png": None, "b.png": None}
    assert read(files | images)[0] == {"a.png": [CAT], "b.png": [DOG]}


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"b.xml": "<annotation><item><xmin>1</xmin></item></annotation>"}, "b.xml, line 1"),
        ({"b.xml": "<annotation>", "b.txt": ""}, "b.xml, line 1"),
        ({"b.json": {"objects": [{"points": [1, 2]}]}}, "b.json"),
        ({"more.csv": "p,q,r,s,t\nb.png,1,2,30,40"}, "more.csv"),
        ({"more.json": '{"images": [{"file_name": "b.png"'}, "more.json, line 1"),
        ({"b.txt": "0 10 20 30 40"}, "b.txt, line 1"),
        (
            {"t.json": [{"data": {"image": "b.png"}, "annotations": [{"result": [{"value": {"vertices": []}}]}]}]},
            "task 1",
        ),
    ],
)
@pytest.mark.parametrize("config", [{}, {"data.yaml": "train: set\nnames: [cat]"}])
def test_what_is_not_understood_is_named_and_is_not_background(read, files, named, config):
    files = {f"set/{name}": content for name, content in (files | {"a.txt": ROW, "a.png": None, "b.png": None}).items()}
    boxes, problems = read(files | config | NAMES, unlabelled_is_background=True)
    assert boxes == {"a.png": [CAT]}
    assert named in problems


@pytest.mark.parametrize(
    "files",
    [
        {"a.txt": f"{ROW}\n7 .625 .5 .25 .8", **NAMES},
        {"t.json": coco({}, {"category_id": 9, "bbox": [100, 10, 50, 80]})},
        {"a.txt": f"{KITTI}\nDontCare -1 -1 -10 100 10 150 90 -1 -1 -1 -1000 -1000 -1000 -10"},
    ],
)
def test_a_box_of_no_known_class_is_ignored_and_not_background(read, files):
    assert read(files)[0] == {"a.png": [CAT, ("ignored", *DOG[1:])]}


def test_keypoints_are_told_from_polygons_without_a_config(read):
    boxes, problems = read({"a.txt": "0 .75 .5 .1 .4 .72 .4 .78 .4 -1 -1", **NAMES})
    assert boxes == {"a.png": [("cat", 140, 30, 160, 70)]}
    assert "taken as boxes with keypoints" in problems
    # Among polygons, the same row is one too.
    boxes, problems = read({"a.txt": "0 .75 .5 .1 .4 .72 .4 .78 .4\n0 .05 .2 .25 .2 .25 .6 .05 .6"})
    assert (boxes, problems) == ({"a.png": [("cat", 20, 40, 156, 50), CAT]}, "")


def test_class_names_may_start_with_a_hash_or_be_in_a_declared_encoding(read):
    xml = ('<?xml version="1.0" encoding="Shift_JIS"?>' + VOC.replace("cat", "猫")).encode("shift_jis")
    boxes, _ = read({"a.txt": ROW, "classes.txt": "#1\nlogo", "b.xml": xml, "a.png": None, "b.png": None})
    assert boxes == {"a.png": [("#1", *BOX)], "b.png": [("猫", *BOX)]}


def test_a_bad_via_row_is_named_by_its_line(read):
    shape = '"{""name"":""rect"",""x"":10,""y"":20,""width"":40,""height"":40}"'
    rows = f'a.png,{shape},"{{""k"":""cat"",""j"":undefined}}"\na.png,"{{oops",{{}}'
    boxes, problems = read({"t.csv": f"filename,region_shape_attributes,region_attributes\n{rows}"})
    assert boxes == {"a.png": [CAT]}
    assert "t.csv, line 3" in problems


def test_a_cvat_video_is_scaled_to_its_frames(read):
    meta = "<meta><task><original_size><width>400</width><height>200</height></original_size></task></meta>"
    track = '<track label="cat"><box frame="0" xtl="20" ytl="40" xbr="100" ybr="120"/></track>'
    files = {"t.xml": f"<annotations>{meta}{track}</annotations>", "frame_000000.png": None}
    assert read(files)[0] == {"frame_000000.png": [CAT]}


@pytest.mark.parametrize(
    ("info", "bbox"), [({"contributor": "Label Studio"}, [10, 20, 40, 40]), ({}, [10, 120, 40, 40])]
)
def test_upright_boxes_with_a_stored_size_are_not_rotated(read, info, bbox):
    exif, photo = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.new("L", (200, 100)).save(photo, "JPEG", exif=exif)
    labels = coco({"bbox": bbox}, images=[{"file_name": "c.jpg", "width": 200, "height": 100}], info=info)
    assert read({"t.json": labels, "c.jpg": photo.getvalue()})[0] == {"c.jpg": [("cat", 10, bbox[1], 50, bbox[1] + 40)]}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t.csv": "a.png,0,10,20,50,60\na.png,0,11,21,52,63"}, "add a header"),
        ({"t.csv": "a.png,100,50,40,40,cat"}, "add a header"),
        ({"t.csv": 'file,bbox\na.png,"[1, 2, 30, 40]"'}, "a corner or a size"),
        ({"t.csv": "file,xmin,ymin,xfar,yfar,width,height\na.png,10,20,50,60,200,100"}, "those of the whole picture"),
        ({"data.yaml": "a: &a [x, x]\nb: &b [*a, *a]\nnames: [x]\npath: *b\ntrain: ."}, "path must be a path"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(read, files, message):
    with pytest.raises(DataError, match=message):
        read(files)


def test_a_stray_file_named_like_a_split_does_not_stop_evaluation(read):
    boxes, problems = read({"a.xml": VOC, "test_log.json": "{}\n{}"}, split="test")
    assert boxes == {"a.png": [CAT]}
    assert "test_log.json, line 2" in problems
    with pytest.raises(DataError, match=r"pets_test\.json"):
        read({"pets_test.json": '{"images": [{"file_name": "b.png"', "b.png": None}, split="test")


def test_an_example_says_whether_all_its_boxes_were_read(read, tmp_path):
    read({"a.txt": f"{ROW}\n0 .5", "b.txt": ROW, "a.png": None, "b.png": None})
    assert [example.complete for example in read_dataset(tmp_path).examples] == [False, True]


def test_small_images_beside_unknown_labels_are_not_crops(tmp_path):
    for number in range(20):
        Image.new("L", (32, 32)).save(tmp_path / f"{number}.png")
    assert read_dataset(tmp_path).crops
    (tmp_path / "x.jsonl").write_text('{"file": "3.png", "at": [1, 2, 9, 9]}')
    with pytest.raises(DataError, match=r"x\.jsonl"):
        read_dataset(tmp_path)


def test_labels_that_change_beside_the_studios_copy_are_used_or_named(read):
    images = [
        {"file_name": "edited.png", "original": [[100, 10, 150, 90, "dog"]]},
        {"file_name": "both.png", "original": [[1, 1, 9, 9, "dog"]]},
        {"file_name": "copied.png", "copied": True},
    ]
    studio = coco(*({"image_id": n} for n in range(3)), images=images, studio={"images": [{"file_name": "open.png"}]})
    stems = ("edited", "both", "copied", "new", "open")
    files = {f"{stem}.png": None for stem in stems} | {f"{stem}.txt": DOG_ROW for stem in stems}
    boxes, problems = read(files | NAMES | {"haarvest-train.json": studio})
    assert boxes == {"edited.png": [CAT], "both.png": [CAT], "copied.png": [DOG], "new.png": [DOG]}
    assert problems == "both.txt: it changed after the picture was edited in haarvest-train.json, which is used instead"


def test_two_exports_with_a_copy_of_each_image_give_it_once(read, tmp_path):
    read({"voc/a.xml": VOC, "voc/a.png": None})
    (tmp_path / "yolo").mkdir()
    (tmp_path / "yolo/a.txt").write_text(ROW)
    (tmp_path / "yolo/a.png").write_bytes((tmp_path / "voc/a.png").read_bytes())
    assert len(read_dataset(tmp_path).examples) == 1


def test_zip_members_come_from_any_file_with_safe_names_and_a_limit():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in ("../up.txt", "dir\\a.txt", "__MACOSX/._a.txt", "dir/", ".hidden"):
            archive.writestr(name, "" if name.endswith("/") else "four")
    members = list(zip_members(packed, "z"))
    assert [(member.name, member.unpack()) for member in members] == [("z/up.txt", b"four"), ("z/dir/a.txt", b"four")]
    with pytest.raises(OSError, match="unpacks to more than"):
        members[0].unpack(3)
