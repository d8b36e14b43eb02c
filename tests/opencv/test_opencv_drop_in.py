"""The stock files, and programs that were written for cv2."""

import os
import pickle
import stat
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import pytest

from haarvest import HaarvestError
from haarvest.opencv import CascadeClassifier, data

FACES_AND_EYES = """
import sys
import cv2
faces = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
eyes = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_eye.xml")
cv2.setNumThreads(1)
image = cv2.imread(sys.argv[1])
grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
for x, y, w, h in faces.detectMultiScale(grey, 1.3, 5, flags=cv2.CASCADE_SCALE_IMAGE):
    cv2.rectangle(image, (x, y), (x + w, y + h), (255, 0, 0), 2)
    print("face", x, y, w, h)
    for eye in eyes.detectMultiScale(grey[y : y + h, x : x + w]):
        print("eye", *eye)
"""
PHOTO = Path(__file__).parents[2] / "examples/astronaut.jpg"
PATCHED = "import haarvest.opencv; haarvest.opencv.patch()" + FACES_AND_EYES


def python(*arguments, first_path=""):
    paths = os.pathsep.join(filter(None, [str(first_path), os.environ.get("PYTHONPATH")]))
    return subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=os.environ | {"PYTHONPATH": paths}
    )


def test_classic_program_runs_on_opencv_4_and_5_with_one_added_line(tmp_path):
    installed = python("-m", "pip", "install", "--no-deps", "--target", tmp_path, "opencv-python-headless==5.*")
    assert installed.returncode == 0, installed.stderr
    expected = python("-c", FACES_AND_EYES, PHOTO).stdout
    assert "face" in expected and "eye" in expected
    assert python("-c", "import cv2; print(cv2.__version__)", first_path=tmp_path).stdout.startswith("5.")
    assert "no attribute 'CascadeClassifier'" in python("-c", FACES_AND_EYES, PHOTO, first_path=tmp_path).stderr
    for first_path in (tmp_path, ""):
        assert python("-c", PATCHED, PHOTO, first_path=first_path).stdout == expected


def test_patch_replaces_names_and_sets_both_thread_counts():
    program = """
import cv2
from haarvest import opencv
opencv.patch(), opencv.patch()
from cv2.data import haarcascades
assert cv2.CascadeClassifier is opencv.CascadeClassifier and cv2.groupRectangles is opencv.groupRectangles
cv2.setNumThreads(3)
print(cv2.getNumThreads(), opencv._classifier._threads, haarcascades == opencv.data.haarcascades)
"""
    assert python("-c", program).stdout == "3 3 True\n"


def test_opencv_is_not_needed():
    program = "import sys; sys.modules['cv2'] = None; from haarvest import opencv as o\n"
    program += "print(o.CascadeClassifier(o.data.haarcascades + 'haarcascade_smile.xml').getOriginalWindowSize())"
    assert python("-c", program).stdout == "(36, 18)\n"


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    folder = tmp_path / "mirror"
    folder.mkdir()
    for path in Path(cv2.data.haarcascades).glob("*.xml"):
        (folder / path.name).symlink_to(path)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HAARVEST_CASCADES_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_command_fills_the_cache_which_then_needs_no_server(mirror, tmp_path):
    cache = tmp_path / "cache/haarcascades"
    assert python("-m", "haarvest", "cascades").stdout == f"{cache}\n"
    assert len(list(cache.iterdir())) == 17
    for path in mirror.iterdir():
        assert (cache / path.name).read_bytes() == path.read_bytes()
        assert (cache / path.name).stat().st_mode & stat.S_IROTH
        path.unlink()
    assert data.fetch() == cache


def test_first_use_fills_the_cache_unless_files_are_installed(mirror, monkeypatch, tmp_path):
    assert Path(data.haarcascades) == Path(cv2.data.haarcascades)
    monkeypatch.setattr(data, "_folder", data._folder.__wrapped__)
    monkeypatch.setattr(data, "_PREFIXES", ())
    monkeypatch.setattr(
        data.PathFinder,
        "find_spec",
        lambda name, *rest, find=data.PathFinder.find_spec: None if name == "cv2" else find(name, *rest),
    )
    assert Path(data.haarcascades + "haarcascade_eye.xml").samefile(tmp_path / "cache/haarcascades/haarcascade_eye.xml")


def test_damaged_cache_is_repaired(mirror):
    damaged = data.fetch() / "haarcascade_smile.xml"
    damaged.write_text("cut")
    data.fetch()
    assert damaged.read_bytes() == (mirror / damaged.name).read_bytes()


def test_missing_or_altered_download_is_refused(mirror, tmp_path):
    (mirror / "haarcascade_eye.xml").unlink()
    with pytest.raises(HaarvestError, match=r"haarcascade_eye\.xml.*404"):
        data.fetch()
    (mirror / "haarcascade_eye.xml").write_text("altered")
    with pytest.raises(HaarvestError, match="SHA256"):
        data.fetch()
    assert not list((tmp_path / "cache/haarcascades").iterdir())


def test_a_classifier_can_be_sent_to_another_process(shared, group_photo):
    faces = CascadeClassifier(shared / "data/cascades/old_format_frontalface_alt2.xml")
    copy, empty = pickle.loads(pickle.dumps((faces, CascadeClassifier("gone.xml"))))
    assert copy.detectMultiScale(group_photo).tolist() == faces.detectMultiScale(group_photo).tolist()
    with pytest.raises(HaarvestError, match="gone"):
        empty.detectMultiScale(group_photo)
