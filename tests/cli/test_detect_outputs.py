import json
import os
import pty
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO

from haarvest._cli.outputs.journal import Journal
from helpers.media import detect_after, encoded, files_in, relabelled, rows, rows_of, scene


def test_csv_goes_to_standard_output(run, detector, photos):
    status, out, messages = run("photos")
    assert (status, messages) == (0, "") and out.startswith("source,frame,class_name,x1,y1,x2,y2,confidence\n")
    assert [row["source"] for row in rows(out)] == photos
    for row in rows(out):
        found = detector(row["source"])
        assert (row["frame"], row["class_name"]) == ("", "face")
        numbers = [float(value) for value in list(row.values())[3:]]
        assert numbers == pytest.approx([*found.xyxy[0], found.confidence[0]], abs=0.006)


def test_counts_tell_empty_from_failed(run, photos):
    Image.new("L", (64, 64)).save("blank.png")
    status, out, messages = run("blank.png", "gone.jpg", photos[0], "--counts", "counts.csv")
    assert status == 1 and "gone.jpg" in messages and len(rows(out)) == 1
    seen = [(row["status"], row["count"], row["face"], bool(row["error"])) for row in rows_of("counts.csv")]
    assert seen == [("ok", "0", "0", False), ("failed", "", "", True), ("ok", "1", "1", False)]


def test_json_lines(run, detector, photos):
    assert run(photos[0], "gone.jpg", "--out", "new/found.jsonl")[0] == 1
    good, bad = map(json.loads, Path("new/found.jsonl").read_text().splitlines())
    assert good["detections"][0]["xyxy"] == pytest.approx(detector(photos[0]).xyxy[0], abs=0.006)
    assert good["error"] is None and bad["detections"] == [] and "gone.jpg" in bad["error"]


def test_coco_results_load_in_pycocotools(run, detector, photos):
    images = [{"id": 70 - number, "file_name": name.removeprefix("photos/")} for number, name in enumerate(photos)]
    truth = {"info": {}, "images": images, "annotations": [], "categories": [{"id": 5, "name": "face"}]}
    Path("truth.json").write_text(json.dumps(truth))
    assert run("photos", "--out", "found.json", "--coco-ids", "truth.json")[0] == 0
    loaded = COCO("truth.json").loadRes("found.json")
    for image, name in zip(images, photos, strict=True):
        (box,), (x1, y1, x2, y2) = loaded.imgToAnns[image["id"]], detector(name).xyxy[0]
        assert box["category_id"] == 5 and box["bbox"] == pytest.approx([x1, y1, x2 - x1, y2 - y1], abs=0.006)
    assert run("photos", "--out", "none.json", "--threshold", 1)[0] == 0
    assert json.loads(Path("none.json").read_text()) == []


def test_yolo_labels_drawn_pictures_and_crops_are_upright(run, detector):
    exif = Image.Exif()
    exif[0x0112] = 6
    scene().transpose(Image.Transpose.ROTATE_90).save("a.png", exif=exif)
    Image.new("L", (64, 64)).save("blank.png")
    for extra in ([], ["--draw", "drawn", "--crops", "crops"]):
        assert run("a.png", "blank.png", "--out", "labels", *extra)[0] == 0
        labels, (x1, y1, x2, y2) = files_in("labels"), detector("a.png").xyxy[0]
        expected = [0, (x1 + x2) / 384, (y1 + y2) / 256, (x2 - x1) / 192, (y2 - y1) / 128]
        assert [float(value) for value in labels.pop("a.txt").split()] == pytest.approx(expected, abs=1e-5)
        assert labels == {"blank.txt": b"", "classes.txt": b"face\n"}
    np.testing.assert_array_equal(Image.open("drawn/a.png"), detector(scene()).draw(scene()))
    np.testing.assert_array_equal(Image.open("crops/a_face_0.png"), detector(scene()).crops(scene())[0])


