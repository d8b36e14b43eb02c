import json
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from haarvest._batch.sources.inputs import Input, stamp_of
from haarvest._cli.outputs.journal import Journal
from haarvest._util.files import locked
from helpers.media import damaged, detect_after, files_in, relabelled, rows_of, scene, write_video
from helpers.stand_ins import FIXTURES

OFTEN = "import haarvest._cli.outputs.file_outputs as outputs; outputs.CHECKPOINT_SECONDS = 0"


def killed_at(image, step="FileOutputs._commit", number=9):
    """Code that signals the command once it has that many results, just before it takes the step."""
    return f"""{OFTEN}
import os
runs = []
def opened(self, *given, real=outputs.FileOutputs.open):
    runs.append(self)
    real(self, *given)
def step(*given, real=outputs.{step}):
    if runs[0].results >= {image}:
        os.kill(os.getpid(), {number})
    real(*given)
outputs.FileOutputs.open, outputs.{step} = opened, step
"""


def full_at(size):
    return f"{OFTEN}\nimport resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"


def written():
    """The outputs. Of a video it is the frames' times, as x264 does not repeat its bytes."""
    files = files_in("out")
    for name in (name for name in files if name.endswith(".mp4")):
        with av.open(f"out/{name}") as video:
            files[name] = [frame.time for frame in video.decode()]
    return files


@pytest.fixture
def sources(photos):
    """21 results: 6 pictures, a failure, 4 frames, 3 pages, a picture again, and 6 frames."""
    scene(0).save("pages.tif", save_all=True, append_images=[scene(1), scene(2)])
    first, second = (write_video(f"{n}.mp4", [scene(number) for number in range(n)]) for n in (8, 12))
    return ["photos", "gone.jpg", first, "pages.tif", photos[0], second, "--every", "2"]


@pytest.mark.parametrize(
    ("outputs", "picture", "step"),
    [
        ("--out out/o.csv --counts out/c.csv", 1, "FileOutputs._commit"),
        ("--out out/o.csv --counts out/c.csv", 11, "TextWriter.flush"),
        ("--out out/o.json --crops out/crops", 15, "FileOutputs._commit"),
        ("--out out/o.jsonl --draw out/drawn", 10, "TextWriter.flush"),
        ("--out out/labels --draw out/drawn --counts out/c.csv", 19, "ImageWriters.flush"),
    ],
)
def test_after_a_kill_the_outputs_are_those_of_a_whole_run(run, sources, outputs, picture, step):
    arguments = [*sources, *outputs.split()]
    assert run(*arguments)[0] == 1
    expected = written()
    shutil.rmtree("out")
    assert detect_after(killed_at(picture, step), *arguments).returncode == -signal.SIGKILL
    assert written() != expected
    for _ in range(2):
        status, _, messages = run(*arguments, "--resume")
        assert status == 1 and "gone.jpg" in messages and written() == expected
    assert not list(Path("out").rglob("*.partial"))


def test_finished_videos_are_not_drawn_again(run):
    videos = [write_video(f"{name}.mp4", [scene(number) for number in range(4)]) for name in "abc"]
    arguments = [*videos, "--out", "o.csv", "--draw", "drawn"]
    assert detect_after(killed_at(7), *arguments).returncode == -signal.SIGKILL
    Path("a.mp4").unlink()
    assert run(*arguments, "--resume")[0] == 0 and len(rows_of("o.csv")) == 12


@pytest.mark.parametrize(("limit", "extra"), [(30_000, []), (9_000, []), (30_000, ["--draw", "out/drawn"])])
def test_after_a_full_disk(run, photos, limit, extra):
    scene().resize((600, 400)).save("large.png")
    arguments = [*["photos"] * (1 if extra else 40), "large.png", "--out", "out/o.jsonl", *extra]
    assert run(*arguments)[0] == 0
    expected = written()
    shutil.rmtree("out")
    stopped = detect_after(full_at(limit), *arguments)
    assert stopped.returncode == 1 and stopped.stderr.startswith("error: cannot write") and "out/" in stopped.stderr
    assert run(*arguments, "--resume")[0] == 0 and written() == expected


def test_a_full_device_is_an_error(run, photos):
    status, _, messages = run("photos", "--out", "/dev/full")
    assert status == 1 and "No space left" in messages


