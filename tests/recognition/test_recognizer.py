"""Galleries as users make, change and store them."""

import json
import pickle
import pickletools
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import roc_curve

import haarvest as hv
from haarvest._detection import container
from haarvest.recognition import _open_set
from helpers.face_sets import hit_rate, in_photo, in_photos
from helpers.stand_ins import ASTRONAUT, FIXTURES

SMALL = {"auto": {}, "eigen": {}, "fisher": {}, "ftc": {"patches": 4}}
each_method = pytest.mark.parametrize("method", SMALL)
BLANK = np.full((240, 320), 128, np.uint8)


def write(folder, faces, rename=str):
    for place, (image, name) in enumerate(zip(*faces, strict=True)):
        (folder / rename(name)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / rename(name) / f"{place}.PNG")
    return folder


@pytest.mark.parametrize(
    ("method", "settings", "least"),
    [
        ("eigen", {"lighting": "none", "distance": "euclidean", "components": 30}, 0.85),
        ("eigen", {"lighting": "equalize", "distance": "mahalanobis"}, 0.8),
        ("fisher", {"match": "means", "shrinkage": 0, "distance": "euclidean"}, 0.8),
        ("ftc", {"patches": 12, "classifier": "svm"}, 0.7),
        ("ftc", {"patches": 12, "code": "hard"}, 0.7),
    ],
)
def test_settings(dozen, method, settings, least):
    gallery, probes = dozen
    assert hit_rate(hv.Recognizer(method, **settings).fit(*gallery).predict(probes.pictures), probes.names) >= least


@pytest.mark.parametrize(
    ("method", "settings"),
    [("lbph", {}), ("auto", {"components": 3}), ("eigen", {"components": 0}), ("fisher", {"shrinkage": "a"})],
)
def test_wrong_settings(method, settings):
    with pytest.raises(hv.HaarvestError, match=next(iter(settings), method)):
        hv.Recognizer(method, **settings)


@each_method
@pytest.mark.filterwarnings("error")
def test_one_picture_of_one_person_then_another(orl, method):
    (first, *_), (second, *_) = orl[0].of("s1").pictures, orl[0].of("s2").pictures
    who = hv.Recognizer(method, **SMALL[method]).enroll("Zoë", first)
    assert [who.identify(face).name for face in (first, second)] == ["Zoë", None]
    assert who.verify(first, first)
    assert not who.verify(first, second)
    assert who.enroll(7, [second]).predict([first, second]) == ["Zoë", 7]
    assert who.forget("Zoë").identify(first).name is None
    assert "<svg" in who.evaluate([second], [7]).to_html()


@each_method
@pytest.mark.filterwarnings("error")
def test_blank_pictures_break_nothing(method):
    crop = BLANK[:90, :80]
    who = hv.Recognizer(method, **SMALL[method]).fit([crop, crop[:1, :1], crop], ["a", "b", "b"])
    assert 0 <= who.identify(crop).confidence <= 1


@pytest.mark.parametrize("method", ["auto", "eigen", "fisher"])
@pytest.mark.filterwarnings("ignore:no face was found")
def test_what_is_no_face_gets_no_name(dozen, method):
    who, noise = hv.Recognizer(method).fit(*dozen[0]), np.random.default_rng(0).integers(256, size=(112, 92))
    assert [who.identify(image).name for image in (BLANK, noise)] == [None, None]


@each_method
def test_saving_and_pickling_keep_the_answers(dozen, tmp_path, method):
    who, probes = hv.Recognizer(method, **SMALL[method]).fit(*dozen[0]), dozen[1].pictures[::7]
    who.save(tmp_path / "g.hv")
    for copy in (hv.Recognizer.load(tmp_path / "g.hv"), pickle.loads(pickle.dumps(who))):
        assert (copy.method, copy.names) == (method, who.names)
        assert [copy.identify(face) for face in probes] == [who.identify(face) for face in probes]


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_gallery_still_loads(version):
    who = hv.Recognizer.load(FIXTURES / f"gallery_v{version}.hv")
    assert who.identify(ASTRONAUT).name == "Eileen"


def test_released_galleries_keep_naming_their_people(shared, orl):
    paths = sorted(shared.glob("released/*/gallery.hv"))
    assert paths
    for path in paths:
        who, expected = hv.Recognizer.load(path), json.loads(path.with_name("results.json").read_text())["gallery.hv"]
        files = orl[0].names + orl[1].names
        faces = [
            face for _, face in sorted(zip(files, orl[0].pictures + orl[1].pictures, strict=True), key=lambda x: x[0])
        ]
        for copy in (who, hv.Recognizer.load(who.to_bytes())):
            assert copy.predict(faces[: len(expected)]) == expected


