import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import haarvest as hv
from haarvest import _core
from haarvest._detection import container
from helpers.shapes import CLASSES, scene
from helpers.stand_ins import FIXTURES

QUICK = {
    "hog": {"window": 36},
    "tree": {"window": 16},
    "bagging": {"window": 16, "trees": 4},
    "forest": {"window": 20, "trees": 12},
}
LEARNED, UNSEEN = [scene(seed) for seed in range(6)], [scene(seed) for seed in range(100, 110)]
each_kind = pytest.mark.parametrize("method", ["hog", "forest"])


@cache
def trained(method, threads=1):
    return hv.train(LEARNED, method=method, threads=threads, **QUICK[method])


def stored(method):
    return FIXTURES / f"{method}_v1.hv"


@pytest.mark.parametrize(("method", "least_ap"), [("hog", 0.95), ("tree", 0.6), ("bagging", 0.8), ("forest", 0.95)])
def test_a_few_pictures_teach_classes_of_different_shapes(method, least_ap):
    detector = trained(method)
    assert (detector.method, detector.classes) == (method, CLASSES)
    (door_width, door_height), (width, height) = detector.object_sizes
    assert door_height / door_width == pytest.approx(2, 0.05) == width / height
    assert min(one.ap for one in hv.evaluate(detector, UNSEEN).per_class.values()) >= least_ap


@each_kind
def test_threads_do_not_change_the_model(method):
    assert trained(method, threads=2).to_bytes() == trained(method).to_bytes()


@each_kind
def test_a_model_survives_saving_and_pickling(method):
    detector, picture = trained(method), UNSEEN[0][0]
    for copy in hv.load(detector.to_bytes()), pickle.loads(pickle.dumps(detector)):
        np.testing.assert_array_equal(copy(picture, threshold=0).xyxy, detector(picture, threshold=0).xyxy)
        assert copy.facts() == detector.facts()
        assert np.asarray(copy.draw_features()).std() > 10


@each_kind
def test_a_stored_model_finds_the_same_on_every_back_end(method, backend):
    detector, (picture, truth) = hv.load(stored(method)), UNSEEN[0]
    found = detector(picture)
    assert sorted(found.class_name) == list(CLASSES)
    np.testing.assert_allclose(found.xyxy[np.argsort(found.class_id)], truth.xyxy, atol=8)
    _core.set_backend("plain")
    np.testing.assert_array_equal(found.confidence, detector(picture).confidence)


@each_kind
@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (900, 3), (77, 101)])
def test_a_blank_picture_of_any_shape_is_empty(method, shape):
    assert len(hv.load(stored(method))(np.zeros(shape, np.uint8))) == 0


@each_kind
def test_a_damaged_model_is_refused_or_harmless(method):
    header, arrays = container.unpack(stored(method).read_bytes(), method)
    rng, refused = np.random.default_rng(0), 0
    for key in [key for key in arrays if key.startswith("0/")] * 12:
        array = arrays[key].copy()
        array.flat[rng.integers(array.size)] = rng.choice([-32768, -1, 0, 3, 255, 32767]).astype(array.dtype)
        array = [array, array, array[:0], array[1:], array[..., 1:], array.astype(np.int64)][rng.integers(6)]
        try:
            detector = hv.load(container.pack(header, {**arrays, key: array}))
        except hv.HaarvestError:
            refused += 1
        else:
            assert np.isfinite(detector(UNSEEN[0][0][:70, :70], threshold=0).xyxy).all()
            detector.draw_features()
    assert refused > 10


def test_only_the_trees_need_scikit_learn_and_only_to_train():
    program = f"""
import sys
sys.modules["sklearn"] = sys.modules["scipy"] = None
import haarvest as hv
from helpers.shapes import scene
print(len(hv.load({str(stored("forest"))!r})(scene(100)[0])), hv.train([scene(0)], method="hog", mining=False).method)
try:
    hv.train([scene(0)], method="forest")
except hv.HaarvestError as error:
    print(error)
"""
    tests = Path(__file__).parents[1]
    output = subprocess.run([sys.executable, "-c", program], cwd=tests, capture_output=True, text=True, check=True)
    assert output.stdout.startswith("2 hog\n")
    assert 'pip install "haarvest[learn]"' in output.stdout


@each_kind
def test_stopping_keeps_the_model_so_far(method):
    rounds = []
    detector = hv.train(
        LEARNED, classes="door", method=method, progress=lambda one: rounds.append(one) or True, **QUICK[method]
    )
    assert len(rounds) == 1
    assert hv.evaluate(detector, UNSEEN, classes=["door"]).ap > 0.5


def test_the_settings_of_hog_take_effect():
    def train(**settings):
        return hv.train(LEARNED, classes="door", method="hog", mining=False, window=36, **settings)

    def length(detector):
        return np.linalg.norm(detector._templates[0].weights * detector._templates[0].unit)

    usual = train()
    assert len(usual.info["training"]["door"]["error"]) == 1
    assert train(cell_size=4, signed=False).facts()["cells"] == "4×4 px, with 9 orientations"
    assert length(train(regularisation=1000)) < 0.8 * length(usual)
    assert length(train(random_negatives=10)) < length(usual)


@pytest.mark.parametrize(
    ("method", "settings", "name"),
    [
        ("hog", {"cell_size": 40}, "cell_size"),
        ("hog", {"cell_size": 2, "window": 128}, "cell_size"),
        ("hog", {"regularisation": 0}, "regularisation"),
        ("hog", {"random_negatives": 1_000_000}, "random_negatives"),
        ("hog", {"trees": 3}, "trees"),
        ("tree", {"trees": 3}, "trees"),
        ("bagging", {"cell_size": 6}, "cell_size"),
        ("forest", {"leaves": 257}, "leaves"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_by_name(method, settings, name):
    with pytest.raises(hv.HaarvestError, match=f"^{name}"):
        hv.train(LEARNED, method=method, progress=lambda _: pytest.fail("training began"), **settings)


def test_hog_drops_the_signs_of_objects_that_may_be_light_or_dark():
    mixed = [(255 - picture if number % 2 else picture, boxes) for number, (picture, boxes) in enumerate(LEARNED)]
    detectors = [hv.train(data, classes="door", method="hog", mining=False, window=36) for data in (LEARNED, mixed)]
    assert [detector.info["signed"] for detector in detectors] == [True, False]


def test_hog_learns_real_cars_from_crops(shared):
    cars = shared / "data/objects/cars"
    assert hv.evaluate(hv.train(cars, method="hog"), cars / "truth.csv", cars / "test").ap > 0.95
