"""Damaged files, failed saves, interruptions, threads and pools."""

import multiprocessing
import random
import resource
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import haarvest as hv
from haarvest._detection import container
from haarvest.recognition import _model

ODD_VALUES = (None, -1, 0, 1e300, 10**400, "", "a", [], [1], [[0] * 5] * 2, [[1e300, -1e300]] * 2, {}, True)
ODD_ARRAYS = (
    lambda array: array[:0],
    lambda array: array[:1],
    lambda array: array[..., :1],
    lambda array: array[None],
    lambda array: array[..., None],
    lambda array: array[::-1],
    lambda array: array.ravel(),
    lambda array: array * 0,
    lambda array: array.astype(np.float32) * 1e30,
    lambda array: array.astype(bool),
    lambda array: array.astype(np.int8),
    lambda array: array.astype(np.float16),
)


def spoiled(value, rng):
    """The header, with something odd at some depth."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    copy, key = value.copy(), rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy[key] = spoiled(value[key], rng)
    return copy


@pytest.mark.parametrize("method", ["auto", "eigen", "fisher", "ftc"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_damaged_gallery_is_refused_or_works(dozen, tmp_path, method):
    faces, path, rng = dozen[0].where(lambda place, _: place in (0, 1, 5, 6)), tmp_path / "g.hv", random.Random(0)
    hv.Recognizer(method, **({"patches": 2} if method == "ftc" else {})).fit(*faces).save(path)
    header, arrays = container.unpack(path.read_bytes(), "")
    cases = [(header, {**arrays, key: change(array)}) for key, array in arrays.items() for change in ODD_ARRAYS]
    cases += [(header | {key: spoiled(header[key], rng)}, arrays) for key in rng.choices(list(header), k=100)]
    for case in cases:
        path.write_bytes(container.pack(*case))
        who = None
        with suppress(hv.HaarvestError):
            who = hv.Recognizer.load(path)
        if who and who.names:
            assert 0 <= who.identify(faces.pictures[0]).confidence <= 1
            assert 0 <= who.verify(*faces.pictures[:2]).confidence <= 1
            with suppress(hv.HaarvestError):
                assert "<svg" in who.evaluate(*faces).to_html()


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_pools_and_a_full_disk(dozen, tmp_path, start):
    who, probes, path = hv.Recognizer().fit(*dozen[0]), dozen[1].pictures[::9], tmp_path / "g.hv"
    path.write_bytes(b"older")
    with ProcessPoolExecutor(1, multiprocessing.get_context(start)) as pool:
        names = [one.name for one in pool.map(who.identify, probes, timeout=120)]
        pool.submit(resource.setrlimit, resource.RLIMIT_FSIZE, (1000, 1000)).result(120)
        with pytest.raises(hv.HaarvestError, match=r"cannot write .*g\.hv"):
            pool.submit(who.save, path).result(120)
    assert names == [who.identify(face).name for face in probes]
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"g.hv": b"older"}


def test_threads_lose_nobody(dozen, tmp_path):
    gallery, who = dozen[0], hv.Recognizer("fisher").fit(*dozen[0].of("s1"))

    def join(name):
        own = gallery.of(name).pictures
        who.enroll(name, own).save(tmp_path / "g.hv")
        return who.predict(own[0])[0]

    newcomers = [f"s{n}" for n in range(2, 10)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(join, newcomers)) == newcomers
    assert sorted(hv.Recognizer.load(tmp_path / "g.hv").names) == ["s1", *newcomers]


def test_an_interruption_leaves_the_gallery_as_it_was(dozen, monkeypatch):
    class Interrupting:
        def __array__(self, *_):
            raise KeyboardInterrupt

    who, face = hv.Recognizer().fit(*dozen[0]), dozen[0].pictures[0]
    with pytest.raises(KeyboardInterrupt):
        who.fit([face, Interrupting()], ["a", "b"])
    with pytest.raises(KeyboardInterrupt):
        who.enroll("a", [face, Interrupting()])
    with monkeypatch.context() as patched:
        patched.setattr(_model, "cohort_normalized", Interrupting().__array__)
        with pytest.raises(KeyboardInterrupt):
            who.identify(face)
    assert (len(who.forget("s2").names), who.identify(face).name) == (11, "s1")
