"""Tracks, lines, zones, tilts and the window, in `batch` and the command."""

import json
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest._cli.outputs.formats import Csv
from helpers.media import files_in, relabelled, rows, rows_of, scene, write_video

WALK = [scene(number) for number in (*range(10), *range(9, 2, -1))]  # The centre goes from x = 47 to 119, and to 71.


@pytest.fixture
def video():
    return write_video("a.mp4", WALK)


def test_a_batch_tracks_as_a_tracker_does(detector, video):
    tracker = hv.Tracker(threshold=detector.threshold)
    expected = [tracker.update(result.detections) for result in detector.batch(video, threshold=0)]
    assert [found.tracker_id.tolist() for found in expected] == [[1]] * len(WALK)
    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            *results, gone = detector.batch([video, video, "gone.jpg"], executor, track=True)
            assert [result.detections for result in results] == expected * 2
            assert gone.detections.tracker_id.shape == (0,)


def test_results_can_carry_their_pictures(detector, video):
    scene().convert("L").save("grey.png")
    sources = [np.asarray(scene())[..., ::-1], "grey.png", video]
    array, grey, frame, *_ = detector.batch(sources, order="bgr", keep_images=True)
    assert np.array_equal(array.image, scene()) and grey.image.shape == (128, 192, 3) and frame.image.flags.writeable
    assert abs(frame.image - np.asarray(WALK[0], int)).mean() < 4
    assert (pickle.loads(pickle.dumps(array)).image == array.image).all()
    assert len(array) == 5 and next(detector.batch(video)).image is None


def test_every_format_has_the_tracks(run, video):
    for name in ("a.csv", "a.jsonl", "a.json", "a.txt"):
        assert run(video, "--track", "--out", name)[0] == 0
    table, mot = rows_of("a.csv"), np.loadtxt("a.txt", delimiter=",")
    lines = [json.loads(line)["detections"][0] for line in Path("a.jsonl").read_text().splitlines()]
    for boxes in (table, lines, json.loads(Path("a.json").read_text())):
        assert [int(box["tracker_id"]) for box in boxes] == [1] * len(WALK)
    x1, y1, x2, y2 = np.array([line["xyxy"] for line in lines]).T
    expected = np.c_[1 : len(WALK) + 1, [1] * len(WALK), x1 + 1, y1 + 1, x2 - x1, y2 - y1]
    np.testing.assert_allclose(mot[:, :6], expected, atol=0.02)
    assert mot.shape[1] == 10 and "tracker_id" not in run(video)[1]


def test_a_folder_of_frames_is_tracked_drawn_and_cropped(run, video):
    Path("frames").mkdir()
    for number, image in enumerate(WALK[:4]):
        image.save(f"frames/{number}.png")
    status, out, _ = run("frames", "--format", "mot", "--draw", "drawn", "--crops", "crops")
    assert status == 0 and [line[:4] for line in out.splitlines()] == ["1,1,", "2,1,", "3,1,", "4,1,"]
    assert (
        len(files_in("drawn")) == len(files_in("crops")) == 4
        and Image.open("drawn/3.png").tobytes() != WALK[3].tobytes()
    )
    for sources in ((video, video), (".",)):
        status, _, messages = run(*sources, "--format", "mot")
        assert status == 2 and "one video or one folder" in messages


def test_lines_and_zones_are_counted_by_class_and_drawn(run, detector, video):
    Path("head.hv").write_bytes(relabelled(detector, "head"))
    shapes = "--line", "91,0,91,128", "--line", "59, 0, 59, 128", "--zone", "100,10,180,120"
    models = "--model", "face", "--model", "head.hv"
    status, _, messages = run(video, video, *models, *shapes, "--counts", "c.csv", "--draw", "drawn")
    table = rows_of("c.csv")
    assert status == 0 and table[: len(WALK)] == table[len(WALK) :] and messages.count("crossings in a.mp4") == 2
    names = "line 1 right", "line 1 left face", "line 2 right head", "line 2 left"
    assert [table[-1][name] for name in names] == ["2", "1", "1", "0"] and "1 face, 1 head" in messages
    assert "".join(row["zone 1 face"] for row in table[7:13]) == "111111" and table[0]["zone 1"] == "0"
    frame = cv2.VideoCapture("drawn/a.mp4").read()[1]
    assert frame[30:90, 179:182].max(axis=1).min() > 190


def test_a_zone_needs_no_video(run, photos):
    assert run(photos[0], photos[5], "gone.jpg", "--zone", "0,0,70,0,70,128,0,128", "--counts", "c.csv")[0] == 1
    assert [row["zone 1"] for row in rows_of("c.csv")] == ["1", "0", ""]
    assert "can count nothing" in run(photos[0], "--zone", "0.1,0.1,0.9,0.9")[2]


@pytest.mark.parametrize(
    "option", ["--line=1,2,3", "--line=a,b,c,d", "--line=1,1,1,1", "--zone=1,2", "--zone=0,0,inf,1"]
)
def test_a_wrong_shape_is_refused(run, option):
    assert run("a.mp4", option)[0] == 2


