"""A run replaces only its own unchanged outputs, and only with new results."""

import shutil
from pathlib import Path

import pytest

from helpers.media import files_in, relabelled, rows_of, scene, write_video

OUTPUTS = [
    ("--out out/o.csv", "o.csv"),
    ("--out out/o.json", "o.json"),
    ("--out out/o.jsonl", "o.jsonl"),
    ("--counts out/c.csv", "c.csv"),
    ("--out out", "a.txt"),
    ("--out out", "classes.txt"),
    ("--draw out", "a.jpg"),
    ("--draw out", "v.mp4"),
    ("--crops out", "a_face_0.jpg"),
]


@pytest.fixture
def sources():
    scene().save("a.jpg")
    return "a.jpg", write_video("v.mp4", [scene(1)] * 2)


@pytest.mark.parametrize(("options", "name"), OUTPUTS)
def test_a_changed_output_is_kept_until_force(run, sources, options, name):
    arguments, path = [*sources, *options.split()], Path("out", name)
    assert run(*arguments)[::2] == run(*arguments)[::2] == (0, "")
    own = path.read_bytes()
    for edited in (own + b"mine\n", own[:-4], own[:3] + b"#" + own[4:], b"mine"):
        path.write_bytes(edited)
        status, _, messages = run(*arguments)
        assert status and "--force" in messages and str(path) in messages and path.read_bytes() == edited
    assert run(*arguments, "--force")[0] == run(*arguments)[0] == 0 and path.read_bytes()[:8] == own[:8]
    assert {hidden.suffix for hidden in Path("out").rglob(".*")} <= {".resume"}


@pytest.mark.parametrize(("options", "name"), OUTPUTS[:5])
def test_a_mistyped_source_costs_no_results(run, sources, options, name):
    run(*sources, *options.split())
    before = files_in("out")
    assert run("phtos", *options.split(), "--force")[0] == 1 and files_in("out") == before
    Path("unmounted").mkdir()
    for typo in ("phtos", "photos/*.jgp", "unmounted", "memory://phtos"):
        listed = [] if "://" in typo else [([sources[0], "-"], typo)]
        for words, stdin in [([typo], ""), ([sources[0], typo], ""), *listed]:
            status, _, said = run(*words, *options.split(), stdin=stdin.encode())
            assert status == 2 and typo in said and "--force" in said and files_in("out") == before
    assert run(*sources, *options.split())[0] == 0
    assert run(sources[0], "phtos", *options.split(), "--force")[0] == 1


@pytest.mark.parametrize("resume", [[], ["--resume"]])
def test_a_table_without_its_journal_is_kept(run, photos, resume):
    run("photos", "--out", "o.csv")
    Path(".o.csv.resume").unlink()
    status, _, messages = run(photos[0], "--out", "o.csv", *resume)
    assert status == 2 and "--force" in messages and len(rows_of("o.csv")) == 6 and not list(Path().glob(".*"))


def test_an_emptied_label_file_is_a_correction(run, photos):
    run("photos", "--out", "labels")
    Path("labels/a.txt").write_text("")
    assert run("photos", "--out", "labels")[0] == 2 and run("photos", "--out", "labels", "--resume")[0] == 0
    scene(9).save(photos[0])
    assert run("photos", "--out", "labels", "--resume")[0] == 1 and not Path("labels/a.txt").read_text()


@pytest.mark.parametrize("second", ["--out c.csv", "--counts o.csv", "--out o.csv --format jsonl"])
def test_another_kind_of_table_is_kept(run, photos, second):
    run(photos[0], "--out", "o.csv", "--counts", "c.csv")
    before = files_in(".")
    assert run(photos[0], *second.split())[0] == 2 and files_in(".") == before


def test_counts_stay_ours_whatever_they_are_written_with(run, photos):
    for options in ("--out a.csv --counts c.csv", "--out a.csv", "--out b.csv --counts c.csv", "--counts c.csv"):
        assert run(photos[0], *options.split())[0] == 0


def test_old_crops_go_with_their_boxes(run, detector):
    Path("head.hv").write_bytes(relabelled(detector, "head"))
    for name in ("a.jpg", "a_b.jpg"):
        scene().save(name)
    run("a.jpg", "a_b.jpg", "--crops", "crops", "--model", "head.hv")
    shutil.copy("a.jpg", "crops/a_head_1.jpg")
    status, _, messages = run("a.jpg", "--crops", "crops")
    assert list(files_in("crops")) == ["a_b_head_0.jpg", "a_face_0.jpg", "a_head_1.jpg"]
    assert status == 0 and "not from this run" in messages
