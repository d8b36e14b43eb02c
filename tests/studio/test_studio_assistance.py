"""The flows in which a model helps with the labels, in a real browser."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from selenium.webdriver import Keys

from haarvest._detection.boxes import iou
from haarvest.datasets import read_dataset
from helpers.studio_driver import label_first, until


def test_one_box_gets_the_rest_of_its_picture_proposed(tmp_path, start, page):
    rng = np.random.default_rng(0)
    image = Image.fromarray(rng.integers(60, 200, (15, 20, 3), np.uint8)).resize((300, 200))
    corners = np.array([(x, y) for x in range(15, 280, 70) for y in (12, 78, 144)]) + rng.integers(8, size=(12, 2))
    boxes = np.hstack([corners, corners + 36]).tolist()
    for box in boxes:
        ImageDraw.Draw(image).ellipse(box, "white", "red", 6)
    image.save(tmp_path / "tray.png")
    server = start(tmp_path)
    page.open(server)
    page.drag(*boxes[4])
    page.reads("#proposal-text", "and 10 more")

    page.press(Keys.ENTER)
    page.reads("#pending-title", "11 proposals are still open")
    page.press(Keys.ENTER)  # A second Enter only goes back.
    until(lambda: not page.count("dialog[open]"))
    assert page.count(".proposed") == 11 and not server.ask("pictures/0/label")["finished"]
    page.press(Keys.ENTER, "a")
    page.reads("#count", "1 of 1")
    saved = page.saved_boxes(server)
    assert len(saved) == 12 and iou(boxes, saved).max(axis=1).min() > 0.6


def test_wrong_labels_are_shown_and_one_key_fixes_each(rings, start, page):
    folder, boxes = rings
    # The last two by name are held out. One has its box in the wrong place, and the other has one too many.
    label_first(folder, [*boxes[:4], [180, 10, 230, 60], [boxes[5], [180, 120, 230, 170]]])
    server = start(folder)
    page.open(server)
    page["#to-train"].click()
    page["[value=quick]"].click()
    page["#start"].click()
    page.reads("#status", "Finds 1 of 3 objects, with 1 false alarm in 2 pictures.")
    until(lambda: page.count(".mistake") == 3)
    assert "Check their labels" not in page["#train"].text

    page[".mistake"].click()
    page.reads("#mending-place", "1 of 3")
    assert page.picture() == "4.png" and iou(page.boxes(".seen"), [boxes[4]]) > 0.6
    page.press("a")
    page.reads("#mending-place", "2 of 3")
    page.press("z", holding=Keys.CONTROL)
    page.reads("#mending-place", "1 of 3")
    assert len(page.saved_boxes(server, 4)) == 1
    for place, key in enumerate(("a", Keys.DELETE, Keys.DELETE), 1):
        page.reads("#mending-place", f"{place} of 3")
        page.press(key)
    page.reads("#outdated", "labels have changed")
    assert page.count(".mistake.fixed") == 3
    assert page.saved_boxes(server, 5) == [boxes[5]]
    assert iou(page.saved_boxes(server, 4), [boxes[4]]).tolist() == [[pytest.approx(1, abs=0.4)]]


def test_a_tested_picture_is_sent_to_label_and_a_whole_folder_is_accepted(rings, start, page, tmp_path):
    folder, boxes = rings
    (folder / "5.png").rename(tmp_path / "new.png")
    label_first(folder, boxes[:1])
    server = start(folder)
    server.label(1, [1, 1, 9, 9], finished=False)
    server.label(2, [1, 1, 9, 9], finished=False)
    server.trained()
    page.open(server)
    page["#to-test"].click()
    page.reads("#found-text", "found")
    page["#picture-file"].send_keys(str(tmp_path / "new.png"))
    page.reads("#test-name", "new.png")
    page["#send-to-label"].click()
    page.reads("#picture-name", "added/new-")
    page.reads("#proposal-text", "ring")
    page.press("a")
    assert iou(page.saved_boxes(server, 5), [boxes[5]]) > 0.6

    page["#accept-folder"].click()
    page.reads("#folder-title", "2 pictures")
    page["#label-folder"].click()
    page.reads("#unchecked", "2 model-labelled pictures")
    assert len(read_dataset(folder).examples) == 3
    for number in (3, 4):
        [box] = server.boxes(number)
        assert box["model_labelled"] and iou([box["xyxy"]], [boxes[number]]) > 0.6

    page.press("/", "model-labelled", Keys.ENTER)
    page.reads("#picture-state", "Model-labelled")
    checked = int(page.picture()[0])
    page.press(Keys.ENTER)
    page.reads("#unchecked", "1 model-labelled picture ")
    page["#remove-model-labels"].click()
    page["#confirm"].click()
    page.reads("#count", "2 of 6")
    assert [box["model_labelled"] for box in server.boxes(checked)] == [False]
    assert server.boxes(7 - checked) == [] and len(server.boxes(2)) == 1
