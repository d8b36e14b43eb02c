import pickle
import sys

import numpy as np
import pytest
import supervision as sv
from IPython.core.formatters import DisplayFormatter
from PIL import Image

import haarvest as hv
from haarvest._image.drawing import label_image
from haarvest.datasets import read_dataset

BOXES = [[10.4, 20, 50.6, 60], [0, 0, 0.2, 5], [70, 30, 100, 80]]


@pytest.fixture
def found():
    return hv.Detections(BOXES, [0.9, 0.6, 0.3], [2, 0, 2], ("cat", "cow", "<dog>"))


def test_it_slices_like_an_array(found):
    assert found[found.confidence > 0.5] == found[:2] == found[[0, 1]] != found
    assert found[-1].class_name == "<dog>"
    assert [one.xywh.tolist() for one in found] == [[10, 20, 41, 40], [0, 0, 1, 5], [70, 30, 30, 50]]
    assert found[[]].xyxy.shape == (0, 4)
    with pytest.raises(IndexError):
        found[3]


@pytest.mark.parametrize(
    "arguments", [([1, 2, 3],), ([[1, 2, 3, "x"]],), (BOXES, [1]), (BOXES, None, [0, 1, 0]), (BOXES, None, [0, -1, 0])]
)
def test_what_does_not_fit_together_is_refused(arguments):
    with pytest.raises(hv.HaarvestError):
        hv.Detections(*arguments)


def test_crops_and_drawings_are_arrays_for_an_array_and_otherwise_pillow_images(found, photo, tmp_path):
    Image.fromarray(photo).save(path := tmp_path / "a.png")
    np.testing.assert_array_equal(found.crops(photo)[0], photo[20:60, 10:51], strict=True)
    assert found.crops(path)[0].tobytes() == found.crops(photo)[0].tobytes()
    drawn = found.draw(photo)
    assert drawn.tobytes() == found.draw(path).tobytes()
    assert drawn[50, 10].tolist() == drawn[60, 70].tolist() != photo[50, 10].tolist()
    np.testing.assert_array_equal(drawn[100:], photo[100:])
    np.testing.assert_array_equal(found.draw(photo[..., ::-1], order="bgr"), drawn[..., ::-1])
    assert found.draw(photo[..., 0]).shape == photo.shape


@pytest.mark.parametrize("count", [0, 1, 3])
def test_to_supervision_and_back(found, photo, count):
    theirs = found[:count].to_supervision()
    assert isinstance(theirs, sv.Detections)
    assert theirs["class_name"].tolist() == ["<dog>", "cat", "<dog>"][:count]
    drawn = sv.LabelAnnotator().annotate(sv.BoxAnnotator().annotate(photo.copy(), theirs), theirs)
    assert (drawn != photo).any() == bool(count)
    back = hv.Detections.from_supervision(theirs.with_nms(0.5))
    assert back == found[:count]
    assert back.class_id.tolist() == [2, 0, 2][:count]


def test_track_numbers_and_tilts_stay_with_their_boxes(found):
    plain, found = found[:], found[:]
    assert plain.tracker_id is plain.angle is plain.corners is plain[0].tracker_id is None
    found.tracker_id, found.angle = np.array([7, 3, 5]), np.float32([0, 30, -15])
    found.corners = np.arange(24, dtype=np.float32).reshape(3, 4, 2)
    assert (found[1].tracker_id, found[1].angle, found[1].corners[0].tolist()) == (3, 30, [8, 9])
    assert found[::-1].tracker_id.tolist() == [5, 3, 7] and found[found.angle < 0].corners.shape == (1, 4, 2)
    assert found == pickle.loads(pickle.dumps(found)) == hv.Detections.from_supervision(found.to_supervision())
    assert found != plain and "cat #3" in repr(found)


def test_from_supervision_with_parts_missing(photo):
    def names(classes=None, **parts):
        return hv.Detections.from_supervision(sv.Detections(np.array(BOXES), **parts), classes).class_name.tolist()

    numbers, data = np.array([1, 0, 1]), {"class_name": np.array(["a", "b", "c"])}
    assert names() == ["object"] * 3
    assert names(class_id=numbers) == ["1", "0", "1"]
    assert names(["no", "yes"], class_id=numbers) == ["yes", "no", "yes"]
    assert names(data=data) == names(class_id=numbers, data=data) == ["a", "b", "c"]
    assert not len(hv.Detections.from_supervision(sv.Detections.empty()))
    assert read_dataset([(photo, sv.Detections(np.array(BOXES), data=data))]).classes == ("a", "c")


def test_without_supervision_the_error_says_how_to_get_it(found, monkeypatch):
    monkeypatch.setitem(sys.modules, "supervision", None)
    with pytest.raises(hv.HaarvestError, match=r"haarvest\[supervision\]"):
        found.to_supervision()


def test_a_notebook_shows_detections_and_detectors(found, face):
    def shown(thing):
        return DisplayFormatter().format(thing)[0]["text/html"]

    assert "<td>&lt;dog&gt;</td><td>0.900</td><td>10</td><td>20</td><td>51</td><td>60</td>" in shown(found)
    assert "0 found" in shown(found[:0])
    assert shown(found[[0] * 5000]).count("<tr>") == 11
    assert "<td>classes</td><td>face</td>" in shown(face)
    assert "data:image/png" in shown(face)


@pytest.mark.parametrize("fonts", ["installed", "none"])
@pytest.mark.parametrize("names", [("café", "cafè"), ("кот", "пёс"), ("猫", "犬"), ("a\udcff", "a\udcfe")])
def test_names_in_any_script_are_drawn_distinctly(monkeypatch, names, fonts):
    if fonts == "none":
        monkeypatch.setattr("haarvest._image.drawing._font_file_for", lambda text: None)
    monkeypatch.setattr("haarvest._image.drawing.label_image", label_image.__wrapped__)
    black = np.zeros((60, 200), np.uint8)
    first, second = (hv.Detections([5, 30, 50, 50], classes=[name]).draw(black) for name in names)
    assert (first != second).any()
