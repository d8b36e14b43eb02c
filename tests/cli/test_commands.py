import errno
import io
import os
import pty
import re
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest import _cli as cli
from haarvest._cli import recognize, train
from haarvest._detection.loading import BUNDLED
from haarvest._image.encoding import encoded
from haarvest._methods import METHODS
from haarvest._training.train import MethodSettings
from haarvest._util import progress
from haarvest._util.files import OutputFile, is_signed, locked
from haarvest.recognition._settings import SETTING_NAMES, SettingArguments
from helpers.stand_ins import ASTRONAUT


@pytest.fixture
def run(monkeypatch, capsys, recwarn):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["haarvest", *map(str, words)])
        with pytest.raises(SystemExit) as end:
            cli.main()
        return end.value.code, "".join(capsys.readouterr())

    return run


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    hv.load("face").save("~/copy.hv")
    assert hv.load("~/copy.hv").to_bytes() == (tmp_path / "copy.hv").read_bytes()


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (kept := tmp_path / "kept.hv").write_text("old")
    monkeypatch.setattr(os, "access", lambda path, _: path != kept)  # Permissions do not bind root.
    with pytest.raises(hv.HaarvestError, match="read-only"):
        hv.load("face").save(kept)
    assert kept.read_text() == "old"


def test_a_model_saved_as_xml_is_not_passed_off_as_a_cascade(tmp_path):
    with pytest.warns(hv.HaarvestWarning, match="haarvest export"):
        hv.load("face").save(tmp_path / "cascade.xml")


