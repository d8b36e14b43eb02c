"""The page in a real browser, with mouse and keys."""

import csv
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from selenium.webdriver import Keys

from haarvest._detection.boxes import iou
from haarvest.datasets import read_dataset
from helpers.studio_driver import label_first, until


def test_from_a_folder_of_pictures_to_a_saved_detector(shared, tmp_path, start, page):
    signs = shared / "data/objects/stop_signs"
    truth = {Path(one.name).name: one.xyxy.tolist() for one in read_dataset(signs / "training.xml").examples}
    for name in truth:
        shutil.copyfile(signs / "train" / name, tmp_path / name)
    name = page.open(start(tmp_path))
    # Which picture is the least sure depends on how far the learner has got, so this goes by name.
    page["#order"].send_keys("By name")
    for _ in range(3):
        for box in truth[name]:
            page.drag(*box)
        page.finish()
        name = page.picture(after=name)

    page.proposed_from(3)
    assert iou(page.boxes(".proposed")[:1], truth[name]).max() > 0.5
    page.press("a")
    page.finish()
    page.reads("#count", "4 of")
    assert len(read_dataset(tmp_path).examples) == 4

    page["#to-train"].click()
    page.reads("#training-data", "4 finished pictures")
    page["[value=quick]"].click()
    page["#start"].click()
    page.reads("#status", " in 1 picture.")
    assert page.count("#advice li") and not page["#curves"].is_displayed()
    page["#inside summary"].click()
    until(lambda: page.count("#curves polyline") == 4)
    assert "small network" in page["#rounds-text"].text and "accuracy" not in page["#train"].text
    assert page.count("#features .positive") and page.count("#features .negative")

    page["#go-test"].click()
    unseen = read_dataset(signs / "testing.xml", split="test").examples[0]
    page.reads("#found-text", "found")
    page["#picture-file"].send_keys(unseen.name)
    page.reads("#test-name", Path(unseen.name).name)
    until(lambda: page.run("return arguments[0].complete", page["#trial-picture"]))
    shown = page.boxes("#found", "#trial-picture")
    assert iou(shown, unseen.xyxy).max() > 0.5
    page["#heat"].click()
    assert page["#trial-heat"].is_displayed()
    page["#threshold"].send_keys(Keys.ARROW_LEFT * 10)
    shown = page.boxes("#found", "#trial-picture")
    page["#save"].click()
    page.reads("#saved-title", "detector.hv, with a threshold of 0.40")
    page.press(Keys.ESCAPE)
    page["#threshold"].send_keys(Keys.END)
    assert page.count("#found .box") < len(shown)

    command = [sys.executable, "-m", "haarvest", "detect", unseen.name, "--model", tmp_path / "detector.hv"]
    rows = csv.DictReader(subprocess.check_output(command, text=True).splitlines())
    found = [[float(row[edge]) for edge in ("x1", "y1", "x2", "y2")] for row in rows]
    np.testing.assert_allclose(found, shown[::-1], atol=3)


def test_boxes_are_drawn_changed_and_undone(rings, start, page):
    server = start(rings[0])
    page.open(server)
    steps = (
        (lambda: page.drag(80, 70, 20, 30), [[20, 30, 80, 70]]),
        (lambda: (page.click(50, 50), page.drag(50, 50, 60, 70)), [[30, 50, 90, 90]]),
        (lambda: page.drag(89, 89, 119, 99), [[30, 50, 120, 100]]),
        (lambda: page.press(Keys.ARROW_RIGHT), [[32, 50, 122, 100]]),
        (lambda: page.press(Keys.ARROW_DOWN, holding=Keys.SHIFT), [[32, 50, 122, 102]]),
        (lambda: page.press(Keys.DELETE), []),
        (lambda: page.press("zz", holding=Keys.CONTROL), [[32, 50, 122, 100]]),
        (lambda: page.press("y", holding=Keys.CONTROL), [[32, 50, 122, 102]]),
        (lambda: page.press("]", Keys.DELETE, "b"), [[90, 70, 150, 110]]),
        (lambda: (page.press("++"), page.drag(80, 55, 70, 65)), [[90, 70, 150, 110], [70, 55, 80, 65]]),
        (lambda: page.press("n"), []),
    )
    for act, wanted in steps:
        act()
        assert page.saved_boxes(server) == wanted
    assert server.ask("pictures/0/label")["finished"]
    assert page.picture(after="0.png") == "1.png"

    page.press("z", holding=Keys.CONTROL)
    assert page.picture(after="1.png") == "0.png"
    assert len(page.saved_boxes(server)) == 2
    assert not server.ask("pictures/0/label")["finished"]

    server.label(0, [200, 10, 230, 40], finished=False)
    until(lambda: page.count("#boxes .box") == 3)
    page.press("z", holding=Keys.CONTROL)
    assert page.saved_boxes(server) == [[90, 70, 150, 110], [200, 10, 230, 40]]

    server.close()
    page.reads("#offline", "has stopped")
    page.drag(10, 120, 50, 160)
    assert page.count("#boxes .box") == 2


def test_proposals_are_rejected_fixed_or_drawn_over(rings, start, page):
    folder, boxes = rings
    label_first(folder, boxes[:1])
    server = start(folder)
    name = page.open(server)
    for answer in ("reject", "fix", "draw"):
        number = int(name[0])
        page.proposed_from(1)
        proposals = page.boxes(".proposed")
        if answer == "reject":
            page.press("r")
            assert page.count(".proposed") == len(proposals) - 1
            assert server.ask(f"pictures/{number}/label")["boxes"] == []
        elif answer == "fix":
            page.press("f", Keys.ARROW_RIGHT)
            np.testing.assert_allclose(page.saved_boxes(server, number), [np.add(proposals[0], (2, 0, 2, 0))], atol=1)
        else:
            page.drag(*proposals[0][:2], 200, 170)
            np.testing.assert_allclose(page.saved_boxes(server, number), [[*proposals[0][:2], 200, 170]], atol=1)
        page.press(".")
        name = page.picture(after=name)