def test_inputs_with_one_name_never_overwrite_each_other(run):
    names = ["x/a.jpg", "y/a.jpg", "x/a.png", "x/a.webp", "x/A.jpg", "x/a-2.jpg", "classes.jpg"]
    names += [f"x/{'é' * 120}{end}.jpg" for end in "12"]
    for number, name in enumerate(names):
        Path(name).parent.mkdir(exist_ok=True)
        scene(number).save(name)
    for _ in range(2):  # A second run replaces its own files.
        status, _, messages = run(*names, "--out", "labels", "--draw", "drawn", "--crops", "crops")
        assert status == 1 and re.findall("label for (.*):", messages) == ["x/a.png", "x/a.webp", "classes.jpg"]
        assert len(set(files_in("drawn").values())) == len(files_in("drawn")) == len(names)
        assert len(files_in("crops")) == len(names)
        assert files_in("labels").keys() == {f"{name.partition('.')[0]}.txt" for name in names}


@pytest.mark.parametrize(
    "arguments",
    [
        "photos --draw photos",
        "photos/a.jpg --crops photos",
        "photos/*.jpg --draw link",
        "- --draw photos",
        "photos --counts photos/a.jpg",
        "photos --out photos/a.jpg --format csv",
        "photos --out alias.csv",
        "photos/a.jpg --out hard.csv",
        "photos --model model.hv --counts model.hv",
        "photos --out truth.json --coco-ids truth.json",
        "photos --out same.csv --counts same.csv",
        "photos --out truth",
    ],
)
def test_no_output_overwrites_an_input(run, detector, photos, arguments):
    Path("link").symlink_to("photos")
    Path("alias.csv").symlink_to("photos/a.jpg")
    os.link("photos/a.jpg", "hard.csv")
    detector.save("model.hv")
    Path("truth.json").write_text("{}")
    Path("truth").mkdir()
    Path("truth/a.txt").write_text("0 0.5 0.5 0.1 0.1")
    before = files_in(".")
    status, _, messages = run(*arguments.split(), stdin=b"photos/a.jpg")
    assert status == 2 and messages.startswith("error: ") and files_in(".") == before


def test_an_output_folder_inside_the_input_is_not_scanned(run, photos):
    for _ in range(2):
        assert [row["source"] for row in rows(run("photos", "--draw", "photos/z")[1])] == photos


def test_names_and_labels_stay_text(run, detector):
    names = ["=1+1.jpg", "+a.jpg", "-b.jpg", "@c.jpg", " =d.jpg", "\te.jpg", 'f,"g";=h\n.jpg']
    for name in names:
        Path(name).write_bytes(encoded(scene()))
    Path("model.hv").write_bytes(relabelled(detector, "=../A1"))
    assert run("--model", "model.hv", "--out", "o.csv", "--counts", "c.csv", "--crops", "crops", "--", *names)[0] == 0
    for table in (rows_of("o.csv"), rows_of("c.csv")):
        assert [os.path.normpath(row["source"]) for row in table] == names
        cells = [cell for row in table for cell in (*row, *row.values())]
        assert "'=../A1" in cells and not any(cell.lstrip(" ").startswith(tuple("=+-@\t")) for cell in cells)
    assert len(list(Path("crops").glob("*.jpg"))) == len(names)


def test_a_name_that_is_not_utf_8(run):
    Path("in").mkdir()
    Path(os.fsdecode(b"in/caf\xe9.jpg")).write_bytes(encoded(scene()))
    Path(os.fsdecode(b"in/\xff\x1b.jpg")).touch()
    status, _, messages = run("in", "--out", "o.csv", "--counts", "c.csv", "--draw", "drawn")
    assert status == 1 and "\x1b" not in messages and b"in/caf\xe9.jpg," in Path("o.csv").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_list_on_standard_input(run, photos, encoding):
    listed = f'{photos[5]}\r\n\n"{photos[0]}" \nphotos/d\n{photos[0]}'.encode(encoding)
    for extra in ([], ["--crops", "crops"]):
        status, out, _ = run("-", *extra, stdin=listed)
        assert status == 0 and [row["source"] for row in rows(out)] == [photos[i] for i in (5, 0, 3, 4, 0)]