def test_pickles_name_no_inner_module(dozen):
    who, face = hv.Recognizer().fit(*dozen[0].of("s1")), dozen[1].pictures[0]
    pickled = pickle.dumps([who, who.identify(face), who.verify(face, face)])
    texts = {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str)}
    assert {text for text in texts if "haarvest" in text or text.startswith("_")} == {"haarvest.recognition"}


def test_shared_files_name_no_paths(dozen, tmp_path):
    folder = write(tmp_path / "private-folder", dozen[0].of("s1", "s2"))
    who = hv.Recognizer().fit(folder)
    report = who.evaluate(write(tmp_path / "private-test", dozen[1].of("s1", "s2"), {"s1": "s2", "s2": "s1"}.get))
    assert report.confusions
    for content in (who.to_bytes(), report.to_html().encode(), json.dumps(report.to_dict()).encode()):
        assert not [text for text in (tmp_path.name, "private-", ".PNG") if text.encode() in content]


def test_no_lighting_as_the_command_line_spells_it():
    assert hv.Recognizer("eigen", lighting=None).to_bytes() == hv.Recognizer("eigen", lighting="none").to_bytes()


@each_method
def test_forgetting_leaves_no_trace(dozen, tmp_path, method):
    who = hv.Recognizer(method, **SMALL[method]).fit(*dozen[0].of("s1", "s2", "s3"))
    who.save(tmp_path / "before.hv")
    who.enroll("guest", dozen[0].of("s4").pictures).save(tmp_path / "g.hv")
    loaded = hv.Recognizer.load(tmp_path / "g.hv")
    assert loaded.predict(dozen[0].of("s4").pictures[0]) == ["guest"]
    loaded.forget("guest").save(tmp_path / "g.hv")
    assert (tmp_path / "g.hv").read_bytes() == (tmp_path / "before.hv").read_bytes()
    loaded.forget("s1").forget("s2").forget("s3").save(tmp_path / "g.hv")
    assert hv.Recognizer.load(tmp_path / "g.hv").names == ()


