"""A result never depends on the CPU, the threads, the process or earlier calls."""

import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import haarvest as hv
from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._util.threads import thread_count

CALLS = [{}, {"min_size": 17, "region": (3, 500, 700, 680)}, {"angles": (20,), "min_size": 50}]


def answers(face, crowd, threads):
    found = [face(crowd, threshold=0, threads=threads, **options) for options in CALLS]
    return found, face.score_map(crowd[:300, :501], threads=threads).tobytes()


@pytest.fixture(scope="module")
def plain_answers(face, crowd):
    before = _core.backend()
    _core.set_backend("plain")
    try:
        return answers(face, crowd, 1)
    finally:
        _core.set_backend(before)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_every_backend_and_thread_count_agree(face, crowd, plain_answers, backend, threads, monkeypatch):
    monkeypatch.setattr(_core, "cores", lambda: 8)
    assert all(map(len, plain_answers[0]))
    assert answers(face, crowd, threads) == plain_answers


def test_threads_share_a_detector_and_earlier_calls_leave_no_trace(face, crowd):
    images = [crowd[: 680 - 90 * n, 13 * n : 1200 - 130 * n] for n in range(7)]
    expected = [face(image, threshold=0, threads=1) for image in images]
    order = np.random.default_rng(0).integers(7, size=40).tolist()
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda n: face(images[n], threshold=0, threads=1 + n % 2), order))
    assert found == [expected[n] for n in order]


def test_a_result_outlives_its_frame_buffer_and_is_its_own(face, grey):
    frame = grey.copy()
    found = face(frame)
    crop = found.crops(frame)[0]
    np.testing.assert_array_equal(frame, grey)
    frame[:] = 0
    assert not len(face(frame))
    assert found == face(grey)
    assert crop.any()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_detector_that_has_used_its_threads_works_after_fork(face, crowd):
    expected, context = face(crowd, threads=2), multiprocessing.get_context("fork")
    child = context.Process(target=lambda: sys.exit(0 if face(crowd, threads=2) == expected else 1))
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_a_detector_and_its_result_cross_to_a_new_process(face, crowd):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(face, crowd).result(120) == face(crowd)


def test_copies_are_the_same_detector(face, grey):
    for twin in (pickle.loads(pickle.dumps(face)), copy.deepcopy(face), hv.load(face.to_bytes())):
        assert twin(grey, threshold=0) == face(grey, threshold=0)
        assert twin.to_bytes() == face.to_bytes()


def test_a_detector_is_immutable(face):
    with pytest.raises(AttributeError, match="immutable"):
        face.threshold = 0.9
    with pytest.raises(AttributeError, match="immutable"):
        del face.classes
    face.info["classes"].append("cat")
    assert face.info["classes"] == ["face"]


def test_the_environment_sets_the_default_threads(monkeypatch):
    monkeypatch.setattr(_core, "cores", lambda: 8)
    monkeypatch.setenv("HAARVEST_THREADS", "3")
    assert (thread_count(None), thread_count(2), thread_count(10**9)) == (3, 2, 8)
    monkeypatch.setenv("HAARVEST_THREADS", "many")
    with pytest.raises(hv.HaarvestError, match="HAARVEST_THREADS"):
        thread_count(None)


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    environment = os.environ | {"HAARVEST_THREADS": ""}
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout.split()


def test_only_the_cores_that_the_process_may_use_are_counted():
    code = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import haarvest._util.threads as r;"
    assert python(code + "print(r.thread_count(None))") == ["1"]


def test_a_picture_of_100_megapixels_is_right_in_memory_proportional_to_it(grey, face_box, tmp_path):
    np.save(tmp_path / "grey.npy", grey)
    code = """if True:
        import re, sys, pathlib, numpy as np, haarvest as hv
        def peak():
            return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
        picture = np.full((10_000, 10_000), 255, np.uint8)
        picture[-256:, -320:] = np.load(sys.argv[1])
        before = peak()
        print(*hv.detect(picture, threads=2).xyxy[0], (peak() - before) / picture.size)
    """
    *box, bytes_per_pixel = map(float, python(code, tmp_path / "grey.npy"))
    assert iou(box, face_box + np.array((9680, 9744) * 2)) > 0.5
    assert bytes_per_pixel < 4