@pytest.mark.parametrize(
    "change", ["--model other.hv", "--threshold 0.9", "--min-size 40", "--every 2", "--crops c", "--format jsonl"]
)
def test_another_model_or_setting_is_refused(run, detector, photos, change):
    Path("other.hv").write_bytes(relabelled(detector, "head"))
    run(photos[0], "--out", "o.csv")
    before = files_in(".")
    status, _, messages = run("photos", "--out", "o.csv", "--resume", *change.split())
    assert status == 2 and change.split()[0].lstrip("-") in messages and files_in(".") == before


def test_inputs_are_known_by_path_however_it_is_spelled(run, photos, tmp_path):
    assert run("./photos/d/", photos[5], "--out", "o.csv", "--resume")[0] == 0
    assert run(tmp_path / "photos", "--out", "o.csv", "--resume", "--threads", 1)[0] == 0
    assert sorted(Path(row["source"]).resolve() for row in rows_of("o.csv")) == [tmp_path / name for name in photos]


def test_a_deleted_table_is_written_again(run, photos):
    run("photos", "--out", "o.csv")
    Path("o.csv").unlink()
    status, _, messages = run("photos", "--out", "o.csv", "--resume")
    assert status == 0 and "starts again" in messages and len(rows_of("o.csv")) == 6


@pytest.mark.parametrize("out", ["o.csv", "o.jsonl", "o.json", "labels"])
def test_changed_and_mended_files_replace_their_results(run, photos, out):
    def results(folder):
        files = files_in(folder)
        if out == "o.json":
            files[out] = sorted((box["source"], box["bbox"]) for box in json.loads(files[out]))
        tables = {name: sorted(files[name].splitlines()) for name in files if name.endswith((".csv", ".jsonl"))}
        return files | tables

    def arguments(folder):
        return "photos", "--out", f"{folder}/{out}", "--counts", f"{folder}/c.csv", "--crops", f"{folder}/crops"

    Path("photos/copying.jpg").write_bytes(b"\xff\xd8")
    assert run(*arguments("out"))[0] == 1
    for changed in ([photos[0], "photos/copying.jpg"], [photos[1], photos[0]]):
        for number, name in enumerate(changed):
            scene(7 + number).save(name)
        Image.new("L", (64, 64), len(changed[0])).save(photos[2])
        assert run(*arguments("out"), "--resume") == (0, "", "") == run(*arguments("whole"))
        assert results("out") == results("whole")


@pytest.mark.parametrize("moved", ["job", "copy", "photos", "table", "one file"])
def test_what_has_moved_is_not_written_twice(run, photos, moved, monkeypatch):
    Path("job/out").mkdir(parents=True)
    shutil.move("photos", "job")
    monkeypatch.chdir("job")
    source, out = "photos", "out"
    assert run(source, "--out", "out/o.csv", "--counts", "out/c.csv", "--crops", "out/crops")[0] == 0
    crops = files_in("out/crops")
    if moved in ("job", "copy"):
        monkeypatch.chdir((shutil.move if moved == "job" else shutil.copytree)("../job", "../other"))
    elif moved == "photos":
        source = shutil.move("photos", "pictures")
    elif moved == "table":
        out = shutil.move("out", "../elsewhere")
    else:
        shutil.move("photos/c.png", "photos/d/c.png")
    status, _, _ = run(
        source, "--out", f"{out}/o.csv", "--counts", f"{out}/c.csv", "--crops", f"{out}/crops", "--resume"
    )
    assert sorted(row["source"] for row in rows_of(f"{out}/o.csv")) == sorted(f"{source}/{n}" for n in files_in(source))
    assert status == 0 and (moved == "one file" or files_in(f"{out}/crops") == crops)


def test_results_outlive_their_pictures(run, photos):
    run("photos", "--out", "o.csv")
    Path(photos[0]).unlink()
    assert run("photos", "--out", "o.csv", "--resume")[0] == 0 and len(rows_of("o.csv")) == 6


def test_rows_added_to_an_interrupted_table_are_not_cut(run, photos):
    assert detect_after(killed_at(4), "photos", "--out", "o.csv").returncode == -signal.SIGKILL
    Path("o.csv").write_text(edited := Path("o.csv").read_text() + "mine.jpg,,face,1,1,9,9,1\n")
    status, _, messages = run("photos", "--out", "o.csv", "--resume")
    assert status == 2 and "--force" in messages and Path("o.csv").read_text() == edited


def test_a_new_run_replaces_an_interrupted_one(run, photos):
    arguments = ["photos", "--out", "labels", "--counts", "c.csv"]
    assert detect_after(killed_at(4), *arguments, "--min-size", 48).returncode == -signal.SIGKILL
    assert run(*arguments) == (0, "", "") and len(rows_of("c.csv")) == 6