def test_drawing_beside_a_box_leaves_it_alone(rings, start, page):
    server = start(rings[0])
    page.open(server)
    wanted = [[20, 20, 60, 60], [60, 20, 100, 60], [90, 55, 130, 95], [131, 55, 170, 95]]
    for box in wanted[:3]:  # The second starts on the first's corner, and the third within the second.
        page.drag(*box)
    page.click(110, 80)
    page.drag(*wanted[3])
    assert page.saved_boxes(server) == wanted


def test_going_back_returns_to_the_pictures_just_finished(rings, start, page):
    page.open(start(rings[0]))
    page['.thumbnail[title="3.png"]'].click()
    names = [page.picture(after="0.png")]
    for _ in range(2):
        page.press("n")
        names.append(page.picture(after=names[-1]))
    assert names == ["3.png", "0.png", "1.png"]
    for key, wanted in zip((Keys.ARROW_LEFT, ",", ".", "."), (1, 0, 1, 2), strict=True):
        before = page.picture()
        page.press(key)
        assert page.picture(after=before) == names[wanted]


def test_pictures_are_searched_a_class_is_deleted_and_labels_are_exported(rings, start, page):
    folder, server = rings[0], start(rings[0])
    server.label(1, [1, 1, 9, 9], [20, 1, 29, 9], finished=False, name="Dot")
    server.label(4, [1, 1, 9, 9], finished=False)
    server.label(5)
    page.open(server)
    for query, wanted in (("3.P", "3.png"), ("no objects", "5.png"), ("ring", "4.png"), ("do", "1.png")):
        before = page.picture()
        page.press("/", query, Keys.ENTER)
        assert page.picture(after=before) == wanted and page.count(".thumbnail") == 1

    page["#delete-class"].click()
    page["#confirm-dialog [data-close]"].click()
    page["#delete-class"].click()
    page.reads("#confirm-text", "2 boxes from 1 picture")
    assert server.state()["classes"] == ["Dot", "ring"]
    page["#confirm"].click()
    until(lambda: (page.count("#classes button"), page.count("#boxes .box")) == (1, 0))
    assert server.state()["classes"] == ["ring"]

    page["#export"].click()
    page["[value=voc]"].click()
    page["#export-now"].click()
    page.reads("#toasts", "1 picture into haarvest-voc/")
    assert (folder / "haarvest-voc/Annotations/5.xml").exists()


def test_boxes_drawn_while_the_disk_is_full_are_saved_later(rings, start, page):
    server = start(rings[0])
    page.open(server)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (10, resource.RLIM_INFINITY))
    page.drag(20, 30, 80, 70)
    page.reads("#toasts", "haarvest-train.json")
    page.drag(120, 30, 180, 70)
    page.reads("#saved", "Not saved")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    page.reads("#saved", "Labels saved")
    assert page.saved_boxes(server) == [[20, 30, 80, 70], [120, 30, 180, 70]]


def test_moving_one_box_leaves_the_others_shapes_alone(rings, start, page):
    server = start(rings[0])
    server.label(0, [10, 10, 50, 50], [100, 10, 140, 50], [10, 100, 50, 140], finished=False)
    page.open(server)
    page.run("for (const box of document.querySelectorAll('#boxes .box')) box.classList.add('old')")
    page.click(120, 30)
    page.drag(120, 30, 130, 40)
    assert page.saved_boxes(server)[1] == [110, 20, 150, 60]
    assert (page.count("#boxes .box"), page.count("#boxes .old")) == (3, 2)


def test_tags_do_not_hide_a_crowd_of_small_boxes(rings, start, page):
    server = start(rings[0])
    server.label(0, *([x, 10, x + 4, 14] for x in range(0, 200, 5)), [10, 50, 90, 90], finished=False)
    server.ask("classes", {"name": "other"})
    page.open(server)
    assert (page.count("#boxes .box"), page.count("#boxes .tag")) == (41, 1)


def test_names_stay_text_and_a_broken_picture_is_a_message(tmp_path, start, page):
    markup = "<img src=x onerror=alert(1)>"
    Image.new("RGB", (90, 60)).save(tmp_path / f"{markup}.png")
    (tmp_path / "broken.jpg").write_bytes(b"")
    assert page.open(start(tmp_path)) == f"{markup}.png"
    page["#rename-class"].click()
    page.press(markup, Keys.ENTER)
    page.reads("#classes", markup)
    page.press("b")
    page.reads("#boxes text", markup)
    assert not page.count("img[src=x]")
    page.press(".")
    page.reads("#stage-message", "broken.jpg: it is empty")


def test_a_large_folder_has_only_the_thumbnails_in_sight(tmp_path, start, page):
    Image.new("RGB", (90, 60)).save(tmp_path / "00000.png")
    for number in range(1, 10_000):
        (tmp_path / f"{number:05}.png").hardlink_to(tmp_path / "00000.png")
    page.open(start(tmp_path))
    page.reads("#count", "0 of 10,000")
    page.run("arguments[0].scrollTop = 1e9", page["#strip"])
    until(lambda: page.count('.thumbnail[title="09999.png"]'))
    assert page.count(".thumbnail") < 40
    page['.thumbnail[title="09999.png"]'].click()
    assert page.picture(after="00000.png") == "09999.png"
