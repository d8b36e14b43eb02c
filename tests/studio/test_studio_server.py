"""The server, asked as its page asks it."""

import io
import os
import shutil
import signal
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest._detection.boxes import iou
from haarvest._methods import METHODS
from haarvest._studio.label import Box, Label
from haarvest._studio.learner import doubt
from haarvest._studio.measuring import held_out
from haarvest._studio.notices import in_plain_words
from haarvest._training import diagnostics
from helpers.studio_driver import label_first, until


def test_only_its_own_page_is_answered(rings, start):
    server = start(rings[0])
    here, edit = f"127.0.0.1:{server.port}", f"{server.prefix}api/pictures/0/label"
    assert server.url.startswith(f"http://{here}/")
    assert server.raw("GET", server.prefix, headers={"Origin": f"http://{here}"})[0] == 200
    assert server.raw("GET", server.prefix, headers={"Host": f"localhost:{server.port}"})[0] == 200
    for path in ("/", "/api/folder", "/main.js", f"{server.prefix[:-2]}/api/folder", "/%C3%A9/"):
        assert server.raw("GET", path)[0] == 403
    for headers in (
        {"Host": "other.invalid"},
        {"Host": "localhost.other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": f"http://127.0.0.1:{server.port + 1}"},
        {"Origin": "null"},
    ):
        assert server.raw("POST", edit, '{"finished": true}', headers)[0] == 403
    assert not server.state()["changed"]


def test_nothing_outside_the_folder_is_served_or_written(rings, start, tmp_path):
    folder, outside = rings[0], tmp_path / "outside"
    outside.mkdir()
    shutil.copy(folder / "0.png", outside / "private.png")
    hv.load("face").save(outside / "private.hv")
    (folder / "link.png").symlink_to(outside / "private.png")
    (folder / "link.hv").symlink_to(outside / "new.hv")
    (folder / "linked").symlink_to(outside)
    server = start(folder)
    assert [name for _, name in server.ask("folder")["pictures"]] == [f"{n}.png" for n in range(6)]
    assert len(server.state()["problems"]) == 3

    (folder / "0.png").unlink()
    (folder / "0.png").symlink_to(outside / "private.png")
    assert "outside the folder" in server.ask("pictures/0/view", status=400)["error"]
    for path in ("../server.py", "%2e%2e/server.py", "..%2fserver.py"):
        assert server.raw("GET", server.prefix + path)[0] == 404
    for name in ("../outside/private.hv", "linked/private.hv", str(outside / "private.hv")):
        server.ask("model", {"name": name}, status=400)
    server.ask("model", {"name": "face"})
    for name in ("../outside/new.hv", "linked/new", "link.hv", "", "a\0b"):
        server.ask("save", {"name": name, "replace": True}, status=400)
    assert sorted(file.name for file in outside.iterdir()) == ["private.hv", "private.png"]