def test_a_resumed_video_is_tracked_from_its_start(run, video, monkeypatch):
    options = video, "--line", "91,0,91,128", "--threads", 1
    assert run(*options, "--out", "whole.csv", "--counts", "whole-counts.csv")[0] == 0
    update, calls = hv.Line.update, iter(range(12, -1, -1))
    with monkeypatch.context() as patch:
        patch.setattr("haarvest._cli.outputs.file_outputs.CHECKPOINT_SECONDS", 0)
        patch.setattr(hv.Line, "update", lambda *given: update(*given) if next(calls) else sys.exit(130))
        assert run(*options, "--out", "a.csv", "--counts", "c.csv")[0] == 130 and len(rows_of("a.csv")) == 12
    assert "--line was" in run(video, "--track", "--out", "a.csv", "--counts", "c.csv", "--resume")[2]
    assert run(*options, "--out", "a.csv", "--counts", "c.csv", "--resume")[0] == 0
    assert (rows_of("a.csv"), rows_of("c.csv")) == (rows_of("whole.csv"), rows_of("whole-counts.csv"))


def test_tilts_reach_the_tables(run, detector):
    scene(6).rotate(90, expand=True).save("a.png")
    Path("head.hv").write_bytes(relabelled(detector, "head"))
    expected = detector("a.png", angles=(0, 90))[0]
    row = rows(run("a.png", "--angles", "0,90", "--model", "face", "--model", "head.hv")[1])[0]
    box = json.loads(run("a.png", "--angles", "0,90", "--format", "jsonl")[1])["detections"][0]
    assert float(row["angle"]) == box["angle"] == expected.angle == 90
    np.testing.assert_allclose(box["corners"], expected.corners, atol=0.01)
    assert [[float(row[f"corner{n}_{axis}"]) for axis in "xy"] for n in "1234"] == box["corners"]


def test_a_table_from_before_tilts_keeps_its_columns_when_resumed(run, photos, monkeypatch):
    options = "--angles", "0,90", "--out", "a.csv", "--resume"
    with monkeypatch.context() as patch:
        patch.setattr("haarvest._cli.outputs.formats.Csv", lambda classes, *_: Csv(classes))
        assert run(photos[0], *options)[0] == 0
    assert run(*photos[:2], *options)[0] == 0
    assert {row["source"] for row in rows_of("a.csv")} == set(photos[:2])
    assert {len(row) for row in rows_of("a.csv")} == {8}


def test_a_video_whose_size_changes_is_drawn_in_the_right_place(run):
    parts = [write_video(f"{n}.h264", [scene(4).resize((192 * n, 128 * n))] * 2) for n in (1, 2)]
    Path("a.h264").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    assert run("a.h264", "--zone", "0,0,300,200", "--draw", "drawn")[0] == 0
    video = cv2.VideoCapture("drawn/a.mp4")
    first, *_, last = (video.read()[1][10:60, 149:151].max(axis=1).mean() for _ in range(4))
    assert last > first + 20


def test_a_crowd_is_drawn_without_labels_and_with_its_count():
    black, places = np.zeros((400, 400, 3), np.uint8), np.mgrid[60:400:30, 60:400:30].reshape(2, -1).T
    crowd, specks = (hv.Detections(np.c_[places, places + side]) for side in (20, 4))
    assert crowd.draw(black)[:20, :20].any() and not crowd.draw(black, count=False)[:59].any()
    assert not crowd.draw(black)[70, 70].any() and crowd.draw(black, style="dots")[70, 70].any()
    assert specks.draw(black)[62, 62].any() and crowd[:3].draw(black)[50:59].any()
    crowd.tracker_id = np.arange(len(crowd))
    assert len({tuple(crowd.draw(black, style="boxes")[y, 60]) for y in (70, 100, 130)}) == 3


def test_a_tilted_box_is_drawn_tilted():
    found = hv.Detections([20, 20, 80, 80])
    found.angle, found.corners = np.float32([45]), np.float32([[(20, 50), (50, 20), (80, 50), (50, 80)]])
    drawn = found.draw(np.zeros((100, 100), np.uint8), style="boxes")
    assert drawn[65, 65].any() and not drawn[79, 79].any()


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a screen.")
def test_show_without_a_screen_says_so(run, video, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    status, _, messages = run(video, "--show", "--out", "a.csv")
    assert status == 1 and "--show" in messages and not os.path.exists("a.csv")  # noqa: PTH110


def test_show_draws_each_frame_until_it_is_closed(run, video, monkeypatch):
    from unittest.mock import MagicMock

    tk, shown = MagicMock(), []
    root = tk.Tk.return_value
    root.winfo_screenwidth.return_value = root.winfo_screenheight.return_value = 1000
    root.update.side_effect = lambda: len(shown) == 3 and root.protocol.call_args.args[1]()
    monkeypatch.setitem(sys.modules, "tkinter", tk)
    monkeypatch.setattr("PIL.ImageTk", MagicMock(PhotoImage=lambda image, master: shown.append(image)), raising=False)
    assert run(video, "--show")[0] == 130 and len(shown) == 3 and root.destroy.called
    assert np.asarray(shown[2])[2, 1].min() > 200 and shown[2].size == (192, 128)
