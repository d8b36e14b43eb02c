import os
import shutil
import signal
import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import av
import numpy as np
import pytest

from batch.material import damaged, detect_after, files_in, relabelled, rows_of, scene, write_video
from haarvest.batch.journal import Journal

OFTEN = "import haarvest.batch.outputs as outputs; outputs.CHECKPOINT_SECONDS = 0"


def killed_at(picture):
    """Code that kills the command when that picture's rows are on disk, but not yet in a checkpoint."""
    return f"""{OFTEN}
import os
def add(self, *result, real=outputs.Outputs.add):
    if self.pictures == {picture} - 1:
        self._checkpoint = lambda: None
    real(self, *result)
    if self.pictures == {picture}:
        [table.flush() for table in self._tables]
        os.kill(os.getpid(), 9)
outputs.Outputs.add = add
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
    ("outputs", "picture"),
    [
        ("--out out/o.csv --counts out/c.csv", 1),
        ("--out out/o.csv --counts out/c.csv", 11),
        ("--out out/o.json --crops out/crops", 15),
        ("--out out/o.jsonl --draw out/drawn", 11),
        ("--out out/labels --draw out/drawn --counts out/c.csv", 19),
    ],
)
def test_after_a_kill_the_outputs_are_those_of_a_whole_run(run, sources, outputs, picture):
    arguments = [*sources, *outputs.split()]
    assert run(*arguments)[0] == 1
    expected = written()
    shutil.rmtree("out")
    assert detect_after(killed_at(picture), *arguments).returncode == -signal.SIGKILL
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


def test_lost_rows_are_scanned_again(run, photos):
    run("photos", "--out", "o.csv")
    Path("o.csv").write_text("source")
    status, _, messages = run("photos", "--out", "o.csv", "--resume")
    assert status == 0 and "starts again" in messages and len(rows_of("o.csv")) == 6


def test_results_without_a_journal_are_left_alone(run, photos):
    Path("o.csv").write_text("mine")
    assert run("photos", "--out", "o.csv", "--resume")[0] == 2 and Path("o.csv").read_text() == "mine"


def test_two_runs_cannot_share_an_output(run, photos):
    with closing(Journal(Path(".o.csv.resume"), {}, resume=False)):
        status, _, messages = run("photos", "--out", "o.csv")
    assert status == 1 and "another run" in messages and not Path("o.csv").exists()


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_journal(run, detector, photos, tmp_path, version):
    script = (Path(__file__).parent / "journal-1.sql").read_text()
    values = {"MODEL": sha256(detector.to_bytes()).hexdigest()[:16], "FOLDER": str(tmp_path)}
    for name, value in (values | {'"version": 1': f'"version": {version}'}).items():
        script = script.replace(name, value)
    with closing(sqlite3.connect(".o.csv.resume")) as journal:
        journal.executescript(script)
    Path("o.csv").write_text("source,frame,class_name,x1,y1,x2,y2,confidence\nhalf a r")
    status, _, messages = run("photos", "--out", "o.csv", "--resume")
    if version == 1:
        assert status == 0 and [row["source"] for row in rows_of("o.csv")] == photos[1:]
    else:
        assert status == 2 and "another version" in messages


def test_a_damaged_journal_is_named_and_a_new_run_replaces_it(run, photos):
    arguments, rng = [photos[0], "gone.jpg", "--out", "o.csv", "--crops", "crops"], np.random.default_rng(0)
    run(*arguments)
    journal, expected, refusals = Path(".o.csv.resume"), files_in("."), 0
    whole = np.frombuffer(journal.read_bytes(), np.uint8)
    for turn in range(int(os.environ.get("TURNS", 40))):
        content = whole.copy()
        content[rng.choice(np.flatnonzero(whole), 3)] = rng.integers(0, 256, 3)
        for resume in (["--resume"], []):
            journal.write_bytes(content.tobytes() if turn % 4 else damaged(whole.tobytes(), rng))
            status, _, messages = run(*arguments, *resume)
            refusals += "is damaged" in messages
        assert status == 1 and messages.count("error") == 1 and expected.items() <= files_in(".").items()
    assert refusals


def test_rows_are_on_disk_before_the_journal_counts_them(run, photos, monkeypatch):
    synced, counted, commit = [], [], Journal.commit
    monkeypatch.setattr("haarvest.batch.outputs.CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr("os.fsync", lambda file: synced.append(os.fstat(file).st_size))
    monkeypatch.setattr(Journal, "commit", lambda *given: counted.extend(*given[1:2] or [()]) or commit(*given))
    assert run("photos", "--out", "o.csv")[0] == 0 and counted == synced and len(set(synced)) > 6


def test_ctrl_c_ends_quietly_and_can_be_resumed(run, photos):
    arguments = [*["photos"] * 5, "--out", "o.csv"]
    stopped = detect_after(killed_at(9).replace("getpid(), 9", "getpid(), 2"), *arguments)
    assert (stopped.returncode, stopped.stderr) == (130, "")
    assert run(*arguments, "--resume")[0] == 0 and [row["source"] for row in rows_of("o.csv")] == photos * 5