def test_bad_input_is_a_message(rings, start):
    folder = rings[0]
    (folder / "5.png").write_bytes(b"not a picture")
    shutil.copy(folder / "0.png", folder / os.fsdecode(b"caf\xe9.png"))
    server = start(folder)
    box = {"id": "a", "name": "ring", "xyxy": [0, 0, 9, 9]}
    for path, body, cause in (
        ("pictures/5/view", None, "5.png: it is not a picture"),
        ("pictures/99/label", None, "no picture number 99"),
        ("pictures/0/label", b"[", "not a JSON object"),
        ("pictures/0/label", {"put": [box | {"xyxy": [0, 0, float("nan"), 9]}]}, "must be a number"),
        ("pictures/0/label", {"put": [box | {"xyxy": [9, 9, 0, 0]}]}, "at least a pixel"),
        ("pictures/0/label", {"put": [3]}, "needs xyxy"),
        ("classes", {"name": " "}, "class name"),
        ("train", {}, "nothing to learn from"),
        ("train", {"method": "magic"}, "method must be one of"),
        ("train", {"settings": {"rounds": -1}}, "rounds must be"),
        ("train", {"settings": {"negatives": "/"}}, "not a setting"),
        ("train", {"effort": "most"}, "effort must be one of"),
        ("export/voc", {}, "nothing to export"),
        ("export/pdf", {}, "one of yolo, voc, coco"),
        ("model-labels", {}, "nothing proposes boxes"),
        ("upload/picture?name=a.jpg", b"text", "cannot read a.jpg"),
        ("crops", {"name": "ring"}, "no finished picture"),
        ("save", {"name": "a.hv"}, "no model yet"),
        ("upload/model?name=page.xml", b"<html>", "page.xml: it is an HTML page"),
        ("upload/frames/1000?name=clip.mp4", b"not a video", "cannot read clip.mp4"),
    ):
        assert cause in server.ask(path, body, status=400)["error"]
    too_large = {"Content-Length": str(server.ask("folder")["limits"]["picture"] + 1)}
    assert server.raw("POST", f"{server.prefix}api/upload/test", headers=too_large)[0] == 413
    server.ask("model", {"name": "face"})
    assert "cannot read a.jpg" in server.ask("upload/test?name=a.jpg", b"text", status=400)["error"]
    server.ask("report", {}, status=400)
    assert "threshold must be" in server.ask("save", {"name": "a", "threshold": 2}, status=400)["error"]

    server.label(6, [0, 0, 50, 50])
    (folder / os.fsdecode(b"caf\xe9.png")).write_bytes(b"spoiled since")
    assert server.trained()["error"]
    assert server.label(0, finished=False)["size"] == [240, 180]


def test_it_proposes_trains_stops_reports_and_saves(rings, start):
    folder, boxes = rings
    label_first(folder, boxes[:4])
    server = start(folder)
    until(lambda: (learner := server.state()["learner"])["pictures"] == 4 and sorted(learner["leastSure"]) == [4, 5])
    assert iou([server.ask("pictures/4/proposals")[0]["xyxy"]], [boxes[4]]) > 0.6

    server.ask("train", {"effort": "quick", "settings": {"rounds": 10_000}})
    until(lambda: server.state()["training"]["rounds"] > 12)
    assert server.label(4, boxes[4], finished=False)["boxes"]
    assert "under way" in server.ask("train", {}, status=400)["error"]
    server.ask("stop", {})
    training = until(lambda: (training := server.state()["training"])["result"] and training)
    assert training["stopped"] and not training["outdated"]
    rounds = server.ask("rounds/1/0")
    assert 12 < len(rounds) < 2000
    assert all(one["feature"] and one["fitness"] for one in rounds)

    assert hv.load(folder / "haarvest-latest.hv").classes == ("ring",)
    assert "learned from 3 of the finished pictures and was measured on the other 1" in server.ask("report", {})["note"]
    saved = server.ask("save", {"name": "it's a ring", "threshold": 0.25})
    server.ask("save", {"name": "it's a ring.hv"}, status=409)
    assert hv.load(folder / saved["name"]).threshold == 0.25
    shutil.copy(folder / "5.png", folder.parent / "picture.jpg")
    printed = subprocess.check_output([sys.executable, "-c", saved["python"]], cwd=folder.parent, text=True)
    assert printed.startswith("ring ")
    shown = [box["xyxy"] for box in server.ask("pictures/5/test", {})["boxes"]]
    assert shown == hv.load(folder / saved["name"])(folder / "5.png", threshold=0).xyxy.tolist()

    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == 0


def test_every_method_trains_from_the_page(rings, start):
    folder, boxes = rings
    label_first(folder, boxes[:1])  # With one picture, no second model is trained.
    server = start(folder)
    least = {"rounds": 2, "stages": 1, "trees": 2, "leaves": 4, "generations": 2, "window": 16, "min_size": 45}
    least |= {"positive_count": 20, "negative_count": 20, "random_negatives": 100}
    for method in METHODS:
        offered = server.ask(f"methods/{method}")
        quick = {name: value for name, value in least.items() if name in offered}
        assert offered
        training = server.trained(method, **quick)
        assert training["error"] == "" and "finish two pictures" in training["result"]["advice"][0]
        assert training["showsAccuracy"] == (method == "evolve-classic")
        assert server.state()["model"]["facts"]["method"] == method
        assert server.ask("pictures/5/test", {})["size"] == [240, 180]


