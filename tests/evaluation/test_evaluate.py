import json
import sys

import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest import _cli as cli
from haarvest._cli import evaluate as evaluate_command
from helpers.blobs import SCENE, WIDE, A, B, Blobs, C, D, Page, painted

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def folder(tmp_path):
    Image.fromarray(SCENE).save(tmp_path / "a.png")
    rows = "".join(f"a.png,{','.join(map(str, box))},cell\n" for box in (A, C, D))
    (tmp_path / "truth.csv").write_text("source,x1,y1,x2,y2,class_name\n" + rows)
    return tmp_path


def test_figures_worked_out_on_paper():
    report = hv.evaluate(Blobs("cell"), [(SCENE, [A, C, D])])
    assert report.ap == report.per_class["cell"].ap == pytest.approx((1 + 2 / 3) / 3)
    assert report.coco_ap50 == pytest.approx(report.coco_ap) == (34 + 33 * 2 / 3) / 101
    assert (report.precision, report.recall, report.f1) == pytest.approx((1 / 2, 1 / 3, 2 / 5))
    assert (report.best_f1, report.best_threshold) == pytest.approx((2 / 3, 0.3))
    assert (report.recall_at(0), report.recall_at(1)) == pytest.approx((1 / 3, 2 / 3))
    assert [miss.xyxy for miss in report.worst_misses] == [D, C]
    assert [alarm.xyxy for alarm in report.worst_false_alarms] == [B]


def test_threshold_moves_the_counts_alone_and_other_options_reach_the_detector():
    report = hv.evaluate(Blobs("cell"), [(SCENE, [A, C, D])], threshold=0.3)
    assert (report.ap, report.recall) == pytest.approx((5 / 9, 2 / 3))
    assert hv.evaluate(Blobs("cell"), [(SCENE, [A])], min_size=30).ap == 0
    with pytest.raises(hv.HaarvestError, match="no option minsize"):
        hv.evaluate(Blobs("cell"), [(SCENE, [A])], minsize=30)


def test_classes_are_paired_by_name():
    data = [(painted((A, 0.9), (WIDE, 0.9)), hv.Detections([A, WIDE, D], class_name=["Tall", "long", "other"]))]
    with pytest.warns(hv.HaarvestWarning, match="not scored: other"):
        report = hv.evaluate(Blobs("tall", "absent", "long"), data)
    assert report.ap == report.per_class["tall"].ap == report.per_class["long"].ap == 1
    assert report.to_dict()["per_class"]["absent"]["ap"] is None
    assert list(hv.evaluate(Blobs("tall", "long"), data, classes=["long"]).per_class) == ["long"]
    with pytest.raises(hv.HaarvestError, match="finds cat, but the labels have Tall, long, other"):
        hv.evaluate(Blobs("cat"), data)


def test_backgrounds_alone_give_false_alarms():
    report = hv.evaluate(Blobs("cell"), [(SCENE, [])])
    assert report.false_alarms == 2
    assert np.isnan(report.ap)
    assert "Gives 2 false alarms in 1 picture." in Page(report.to_html()).text


def test_a_crowd_excuses_what_lies_inside(folder):
    notes = [{"image_id": 1, "bbox": [5, 5, 20, 20]}, {"image_id": 1, "bbox": [30, 0, 50, 100], "iscrowd": 1}]
    (folder / "coco.json").write_text(json.dumps({"images": [{"id": 1, "file_name": "a.png"}], "annotations": notes}))
    report = hv.evaluate(Blobs("cell"), folder / "coco.json")
    assert (report.objects, report.hits, report.false_alarms) == (1, 1, 0)


def test_a_turned_pillow_image_keeps_its_own_boxes(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(painted((B, 0.9))).save(tmp_path / "a.png", exif=exif)
    with Image.open(tmp_path / "a.png") as image:
        assert hv.evaluate(Blobs("cell"), [(image, [B])]).coco_ap == 1


def test_unlabelled_pictures_count_only_when_asked(folder):
    Image.fromarray(SCENE).save(folder / "b.png")
    with pytest.warns(hv.HaarvestWarning, match="b.png: it has no labels"):
        assert hv.evaluate(Blobs("cell"), folder).false_alarms == 1
    assert hv.evaluate(Blobs("cell"), folder, unlabelled_is_background=True).false_alarms == 3


def test_crops_are_classified(tmp_path):
    for name, brightness in {"true/a": 225, "true/b": 200, "true/c": 50, "false/d": 100, "false/e": 0}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (16, 16), brightness).save(tmp_path / f"{name}.png")
    report = hv.evaluate(Blobs("cell"), tmp_path)
    assert (report.accuracy, report.roc_auc) == pytest.approx((4 / 5, 5 / 6))
    assert report.confusion.tolist() == [[2, 1], [0, 2]]
    assert report.verdict == "Finds 2 of 3 objects, with no false alarm in 5 crops."
    assert report.to_dict()["count_error"] is None
    assert "accuracy 0.800" in str(report)
    assert "c.png" in Page(report.to_html()).text