def test_a_full_disk_does_not_cost_the_training(run, tmp_path, monkeypatch):
    def fill_once(_):
        monkeypatch.setattr(os, "fsync", lambda _: None)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(train, "train", lambda *_, **__: hv.load("face"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(os, "fsync", fill_once)
    status, said = run("train", "data", "--out", tmp_path / "model.hv")
    [spare] = (path for path in tmp_path.rglob("*") if path.is_file())
    assert status == 1 and "No space left" in said and str(spare) in said
    assert hv.load(spare).classes == ("face",)


def test_a_report_that_cannot_be_written_is_refused_before_the_work(run, tmp_path):
    (tmp_path / "file").touch()
    status, said = run("evaluate", "face", "no data", "--report", tmp_path / "file/report.html")
    assert status == 1 and "not a writable folder" in said


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_command_has_help(run, name):
    status, said = run(name, "-h")
    assert status == 0 and "Usage" in said
    assert not [word for word in ("working point", "twin", "info[", "refiner", "proposal") if word in said]


@pytest.mark.parametrize("name", ["detect", "evaluate", "inspect"])
def test_help_names_the_bundled_models(run, name):
    assert {*BUNDLED} <= {*re.findall(r"\w[\w-]*", run(name, "--help")[1])}


def test_help_names_each_method_and_its_settings(run):
    words = {name: {*re.findall(r"\w[\w-]*", run(name, "--help")[1])} for name in ("train", "recognize")}
    assert {*METHODS, *MethodSettings.__annotations__} <= words["train"]
    assert {*SETTING_NAMES, *SettingArguments.__annotations__} - {"seed"} <= words["recognize"]


def test_the_bar_shows_before_the_first_step_ends(monkeypatch):
    screen, terminal = pty.openpty()
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_FIRST_SECONDS", 0)
    with os.fdopen(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        with progress.ProgressBar("rounds", 2) as bar:
            while not bar._bar:
                time.sleep(0.01)
            bar.advance(2)
        shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    assert "preparing" in shown and "2 of 2 rounds" in shown


@pytest.mark.parametrize("kind", ["png", "jpeg"])
def test_a_signed_image_is_the_same_image_and_any_change_shows(tmp_path, kind):
    rng, path = np.random.default_rng(0), tmp_path / f"a.{kind}"
    content = encoded(Image.fromarray(rng.integers(0, 256, (9, 9), np.uint8)), kind)
    OutputFile(path, "sheet").write(content)
    with Image.open(path) as image:
        image.verify()
    np.testing.assert_array_equal(cv2.imread(str(path)), cv2.imdecode(np.frombuffer(content, np.uint8), 1))
    assert is_signed(path, "sheet") and not is_signed(path, "report")
    whole = path.read_bytes()
    for place in range(len(whole)):
        for changed in (whole[:place], whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]):
            path.write_bytes(changed)
            assert not is_signed(path, "sheet")


def test_a_report_replaces_only_itself(run, tmp_path):
    Image.open(ASTRONAUT).resize((128, 128)).save(tmp_path / "a.png")
    (tmp_path / "truth.csv").write_text("source,x1,y1,x2,y2,class_name\na.png,43,14,69,45,face\n")
    words = "evaluate", "face", tmp_path / "truth.csv", "--report", (report := tmp_path / "report.html")
    hv.evaluate("face", tmp_path / "truth.csv").save(report)
    assert run(*words)[0] == run(*words)[0] == 0
    report.write_bytes(edited := report.read_bytes().replace(b"face", b"Face"))
    status, said = run(*words)
    assert status == 2 and "--force" in said and report.read_bytes() == edited
    assert run(*words, "--force")[0] == 0 and report.read_bytes() != edited and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("other", ["gallery", "notes", "cut model"])
def test_training_replaces_only_a_model(run, tmp_path, monkeypatch, other):
    monkeypatch.setattr(train, "train", lambda *_, **__: hv.load("face"))
    words = "train", "data", "--out", (out := tmp_path / "a.hv")
    assert run(*words)[0] == run(*words)[0] == 0
    if other == "gallery":
        hv.Recognizer().save(out)
    else:
        out.write_bytes(b"notes" if other == "notes" else out.read_bytes()[:-30])
    before = out.read_bytes()
    status, said = run(*words)
    assert status == 2 and "--force" in said and out.read_bytes() == before
    assert run(*words, "--force")[0] == 0 and hv.load(out).classes == ("face",)


@pytest.fixture
def people(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(["people/Ann", "people/写真", "others"]):
        Path(name).mkdir(parents=True)
        for shift in (0, 3):
            face = Image.open(ASTRONAUT).crop((170 + shift, 55 + 9 * number, 280 + shift, 185))
            face.save(f"{name}/a[{shift}].png")


@pytest.mark.parametrize("change", [("enroll", "g.hv", "Ann", "others/*.png"), ("forget", "g.hv", "Ann")])
def test_fitting_again_undoes_no_change_to_a_gallery(run, people, change):
    words = "recognize", "fit", "people", "--out", "g.hv"
    assert run(*words)[0] == run(*words)[0] == run("recognize", *change)[0] == 0
    before = Path("g.hv").read_bytes()
    status, said = run(*words)
    assert status == 2 and "--force" in said and Path("g.hv").read_bytes() == before


def test_a_gallery_is_read_only_once_its_lock_is_free(run, people):
    run("recognize", "fit", "people", "--out", "g.hv")
    with locked("g.hv"):
        forgetting = threading.Thread(target=recognize.forget, args=[Path("g.hv"), "Ann"])
        forgetting.start()
        hv.Recognizer.load("g.hv").enroll("Bob", ["others/a[0].png"]).save("g.hv")
    forgetting.join()
    assert set(hv.Recognizer.load("g.hv").names) == {"写真", "Bob"} and not list(Path().glob(".*"))


def test_output_is_utf_8_under_any_code_page(run, people, monkeypatch):
    run("recognize", "fit", "people", "--out", "g.hv")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
        assert run("recognize", "identify", "g.hv", "people/写真/a[0].png")[0] == 0
    assert "people/写真/a[0].png," in stdout.buffer.getvalue().decode()


def test_sigterm_keeps_the_model_so_far(run, pairs, tmp_path, monkeypatch):
    def terminate(step):
        if step.number == 2:
            os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(train, "train", lambda *_, **__: hv.train(pairs, classes="stop", progress=terminate))
    assert run("train", "data", "--out", tmp_path / "a.hv")[0] == 0
    assert len(hv.load(tmp_path / "a.hv").info["training"]["stop"]["error"]) == 2
