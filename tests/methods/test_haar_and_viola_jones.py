import pickle
import subprocess
import sys

import cv2
import numpy as np
import pytest

import haarvest as hv
from haarvest import _core, opencv
from haarvest._detection import container
from helpers.stand_ins import FIXTURES

QUICK = {
    "evolve-classic": {"rounds": 3, "positive_count": 200, "random_negatives": 300},
    "viola-jones": {"stages": 3, "window": 12, "positive_count": 200},
}
MODELS = {"evolve-classic": "vote", "viola-jones": "cascade"}
each_method = pytest.mark.parametrize("method", QUICK)
pytestmark = pytest.mark.filterwarnings("ignore::haarvest.HaarvestWarning")


def export(*arguments):
    return subprocess.run([sys.executable, "-m", "haarvest", "export", *arguments], capture_output=True, text=True)


def two_classes(roads):
    """The second class is the van's negative."""

    def labelled(xyxy, class_id):
        return hv.Detections(xyxy, np.ones(1), np.array([class_id]), ("light", "dark"))

    return [pair for image, xyxy in roads for pair in ((image, labelled(xyxy, 0)), (255 - image, labelled(xyxy, 1)))]


@each_method
def test_it_learns_a_wide_object_from_six_pictures(method, roads, request):
    detector = request.getfixturevalue(MODELS[method])
    (width, height), report = detector.object_sizes[0], hv.evaluate(detector, roads[1])
    assert width / height == pytest.approx(2, abs=0.25)
    assert report.ap > 0.9
    assert report.f1 > 0.8


@each_method
def test_a_model_survives_saving_and_pickling(method, roads, request):
    detector, picture = request.getfixturevalue(MODELS[method]), roads[1][0][0]
    for copy in (hv.load(detector.to_bytes()), pickle.loads(pickle.dumps(detector))):
        assert np.array_equal(copy(picture, threshold=0).xyxy, detector(picture, threshold=0).xyxy)
    assert detector.score_map(picture).max() > 0
    assert len(detector(np.zeros((3, 5), np.uint8))) == 0


@each_method
def test_a_file_of_the_first_format_still_finds_its_object(method, roads):
    assert hv.evaluate(FIXTURES / f"{method}.hv", roads[1]).ap > 0.9


@each_method
def test_threads_and_back_ends_do_not_change_the_model(method, roads):
    before, models = _core.backend(), set()
    try:
        for number, name in enumerate(_core.backends()):
            _core.set_backend(name)
            models.add(hv.train(roads[0][:2], method=method, threads=1 + number % 2, **QUICK[method]).to_bytes())
    finally:
        _core.set_backend(before)
    assert len(models) == 1


@each_method
def test_a_callback_sees_the_rounds_and_can_stop(method, roads):
    seen = []
    detector = hv.train(
        roads[0][:2], method=method, progress=lambda r: seen.append(r) or r.number == 2, **QUICK[method]
    )
    assert [one.number for one in seen] == [1, 2]
    assert all(one.feature and one.fitness for one in seen)
    assert detector.facts()["class object"].startswith("2 ")


@each_method
def test_features_are_drawn_in_green_and_red(method, request):
    colours = {colour for _, colour in request.getfixturevalue(MODELS[method]).draw_features().getcolors(1 << 24)}
    assert {(0, 200, 83), (255, 45, 45)} <= colours


@each_method
def test_a_rectangle_outside_the_window_is_refused_at_loading(method, request):
    header, arrays = container.unpack(request.getfixturevalue(MODELS[method]).to_bytes(), "model")
    name = "0/features" if method == "evolve-classic" else "0/rects"
    arrays[name] = arrays[name].copy()
    arrays[name][..., 3] = 500
    with pytest.raises(hv.HaarvestError, match="outside"):
        hv.load(container.pack(header, arrays))


@pytest.mark.parametrize(
    ("method", "settings", "named"),
    [
        ("evolve-classic", {"tournament": 9, "population": 8}, "tournament"),
        ("evolve-classic", {"features": 0}, "features"),
        ("evolve-classic", {"stages": 3}, "stages"),
        ("viola-jones", {"population": 3}, "population"),
        ("viola-jones", {"hit_rate": 99.5}, "hit_rate"),
        ("viola-jones", {"false_alarm_rate": 1}, "false_alarm_rate"),
        ("viola-jones", {"window": 100}, "window"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_the_data_is_read(method, settings, named):
    with pytest.raises(hv.HaarvestError, match=named):
        hv.train("no such folder", method=method, **settings)


def test_the_classic_method_stops_once_its_training_set_is_solved(roads):
    detector = hv.train(
        roads[0], method="evolve-classic", mining=False, features=1, positive_count=300, random_negatives=1000
    )
    *before, last = detector.info["training"]["object"]["error"]
    assert last == 0
    assert 0 < len(before) < 100
    assert min(before) > 0


def test_each_stage_meets_its_rates(cascade):
    stages = cascade.info["training"]["object"]["stages"]
    assert len(stages) > 3
    assert all(stage["hit_rate"] >= 0.998 and stage["false_alarm_rate"] <= 0.5 for stage in stages)


def test_objects_that_opencv_would_skip_are_refused(roads):
    with pytest.raises(hv.HaarvestError, match="too faint"):
        hv.train([(image // 32 + 100, xyxy) for image, xyxy in roads[0]], method="viola-jones")


def test_opencv_finds_the_same_boxes_with_the_exported_cascade(cascade, roads, tmp_path):
    cascade.save(tmp_path / "van.hv")
    result = export(tmp_path / "van.hv", "--out", tmp_path / "van.xml")
    assert result.returncode == 0, result.stderr
    theirs, ours = (library.CascadeClassifier(str(tmp_path / "van.xml")) for library in (cv2, opencv))
    advice = result.stderr[result.stderr.index("detectMultiScale") :].partition("))")[0] + "))"
    for image, _ in roads[1]:
        windows = [sorted(np.reshape(one.detectMultiScale(image, 1.1, 0), (-1, 4)).tolist()) for one in (theirs, ours)]
        assert windows[0] == windows[1] != []
        boxes = eval(f"theirs.{advice}", {"theirs": theirs, "image": image})
        assert sorted(np.reshape(boxes, (-1, 4)).tolist()) == sorted(cascade(image).xywh.tolist())


def test_each_class_gets_a_cascade_of_its_own(roads, tmp_path):
    detector = hv.train(two_classes(roads[0][:3]), method="viola-jones", window=12, stages=8, positive_count=300)
    assert [detector(image).class_name[0] for image, _ in two_classes(roads[1][:1])] == ["light", "dark"]
    detector.save(tmp_path / "vans.hv")
    arguments = tmp_path / "vans.hv", "--out", tmp_path / "dark.xml"
    assert "--class" in export(*arguments).stderr
    assert export(*arguments, "--class", "dark").returncode == 0
    image = 255 - roads[1][0][0]
    found = detector(image, threshold=0, min_size=20)
    assert np.array_equal(
        hv.load(arguments[2])(image, threshold=0, min_size=20).xyxy,
        found[found.class_id == detector.classes.index("dark")].xyxy,
    )


def test_other_models_are_not_exported(tmp_path):
    result = export("face", "--out", tmp_path / "face.xml")
    assert result.returncode == 2
    assert "only viola-jones" in result.stderr
    assert not (tmp_path / "face.xml").exists()