def test_the_page_is_whole_and_keeps_names_as_text(tmp_path):
    name = '<em x="1">&amp;'
    detector = Blobs(name, training={name: {"error": [0.3, 0.1], "fitness": [0.5, 0.4]}})
    report = hv.evaluate(detector, [(SCENE, [A, C, D])])
    report.save(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    tags = [tag for tag, _ in page.tags]
    assert (tags.count("svg"), tags.count("img")) == (6, 5)
    assert not {"em", "script", "link"} & set(tags)
    assert all(attributes.get("src", "data:").startswith("data:") for _, attributes in page.tags)
    assert name in page.text
    [(_, frame)] = Page(report._repr_html_()).tags
    assert frame["srcdoc"] == report.to_html()


def test_the_page_shows_what_training_found():
    record = {"estimate": {"ap": 0.875, "pictures": 3, "objects": 7}, "look_alikes": [{"source": "<b>", "xyxy": [1]}]}
    text = Page(hv.evaluate(Blobs("cell", training={"cell": record}), [(SCENE, [A])]).to_html()).text
    assert "cell1.0000.87537" in text
    assert "cell: <b> at [1]" in text


@pytest.mark.parametrize("junk", [None, 3, "text", [None], [[1]], {"ap": "x"}])
def test_a_damaged_training_record_is_left_off_the_page(junk):
    for training in (junk, {"cell": junk}, {"cell": dict.fromkeys(("error", "estimate", "look_alikes"), junk)}):
        assert "Training" not in hv.evaluate(Blobs("cell", training=training), [(SCENE, [A])]).to_html()


@pytest.fixture
def run(monkeypatch, capsys, recwarn):
    def run(*arguments):
        monkeypatch.setattr(evaluate_command, "load", lambda _: Blobs("cell"))
        monkeypatch.setattr(sys, "argv", ["haarvest", "evaluate", "model.hv", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_command(run, folder):
    status, out, _ = run(folder, "--report", folder / "report.html")
    assert (status, out.splitlines()[0]) == (0, "Finds 1 of 3 objects, with 1 false alarm in 1 picture.")
    assert ["cell", "3", "0.556"] in [line.split()[:3] for line in out.splitlines()]
    assert "0.556" in (folder / "report.html").read_text("utf-8")
    assert run(folder, "--report", folder / "truth.csv")[0] == 2
    (folder / "model.hv").touch()
    assert "give the model first" in run(folder / "model.hv")[2]


def test_the_command_names_a_damaged_picture_and_scores_the_rest(run, folder):
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:60])
    with (folder / "truth.csv").open("a") as file:
        file.write("cut.png,1,1,9,9,cell\n")
    status, out, err = run(folder, "--json")
    assert (status, json.loads(out)["objects"]) == (1, 3)
    assert "cut.png" in err


def test_a_report_holds_no_absolute_paths(tmp_path):
    (folder := tmp_path / "Acme, Inc. secret" / "set").mkdir(parents=True)
    Image.new("L", (64, 64)).save(folder / "a.png")
    (folder / "bad.png").write_bytes(b"<html>")
    names = ("a.png", "bad.png", "gone.png", r"C:\Users\Top secret\lost.png", "/mnt/secret/absent.png")
    (folder / "l.csv").write_text("source,x1,y1,x2,y2,class_name\n" + "".join(f"{n},1,1,30,30,face\n" for n in names))
    with pytest.warns(hv.HaarvestWarning):
        report = hv.evaluate("face", folder / "l.csv")
    for text in (report.to_html(), json.dumps(report.to_dict())):
        assert "secret" not in text and tmp_path.name not in text
        assert "bad.png" in text and "gone.png" in text