def test_a_large_gallery_enrols_without_learning_again(orl):
    gallery, probes = orl
    others = gallery.without("s9").pictures
    labels = [place // 5 * 3 + place % 3 for place in range(len(others))]
    who = hv.Recognizer().fit(others, labels)
    embedding = who._model.learned().embedding
    who.enroll("new", gallery.of("s9").pictures[:3]).enroll(0, others[1]).enroll("new", gallery.of("s9").pictures[3:])
    assert who.predict([*probes.of("s9").pictures, others[-1]]) == ["new"] * 5 + [labels[-1]]
    assert who._model.learned().embedding is embedding


def test_a_large_gallery_sets_the_same_threshold(dozen, monkeypatch):
    face = dozen[1].pictures[0]
    expected = hv.Recognizer().fit(*dozen[0]).identify(face)
    monkeypatch.setattr(_open_set, "_MAX_SHARED", 0)
    assert hv.Recognizer().fit(*dozen[0]).identify(face) == pytest.approx(expected, abs=1e-3)


def test_damaged_files(dozen, tmp_path):
    path = tmp_path / "g.hv"
    hv.Recognizer().fit(*dozen[0].of("s1", "s2")).save(path)
    header, arrays = container.unpack(path.read_bytes(), "")
    damaged = [path.read_bytes()[:5000], b"", hv.load().to_bytes(), container.pack(header | {"version": 3}, arrays)]
    damaged += [container.pack(header | {key: "?"}, arrays) for key in header if header[key] is not None]
    damaged += [container.pack(header, {**arrays, key: array[:-1]}) for key, array in arrays.items()]
    for content in damaged:
        path.write_bytes(content)
        with pytest.raises(hv.HaarvestError, match=r"g\.hv"):
            hv.Recognizer.load(path)


@pytest.mark.filterwarnings("ignore:no face was found")
def test_folders_and_zips(dozen, tmp_path):
    folder = write(tmp_path / "people", dozen[0].of("s1", "s2"), {"s1": "Zoe\u0308", "s2": "Al B"}.get)
    (folder / "Al B/Thumbs.db").write_text("litter")
    assert hv.Recognizer().fit(shutil.make_archive(folder, "zip", tmp_path, "people")).names == ("Al B", "Zoë")
    (folder / "nobody").mkdir()
    with pytest.warns(hv.HaarvestWarning, match="nobody holds no pictures"):
        who = hv.Recognizer().fit(folder)
    for call, message in (
        (lambda: who.fit(folder / "nobody"), "nobody holds no pictures"),
        (lambda: who.enroll("x", folder / "nobody"), "nobody holds no pictures"),
        (lambda: who.fit(folder / "Al B"), "Al B has no folders"),
        (lambda: who.fit([BLANK], ["a", "b"]), "1 faces but 2 names"),
        (lambda: who.enroll("x", [BLANK, None]), "picture 1"),
        (lambda: who.fit([BLANK[:20]], ["a"]), "no face was found in picture 0"),
        (lambda: who.enroll(None, BLANK), "a name is"),
        (lambda: who.forget("al B"), "did you mean 'Al B'"),
        (lambda: who.identify(BLANK, threshold=2), "threshold"),
        (lambda: hv.Recognizer().predict([BLANK]), "empty"),
    ):
        with pytest.raises(hv.HaarvestError, match=message):
            call()
    assert who.names == ("Al B", "Zoë")


def test_portraits_with_no_face_or_several(dozen, tmp_path):
    gallery = in_photos(dozen[0].of("s1", "s2"), 0)
    Image.fromarray(BLANK).save(wall := tmp_path / "wall.png")
    with pytest.warns(hv.HaarvestWarning, match=r"no face was found in .*wall\.png"):
        who = hv.Recognizer().fit([*gallery.pictures, wall], [*gallery.names, "s1"])
    with pytest.raises(hv.HaarvestError, match=r"wall\.png or any other picture of ghost"):
        who.enroll("ghost", wall)
    with pytest.warns(hv.HaarvestWarning, match=r"wall\.png"):
        assert who.identify(wall).name is None
    with pytest.warns(hv.HaarvestWarning, match="several faces"):
        assert who.identify(np.hstack([gallery.pictures[0]] * 2)).name == "s1"


@pytest.mark.filterwarnings("ignore:.*several faces")
def test_a_photo_is_never_quietly_taken_for_a_crop(dozen):
    who = hv.Recognizer().fit(*dozen[0])
    tilted = [in_photo(face, np.random.default_rng(0), 40) for face in dozen[0].pictures[::5]]
    assert hit_rate(who.predict(tilted), dozen[0].names[::5]) >= 0.9
    for call in (who.identify, lambda wall: who.enroll("a", wall), lambda wall: hv.Recognizer().enroll("a", wall)):
        with pytest.warns(hv.HaarvestWarning, match="no face was found"):
            call(BLANK)


def test_the_report_agrees_with_single_calls(dozen, orl):
    who, probes = hv.Recognizer("eigen", components=4).fit(*dozen[0]), orl[1].of(*dozen[0].names, "s20")
    result = who.evaluate(*probes)
    assert result.rank1 == hit_rate(who.predict(dozen[1].pictures), dozen[1].names) == result.by_components()[4] < 1
    assert result.known_named == hit_rate([who.identify(face).name for face in dozen[1].pictures], dozen[1].names)
    scores = who._model.confidences(result.patches)[1]
    false, true, _ = roc_curve(np.equal.outer(dozen[1].names, who.names).ravel(), scores.ravel())
    alone = who.evaluate(*dozen[1])
    assert alone.equal_error_rate == pytest.approx(np.maximum(false, 1 - true).min(), abs=0.02)


def test_the_commands(dozen, tmp_path):
    def run(*words, status=0):
        command = [sys.executable, "-m", "haarvest", "recognize", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
        return done.stdout

    write(tmp_path / "people", dozen[0].of("s1", "s2"))
    write(tmp_path / "new", dozen[0].of("s3"))
    write(tmp_path / "test", dozen[0].of("s1", "s4"), {"s1": "s1", "s4": "<b>"}.get)
    Image.fromarray(in_photo(dozen[0].of("s3").pictures[0], np.random.default_rng(0))).save(tmp_path / "photo.png")
    run("fit", "people", "--out", "g.hv", "--method", "fisher", "--set", "match=means")
    run("enroll", "g.hv", "=1,2", "new/s3")
    rows = run("identify", "g.hv", "photo.png", "gone.png", "test/<b>/5.PNG", status=1).splitlines()
    assert [row.rpartition(",")[0] for row in rows] == ["source,name", 'photo.png,"\'=1,2"', "test/<b>/5.PNG,"]
    assert run("identify", "g.hv", "photo.png", "--all-faces").splitlines()[1].startswith('photo.png,"\'=1,2"')
    assert run("verify", "g.hv", "photo.png", "new/s3/0.PNG").startswith("same")
    run("forget", "g.hv", "=1,2")
    run("forget", "g.hv", "=1,2", status=2)
    figures = json.loads(run("evaluate", "g.hv", "test", "--json", "--report", "r.html"))
    assert (figures["rank1"], figures["strangers"], figures["strangers_named"]) == (1, 5, 0)
    assert all(word in (tmp_path / "r.html").read_text("utf-8") for word in ("CMC", "ROC", "Fisherfaces", "components"))
