"""The fixtures that the tests of batches and of `haarvest detect` share."""

import io

import pytest

import haarvest as hv
from helpers.media import scene


@pytest.fixture(scope="session")
def detector():
    return hv.load("face")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("HAARVEST_THREADS", raising=False)


@pytest.fixture
def photos(tmp_path):
    """A folder of six pictures with a face each, in sorted order."""
    names = [f"photos/{name}" for name in ("a.jpg", "b.JPG", "c.png", "d/a.jpg", "d/e/f.jpeg", "é 写真.jpg")]
    for number, name in enumerate(names):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        scene(number).save(name)
    return names


@pytest.fixture
def run(monkeypatch, capfd):
    return runner("detect", monkeypatch, capfd)


def runner(command, monkeypatch, capfd):
    """A function that runs the command in this process, and gives its exit status, output and messages."""
    from haarvest._cli import main

    def run(*arguments, stdin=b""):
        monkeypatch.setattr("sys.argv", ["haarvest", command, *map(str, arguments)])
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capfd.readouterr()

    return run