def test_an_opencv_cascade_opens(rings, start, shared):
    server = start(rings[0])
    cascade = min((shared / "data/cascades").glob("*.xml"), key=lambda file: file.stat().st_size)
    server.ask("upload/model?name=old.xml", cascade.read_bytes())
    assert server.state()["model"]["title"] == "old.xml"
    assert server.ask("upload/test", (rings[0] / "0.png").read_bytes())["heat"].startswith("data:image/png")


def test_pictures_are_shown_upright(tmp_path, start):
    pixels = np.zeros((40, 80), np.uint8)
    pixels[:, :40] = 255
    image = Image.fromarray(pixels)
    image.getexif()[0x0112] = 6
    image.save(tmp_path / "phone.jpg", exif=image.getexif())
    server = start(tmp_path)
    shown = np.asarray(Image.open(io.BytesIO(server.raw("GET", f"{server.prefix}api/pictures/0/view")[1])))
    assert server.ask("pictures/0/label")["size"] == [40, 80]
    np.testing.assert_allclose(shown, np.rot90(pixels, -1), atol=8)


def test_frames_are_grabbed_from_a_video(tmp_path, start):
    with av.open(tmp_path / "clip.mp4", "w") as video:
        stream = video.add_stream("mpeg4", 10, width=64, height=48)
        for number in range(25):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), 10 * number, np.uint8), "rgb24")))
        video.mux(stream.encode())
    server = start(tmp_path)
    assert "3 frames" in server.ask("frames/1000", {"name": "clip.mp4"})["message"]
    assert "5 frames" in server.ask("upload/frames/500?name=clip.mp4", (tmp_path / "clip.mp4").read_bytes())["message"]
    greys = [np.mean(Image.open(tmp_path / name)) for _, name in server.ask("folder")["pictures"]]
    assert greys == pytest.approx([0, 50, 100, 150, 200], abs=4)


def test_doubt_is_greatest_at_the_threshold():
    def of(*confidences):
        return doubt(hv.Detections(np.ones((len(confidences), 4)), confidences), 0.5)

    assert of(0.5) > of(0.99, 0.4) > of() > of(0.9) > of(0.99, 0.01)


def test_each_class_is_both_learned_and_tested_on_but_never_by_a_models_labels():
    def label(*names, by_model=False):
        return Label((9, 9), tuple(Box(name, (0, 0, 5, 5), name, model_labelled=by_model) for name in names), True)

    labels = {f"cat{n}": label("cat") for n in range(8)} | {f"none{n}": label() for n in range(4)}
    labels |= {"both0": label("cat", "dog"), "both1": label("cat", "dog"), "fox": label("fox")}
    labels |= {f"model{n}": label("cat", by_model=True) for n in range(4)}
    assert held_out(labels) == {"cat6", "cat7", "none3", "both1"}


def test_a_picture_from_elsewhere_is_added_once_and_replaces_none(rings, start):
    folder, server = rings[0], start(rings[0])
    first, second = ((folder / name).read_bytes() for name in ("0.png", "1.png"))
    numbers = [server.ask("upload/picture?name=../image.png", one)["number"] for one in (first, second, first)]
    assert numbers == [6, 7, 6]
    assert {file.read_bytes() for file in (folder / "added").iterdir()} == {first, second}


def test_trainings_warnings_are_shown_without_jargon():
    with pytest.warns(hv.HaarvestWarning) as caught:
        diagnostics.warn_of_result("ring", {"estimate": {"ap": 0.1, "objects": 50}, "look_alikes": []}, True)
        diagnostics.warn_of_small_objects("ring", np.ones((3, 2)), 20)
    shown = [in_plain_words(one.message) for one in caught]
    assert len(shown) == 2 and not any(word in text for text in shown for word in ("AP", "held-out", "_"))


def test_a_missing_folder_is_named(tmp_path):
    command = [sys.executable, "-m", "haarvest", "studio", tmp_path / "gone", "--no-browser"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert result.stderr.startswith(f"error: cannot open the folder {tmp_path / 'gone'}")