@pytest.mark.parametrize(
    "arguments",
    ["--out a.xls", "--format yolo", "--every 0", "--threshold 2", "--angles x", "--resume", "--threads 0", "--nope"],
)
def test_wrong_usage(run, photos, arguments):
    status, out, messages = run("photos", *arguments.split())
    assert (status, out) == (2, "") and messages


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ("--draw boxed.jpg", "takes a folder"),
        ("--crops o.csv", "takes a folder"),
        ("--out boxed.jpg", "--draw"),
        ("--counts -", "name of a file"),
        ("--counts photos", "it is a folder"),
        ("--counts o.csv/c.csv", "not a writable folder"),
    ],
)
def test_a_wrong_output_is_refused_before_any_other_is_emptied(run, photos, mistake, advice):
    run("photos", "--out", "o.csv")
    before = files_in(".")
    status, _, messages = run("photos", "--out", "o.csv", *mistake.split())
    assert status and advice in messages and files_in(".") == before


def test_a_tilde_is_the_home_folder(run, photos, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert run(photos[0], "--out=~/o.csv", "--draw=~/d")[0] == 0 and list(files_in("home")) == ["d/a.jpg", "o.csv"]


def test_a_terminal_shows_the_rate_and_the_time_left(photos):
    screen, terminal = pty.openpty()
    code = f"""
import os, threading, haarvest._util.progress as progress
os.dup2({terminal}, 2)
progress._FIRST_SECONDS = 0
def counted(bar, leave=progress.ProgressBar.__exit__):
    [thread.join() for thread in threading.enumerate() if thread.daemon]
    leave(bar)
progress.ProgressBar.__exit__ = lambda bar, *_: counted(bar)
"""
    done = detect_after(code, "photos", "--out", "o.csv", pass_fds=[terminal], env=os.environ | {"TERM": "xterm"})
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen), os.close(terminal)
    assert done.returncode == 0 and "6 of 6 pictures" in shown and "/s, 0:00:00 left" in shown


def test_one_picture_needs_no_heavy_import(photos):
    done = detect_after("import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))", photos[0])
    heavy = {"av", "concurrent", "distributed", "fsspec", "rich", "scipy", "sqlite3", "tarfile", "yaml"}
    assert len(rows(done.stdout)) == 1 and not heavy & set(done.stderr.split())


def test_many_namesakes_each_try_one_name(run, photos, monkeypatch):
    tried, claim = [], Journal.claim
    monkeypatch.setattr(Journal, "claim", lambda *given: tried.append(given) or claim(*given))
    assert run(*[photos[0]] * 50, "--draw", "drawn")[0] == 0 and len(files_in("drawn")) == len(tried) == 50


def test_a_lossless_picture_is_decoded_once_for_all_outputs(run, photos, monkeypatch):
    opened, real = [], Image.open
    monkeypatch.setattr(Image, "open", lambda file: opened.append(file) or real(file))
    assert run(photos[2], "--out", "labels", "--draw", "drawn", "--crops", "crops")[0] == 0 and opened == [photos[2]]


def test_every_model_runs(run, detector, photos):
    Path("head.hv").write_bytes(relabelled(detector, "head"))
    status, out, _ = run(photos[0], "--model", "face", "--model", "head.hv", "--counts", "c.csv")
    assert status == 0 and [row["class_name"] for row in rows(out)] == ["face", "head"]
    assert [(row["face"], row["head"]) for row in rows_of("c.csv")] == [("1", "1")]


@pytest.mark.parametrize(("listed", "sources"), [("a.jpg", ["photos"]), ("photos/a.jpg", ["photos/d"])])
def test_a_namesake_does_not_get_a_coco_id(run, photos, listed, sources):
    truth = {"images": [{"id": 1, "file_name": listed}], "categories": [{"id": 1, "name": "face"}]}
    Path("truth.json").write_text(json.dumps(truth))
    status, _, messages = run(*(f"{s}/**/a.jpg" for s in sources), "--out", "o.json", "--coco-ids", "truth.json")
    assert status == 1 and "photos/d/a.jpg has no image id" in messages


def test_names_cannot_control_a_terminal():
    scene().save("a\x1b[2J.jpg")
    screen, terminal = pty.openpty()
    assert detect_after(f"import os; os.dup2({terminal}, 1)", ".", pass_fds=[terminal]).returncode == 0
    shown = os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
    assert b"a\\x1b[2J.jpg" in shown and b"\x1b" not in shown