def test_a_kill_before_the_first_row_keeps_the_old_table(run, photos):
    run("photos", "--out", "o.csv")
    arguments = [*photos[:2], "--out", "o.csv"]
    assert detect_after(killed_at(0, "TextWriter.flush"), *arguments).returncode == -signal.SIGKILL
    assert len(rows_of("o.csv")) == 6 and run(*arguments, "--resume")[0] == 0 and len(rows_of("o.csv")) == 2


def test_a_kill_while_old_rows_are_removed_loses_nothing(run, photos):
    run("photos", "--out", "o.csv")
    scene(9).save(photos[0])
    arguments = ["photos", "--out", "o.csv", "--resume"]
    assert detect_after(killed_at(0, "TextWriter.take_copy"), *arguments).returncode == -signal.SIGKILL
    assert run(*arguments)[0] == 0 and [row["source"] for row in rows_of("o.csv")] == photos


def test_results_without_a_journal_are_left_alone(run, photos):
    Path("o.csv").write_text("mine")
    assert run("photos", "--out", "o.csv", "--resume")[0] == 2 and Path("o.csv").read_text() == "mine"


@pytest.mark.parametrize("arguments", ["--out o.csv", "--out other.csv --counts o.csv", "--counts link.csv"])
def test_two_runs_cannot_share_an_output(run, photos, arguments):
    Path("link.csv").symlink_to("o.csv")
    with locked("o.csv"):
        status, _, messages = run("photos", *arguments.split())
    assert status == 1 and "another run" in messages and not Path("o.csv").exists()


@pytest.mark.parametrize(("fixture", "version"), [(1, 1), (2, 2), (2, 3)])
def test_a_stored_journal(run, detector, photos, tmp_path, fixture, version):
    script = (FIXTURES / f"journal-{fixture}.sql").read_text()
    stamp = stamp_of(Input(photos[0], photos[0]))
    values = {"MODEL": detector._digest(), "FOLDER": str(tmp_path), "STAMP": stamp}
    for name, value in (values | {f'"version": {fixture}': f'"version": {version}'}).items():
        script = script.replace(name, value)
    with closing(sqlite3.connect(".o.csv.resume")) as journal:
        journal.executescript(script)
    Path("o.csv").write_text("source,frame,class_name,x1,y1,x2,y2,confidence\nhalf a r")
    for _ in range(2):
        status, _, messages = run("photos", "--out", "o.csv", "--resume")
        if version == 3:
            assert status == 2 and "another version" in messages
        else:
            assert (status, messages) == (0, "")
            assert [row["source"] for row in rows_of("o.csv")] == ["half a row"] * (version - 1) + photos[1:]


def test_a_damaged_journal_is_named_and_a_new_run_replaces_it(run, photos):
    arguments, rng = [photos[0], "gone.jpg", "--out", "o.csv", "--crops", "crops"], np.random.default_rng(0)
    run(*arguments)
    journal, expected, refusals = Path(".o.csv.resume"), files_in("."), 0
    whole = np.frombuffer(journal.read_bytes(), np.uint8)
    for turn in range(int(os.environ.get("TURNS", 40))):
        content = whole.copy()
        content[rng.choice(np.flatnonzero(whole), 3)] = rng.integers(0, 256, 3)
        for resume in (["--resume"], ["--force"]):
            journal.write_bytes(content.tobytes() if turn % 4 else damaged(whole.tobytes(), rng))
            status, _, messages = run(*arguments, *resume)
            refusals += "is damaged" in messages
        assert status == 1 and messages.count("error") == 1 and expected.items() <= files_in(".").items()
    assert refusals


def test_rows_are_on_disk_before_the_journal_counts_them(run, photos, monkeypatch):
    synced, counted, commit = [], [], Journal.commit
    monkeypatch.setattr("haarvest._cli.outputs.file_outputs.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("os.fsync", lambda file: synced.append(os.fstat(file).st_size))
    monkeypatch.setattr(Journal, "commit", lambda *given: counted.append(given[1].tables[0].size) or commit(*given))
    assert run("photos", "--out", "o.csv")[0] == 0 and counted == [0, *synced] and len(set(synced)) > 6


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_sigterm_end_quietly_and_can_be_resumed(run, photos, number):
    arguments = [*["photos"] * 5, "--out", "o.csv"]
    stopped = detect_after(killed_at(9, number=int(number)), *arguments)
    assert (stopped.returncode, stopped.stderr) == (130, "")
    assert run(*arguments, "--resume")[0] == 0 and [row["source"] for row in rows_of("o.csv")] == photos * 5
