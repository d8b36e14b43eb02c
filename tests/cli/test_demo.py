import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest._cli import main
from haarvest._demo import files
from haarvest.datasets import read_dataset
from helpers.doc_examples import run_command
from helpers.stand_ins import ASTRONAUT


@pytest.fixture(scope="module")
def drawn():
    return files.demo_files()


@pytest.fixture
def haarvest(monkeypatch, capsys, recwarn, drawn):
    monkeypatch.setattr(files, "demo_files", lambda: drawn)  # Drawing once is enough.

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["haarvest", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_printed_commands_find_the_signs(haarvest):
    status, out, _ = haarvest("demo", "my demo")
    assert status == 0
    assert sum(map(len, contents("my demo").values())) < 1_000_000
    train, evaluate, studio = map(shlex.split, out.splitlines())
    status, _, messages = haarvest(*train[1:], "--effort", "quick")  # The README's test trains with the defaults.
    assert (status, "note:" in messages) == (0, False)
    figures = json.loads(haarvest(*evaluate[1:], "--json")[1])
    assert (figures["objects"], list(figures["per_class"]), figures["problems"]) == (30, ["limit", "stop", "yield"], [])
    assert min(figures["recall"], figures["precision"]) > 0.95
    run_command(studio)


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
@pytest.mark.parametrize("name", ['it\'s $HOME; `id` "x" *', "-x", "~nobody-at-all", "é 写真 [1]", "a/b/", ".", "#!"])
def test_a_shell_reads_the_printed_commands_whatever_the_folder(haarvest, name):
    _, out, _ = haarvest("demo", "--", name)
    script = 'haarvest() { printf "%s\\n" "$@"; }\n' + out
    words = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout.splitlines()
    paths = [Path(words[place]).resolve() for place in (1, 3, 5, 6, 8, 10)]
    assert [word for word in words if word[0] in "-~"] == ["--out", "--report"]
    expected = ["signs", "signs.hv", "signs.hv", "signs", "report.html", "signs"]
    assert paths == [Path(name, one).resolve() for one in expected]
    assert paths[0].is_dir()


def test_only_its_own_unchanged_files_are_replaced(haarvest):
    haarvest("demo", "d")
    Path("d/notes.txt").write_text("mine")
    before = contents("d")
    assert (haarvest("demo", "d")[0], contents("d")) == (0, before)

    labels = Path("d/signs/test/annotations.xml")
    labels.write_bytes(labels.read_bytes().replace(b"stop", b"halt"))
    Path("d/signs/train/train-01.jpg").unlink()
    edited = contents("d")
    status, out, messages = haarvest("demo", "d")
    assert (status, out, contents("d")) == (2, "", edited)
    assert str(labels) in messages and "--force" in messages
    assert (haarvest("demo", "d", "--force")[0], contents("d")) == (0, before)


@pytest.mark.parametrize(("name", "cause"), [("file", "not a writable folder"), ("a\nb", "printable")])
def test_a_folder_that_cannot_be_used_is_refused(haarvest, name, cause):
    Path("file").write_text("mine")
    status, _, messages = haarvest("demo", name, "--force")
    assert status and cause in messages
    assert contents(".") == {Path("file"): b"mine"}


def test_the_files_show_what_the_docs_say(haarvest, drawn):
    haarvest("demo", ".")
    assert drawn["photo.jpg"] == ASTRONAUT.read_bytes()
    assert [len(result.detections) for result in hv.load("face").batch(["photos", "photos.zip"])] == [1] * 6
    assert len(list(hv.load("face").batch("video.mp4", every=30))) == 3
    who = hv.Recognizer().fit("people")
    assert [who.identify(name).name for name in ("face_a.jpg", "stranger.jpg")] == ["ada", None]
    assert len(read_dataset("tray.xml").examples[0].xyxy) == 3


def test_the_boxes_fit_the_signs(haarvest):
    """A stop sign is a red octagon in a thin white rim, so red spans nearly all of its box."""
    haarvest("demo", ".")
    for example in read_dataset("signs", classes=["stop"]).examples:
        for box in example.xyxy.tolist():
            with Image.open(example.image) as image:
                red, green, _ = np.asarray(image.crop(box), float).T
            is_red = red > 2 * green
            assert min(is_red.any(axis=0).mean(), is_red.any(axis=1).mean()) > 0.8


def test_a_plain_install_gets_all_but_the_video(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert list(files._video(np.random.default_rng(0))) == []
