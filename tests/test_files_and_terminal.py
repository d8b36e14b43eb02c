import errno
import os
import pty
import sys
import tempfile
import time

import pytest

import haarvest as hv
from haarvest import cli, progress
from haarvest.cli import train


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

    monkeypatch.setattr(train, "train", lambda *_: hv.load("face"))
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
