"""Saving and loading, and files that are damaged or hostile."""

import copy
import io
import json
import os
import random
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest import _cli as cli
from haarvest._detection import container
from haarvest.errors import ModelError, OutputError

FUZZ_ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "300"))
JUNK = [
    None,
    True,
    -1,
    0,
    1,
    3,
    64,
    4000,
    2**15,
    2**31,
    2**64,
    10**400,
    1e-30,
    0.5,
    1e8,
    1e38,
    "",
    "\ud800",
    [],
    [0],
    {},
]


@pytest.fixture
def parts(face):
    header, arrays = container.unpack(face.to_bytes(), "face")
    return header, {key: array.copy() for key, array in arrays.items()}


def zipped(members, compression=zipfile.ZIP_STORED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def members_of(detector):
    with zipfile.ZipFile(io.BytesIO(detector.to_bytes())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def is_refused(content, image):
    """A file is either refused with a ModelError, or gives a detector that works in every way."""
    try:
        detector = hv.load(content)
    except ModelError:
        return True
    found = detector(image, threshold=0)
    assert np.isfinite(found.xyxy).all()
    assert ((found.confidence >= 0) & (found.confidence <= 1)).all()
    assert detector.score_map(image).shape == image.shape
    assert len(detector.classify([image]).confidence) == 1
    assert hv.load(detector.to_bytes()).facts() == detector.facts()
    return False


@pytest.fixture
def small(grey):
    return grey[40:200:4, 50:210:4]


def test_a_saved_model_loads_from_any_path(face, grey, tmp_path):
    face.save(path := tmp_path / "new folder/modèle 顔.hv")
    assert hv.load(path)(grey) == hv.load(str(path))(grey) == hv.load(path.read_bytes())(grey) == face(grey)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html>", "HTML page"),
        (b'<?xml version="1.0"?><html xmlns="">', "HTML page"),
        (b"\x80\x04K\x01.", "not a haarvest model"),
        (zipped({"a.txt": "a"}), "not a haarvest model"),
        (zipped({"haarvest.json": '{"format": 99}'}), "version 99.*upgrade"),
        (zipped({"haarvest.json": '{"format": 1, "kind": "os.system"}'}), "no detector of the kind"),
        (zipped({"haarvest.json": "[" * 100_000}), "damaged"),
        (zipped({"haarvest.json": " " * 10**7}, zipfile.ZIP_DEFLATED), "compressed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_fails_at_load_with_its_name_and_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "model.xml").write_bytes(content)
    with pytest.raises(ModelError, match=rf"model\.xml.*{cause}"):
        hv.load(tmp_path / "model.xml")


def test_a_wrong_name_lists_the_bundled_models():
    with pytest.raises(ModelError, match="bundled models are: face"):
        hv.load("faces")


def test_arrays_are_neither_unpickled_nor_as_large_as_they_claim(face):
    np.save(pickled := io.BytesIO(), np.array([print]), allow_pickle=True)
    np.lib.format.write_array_header_1_0(
        vast := io.BytesIO(), {"descr": "<i2", "fortran_order": False, "shape": (2**40,)}
    )
    for member in (pickled, vast):
        with pytest.raises(ModelError, match="damaged"):
            hv.load(zipped(members_of(face) | {"0/rects.npy": member.getvalue()}))


@pytest.mark.parametrize("number", ["NaN", "-Infinity", "1e999"])
def test_a_number_that_could_not_be_saved_again_is_refused(face, number):
    members = members_of(face)
    members["haarvest.json"] = members["haarvest.json"].replace(b"{", f'{{"note": {number},'.encode(), 1)
    with pytest.raises(ModelError, match=number):
        hv.load(zipped(members))


@pytest.mark.parametrize("field", range(5))
@pytest.mark.parametrize("value", [-1, 100, 32767])
def test_a_rectangle_outside_the_window_is_refused(parts, field, value):
    header, arrays = parts
    arrays["0/rects"][-1, -1, 0, field] = value
    with pytest.raises(ModelError, match="damaged"):
        hv.load(container.pack(header, arrays))


def test_cut_and_flipped_files(face, small):
    content, choose = face.to_bytes(), random.Random(0)
    assert all(is_refused(content[:length], small) for length in range(0, len(content), 499))
    for _ in range(FUZZ_ROUNDS):
        flipped = bytearray(content)
        flipped[choose.choice([choose.randrange(len(content)), -choose.randrange(1, 600)])] ^= 1 << choose.randrange(8)
        assert is_refused(flipped, small) or hv.load(flipped)(small) == face(small)


def places_in(tree, path=()):
    """The path to every value of a header, apart from most items of long lists."""
    items = tree.items() if isinstance(tree, dict) else enumerate(tree[:4]) if isinstance(tree, list) else ()
    for key, value in items:
        yield (*path, key)
        yield from places_in(value, (*path, key))


def test_every_header_field_with_every_wrong_value(face, small):
    members, refused = members_of(face), []
    original = json.loads(members["haarvest.json"]) | {"training": {}, "settings": {}}
    for *way, last in places_in(original):
        for value in [*JUNK, KeyError]:
            header = parent = copy.deepcopy(original)
            for key in way:
                parent = parent[key]
            parent[last] = value
            if value is KeyError:
                del parent[last]
            print(*way, last, ascii(value)[:20])
            refused.append(is_refused(zipped(members | {"haarvest.json": json.dumps(header)}), small))
    assert 0.5 < np.mean(refused) < 1


def test_mutated_arrays(parts, small):
    header, original = parts
    choose, refused = random.Random(0), []

    def with_extremes(array, share):
        limits, changed = np.iinfo(array.dtype), array.copy()
        places = choose.sample(range(array.size), min(array.size, 1 + int(array.size * share)))
        changed.flat[places] = choose.choice([limits.min, limits.max, 0, 1, 13, 14])
        return changed

    changes = [
        lambda a: with_extremes(a, 0),
        lambda a: with_extremes(a, choose.choice([0.1, 1])),
        lambda a: a.astype(choose.choice(["f4", "i8", "u1", "?", ">i2"])),
        lambda a: a[: choose.choice([0, 1, -1])],
        lambda a: a[..., :-1],
        lambda a: a.repeat(2, choose.randrange(a.ndim)),
        lambda a: a.ravel(),
        lambda a: a[None],
    ]
    for _ in range(FUZZ_ROUNDS):
        change, keys = choose.choice(changes), choose.sample(sorted(original), choose.choice([1, 1, 2, len(original)]))
        arrays = original | {key: change(original[key]) for key in keys}
        print(changes.index(change), keys)
        refused.append(is_refused(container.pack(header, arrays), small))
    assert 0.3 < np.mean(refused) < 1


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_whole(face, tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    (path := tmp_path / "model.hv").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OutputError if isinstance(failure, OSError) else KeyboardInterrupt):
        face.save(path)
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("model.hv", b"old")]


def test_saving_where_no_file_can_be(face, tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file/model.hv"):
        with pytest.raises(OutputError, match=tmp_path.name):
            face.save(path)


def test_inspect_describes_and_draws_a_model(tmp_path, monkeypatch, capsys, recwarn):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["haarvest", "inspect", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, "".join(capsys.readouterr())

    status, text = run("face", "--draw", tmp_path / "features.png")
    assert (status, text.split()[:4]) == (0, ["method", "evolve", "classes", "face"])
    with Image.open(tmp_path / "features.png") as image:
        red, green, _ = np.asarray(image, int).T
    assert min((green > red + 60).sum(), (red > green + 60).sum()) > 1000
    assert run("face", "--draw", tmp_path / "model.hv")[0] == 2
    assert run(tmp_path / "gone.hv") == (1, f"error: cannot load {tmp_path / 'gone.hv'}: No such file or directory\n")
