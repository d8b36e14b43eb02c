"""The options of a call, `classify` and `score_map`."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest.errors import PictureError, SettingError


def resized(pixels, factor):
    return np.asarray(Image.fromarray(pixels).resize([round(side * factor) for side in pixels.shape[1::-1]]))


def finds(found, box, overlap=0.5):
    return bool((iou(found.xyxy, box) > overlap).any())


def test_the_face_is_found(face, photo, face_box):
    found = face(photo)
    assert iou(found.xyxy[0], face_box) > 0.5
    assert (found.class_id[0], found.class_name[0]) == (0, "face")


@pytest.mark.parametrize("is_blank", [False, True])
def test_the_result_has_one_type(face, crowd, is_blank):
    found = face(crowd * (not is_blank))
    count = len(found)
    assert (count == 0) == is_blank
    arrays = found.xyxy, found.xywh, found.confidence, found.class_id, found.class_name
    assert [array.shape for array in arrays] == [(count, 4)] * 2 + [(count,)] * 3
    assert [array.dtype for array in arrays[:4]] == [np.float32, np.int32, np.float32, np.intp]


def test_a_threshold_only_filters(face, crowd):
    everything = face(crowd, threshold=0)
    assert (np.diff(everything.confidence) <= 0).all()
    assert 0 <= everything.confidence[-1] <= everything.confidence[0] <= 1
    assert face(crowd) == everything[everything.confidence >= face.threshold]
    for threshold in (0.2, everything.confidence[3], 1):
        assert face(crowd, threshold=threshold) == everything[everything.confidence >= threshold]


def test_confidence_is_comparable_between_pictures(face, shared):
    """One threshold tells faces from false alarms across a set: sure boxes are mostly right, and unsure ones wrong."""
    curve = hv.evaluate(face, shared / "data/faces/cmu_mit/truth.csv", iou=0.3).curve
    sure, unsure = curve.at(0.8), curve.at(0.2)
    assert curve.precision[sure] > 0.9
    assert curve.recall[sure] > 0.3
    assert curve.hits[-1] - curve.hits[unsure] <= curve.false_alarms[-1] - curve.false_alarms[unsure]


def test_sizes_choose_among_the_faces(face, crowd):
    def rows_with_faces(**options):
        found = face(crowd, **options)
        return set(np.digitize(found.xyxy[found.confidence >= np.median(found.confidence) / 2, 1], (320, 560)).tolist())

    assert rows_with_faces() == {0, 1, 2}
    assert rows_with_faces(min_size=70) == {0, 1}
    assert rows_with_faces(max_size=52) == {2}


def test_a_size_below_the_models_own_enlarges_the_picture(face, grey, face_box):
    assert not finds(face(resized(grey, 0.15)), face_box * 0.15)
    assert finds(face(resized(grey, 0.15), min_size=10), face_box * 0.15)


@pytest.mark.parametrize("size", [84, 90.5, 97])
def test_equal_limits_scan_the_nearest_level(face, grey, face_box, size):
    assert finds(face(grey, threshold=0, min_size=size, max_size=size), face_box)


def test_a_jpeg_that_is_decoded_small_keeps_its_own_pixels(face, photo, face_box):
    Image.fromarray(resized(photo, 4.01)).save(content := io.BytesIO(), "jpeg")
    assert finds(face(content, min_size=250), face_box * 4.01)


@pytest.mark.parametrize("angle", [-60, 45, 90, 180])
def test_angles_find_a_tilted_face_once(face, grey, face_box, angle):
    centre = (face_box[:2] + face_box[2:]) / 2
    tilted = np.asarray(Image.fromarray(grey).rotate(angle, Image.Resampling.BILINEAR, center=centre.tolist()))
    assert finds(face(tilted, angles=[angle]), face_box)
    assert (iou(face(tilted, angles=np.arange(0, 360, 30), min_size=60).xyxy, face_box) > 0.4).sum() == 1


@pytest.mark.parametrize("is_tall", [False, True])
def test_a_long_strip_is_rotated_in_pieces_that_lose_no_face(face, grey, is_tall, monkeypatch):
    tile = np.asarray(Image.fromarray(grey).rotate(30, center=(126, 118)).resize((70, 70), box=(36, 28, 216, 208)))
    warp, areas = _core.warp, []
    monkeypatch.setattr(_core, "warp", lambda *given: areas.append(given[2] * given[3]) or warp(*given))
    strip = np.pad(np.tile(tile, (40, 1) if is_tall else 40), (35, 0), "edge")  # Faces lie on the seams.
    assert len(face(strip, angles=[30])) == 40
    assert max(areas) < 2 * strip.size


def test_angles_may_be_written_in_any_way(face, grey):
    assert face(grey, angles=[360, 0.0]) == face(grey, angles=0) == face(grey)
    assert face(grey, angles=iter([-10, 10])) == face(grey, angles=(10, 350))


@pytest.mark.parametrize("side", ["left", "top", "right", "bottom"])
def test_a_face_cut_by_the_border(face, grey, side):
    x1, y1, x2, y2 = face(grey).xyxy[0].astype(int)
    cut = (x2 - x1) // 10
    part = {"left": grey[:, x1 + cut :], "top": grey[y1 + cut :], "right": grey[:, : x2 - cut]}.get(side)
    part = grey[: y2 - cut] if part is None else part
    found = face(part)
    assert found.xywh[0, 2:].min() > (x2 - x1) * 0.7
    assert ((found.xyxy >= 0) & (found.xyxy <= part.shape[::-1] * 2)).all()


def test_a_region_is_the_cropped_picture_in_the_whole_ones_pixels(face, crowd):
    found, alone = face(crowd, region=(300, 20, 900, 600)), face(crowd[20:600, 300:900])
    assert len(found) >= 3
    np.testing.assert_allclose(found.xyxy, alone.xyxy + np.array((300, 20, 300, 20)), atol=1e-3)
    assert face(crowd, region=np.array([-50, -50, 1e6, 1e6])) == face(crowd)
    assert not len(face(crowd, region=(5000, 0, 6000, 100)))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("threshold", [-0.1, 50, np.nan, "0.5", True, 10**400]),
        ("min_size", [0, -1, (30, 30), np.inf, 1e300]),
        ("max_size", [0, "big", np.nan]),
        ("angles", [(), "30", [np.nan], None, np.arange(0, 360, 0.1), range(10**12), itertools.repeat(0)]),
        ("region", [(1, 2, 3), (50, 50, 20, 20), 5, "abcd", (0, 0, np.nan, 9), np.array(3)]),
        ("order", ["rgba", None]),
        ("threads", [0, -1, 1.5, "2"]),
    ],
)
def test_a_bad_option_is_refused_by_name(face, grey, name, values):
    for value in values:
        with pytest.raises(SettingError, match=name.removesuffix("s")):
            face(grey, **{name: value})


def test_crossed_limits_are_refused(face, grey):
    with pytest.raises(SettingError, match="larger than max_size"):
        face(grey, min_size=50, max_size=40)


def test_classify(face, photo):
    [crop] = face(photo)[:1].crops(photo)
    crops = [crop, Image.fromarray(crop).resize((30, 30)), photo[:60, 250:], np.zeros((1, 1), np.uint8), photo]
    result = face.classify(crops)
    assert result.is_object.tolist() == [True, True, False, False, False]
    np.testing.assert_array_equal(result.is_object, result.confidence >= face.threshold)
    assert face.classify(np.stack([crop[..., ::-1]] * 2), order="bgr").confidence.tolist() == [result.confidence[0]] * 2
    assert face.classify([]).confidence.shape == (0,)


def test_classify_refuses_one_picture(face, photo, grey):
    for one in (photo, grey, "a.png", b"abc", Image.fromarray(grey), io.BytesIO(b"abc")):
        with pytest.raises(PictureError, match=r"pass \[crop\]"):
            face.classify(one)


def test_the_score_map_peaks_on_the_face(face, photo, face_box):
    scores = face.score_map(photo)
    assert (scores.shape, scores.dtype) == (photo.shape[:2], np.float32)
    assert scores.min() == 0
    assert face.threshold < scores.max() <= 1
    peak = np.argwhere(scores == scores.max()).mean(axis=0)[::-1]
    np.testing.assert_allclose(peak, (face_box[:2] + face_box[2:]) / 2, atol=20)
    assert not face.score_map(photo[:3, :3]).any()
