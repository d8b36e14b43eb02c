import shutil
from pathlib import Path

import cv2
import nbclient
import nbformat
import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

import haarvest as hv
from haarvest import parts

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_integral_image_is_opencvs_and_does_not_overflow():
    image = np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8)[::-1, ::2]
    assert np.array_equal(parts.integral_image(image), cv2.integral(image.copy()))
    assert parts.integral_image(np.full((3000, 3000), 255, np.uint8))[-1, -1] == 255 * 9_000_000


def test_a_feature_is_a_difference_of_means():
    windows = np.random.default_rng(1).integers(0, 256, (5, 12, 24), np.uint8)

    def mean(x1, y1, x2, y2):
        return windows[:, y1:y2, x1:x2].mean(axis=(1, 2))

    expected = {
        "two-across": mean(6, 0, 12, 6) - mean(12, 0, 18, 6),
        "two-down": mean(6, 0, 18, 3) - mean(6, 3, 18, 6),
        "three-across": mean(10, 0, 14, 6) - (mean(6, 0, 10, 6) + mean(14, 0, 18, 6)) / 2,
        "three-down": mean(6, 2, 18, 4) - (mean(6, 0, 18, 2) + mean(6, 4, 18, 6)) / 2,
        "four": (mean(6, 0, 12, 3) + mean(12, 3, 18, 6) - mean(12, 0, 18, 3) - mean(6, 3, 12, 6)) / 2,
    }
    for kind, values in expected.items():
        feature = parts.HaarFeature(kind, 0.25, 0, 0.5, 0.5)
        assert np.allclose(feature.evaluate(windows), values, atol=1e-4)
        assert np.allclose(feature.evaluate(windows / 255), values, atol=1e-4)
        assert np.array_equal(feature.evaluate(parts.WindowBank(windows)), feature.evaluate(windows))
        assert feature.evaluate(windows[2]) == pytest.approx(values[2], abs=1e-4)


def test_a_feature_is_drawn_by_its_signs():
    image = parts.HaarFeature("two-across", 0, 0, 1, 1, sign=-1).draw(side=100)
    (left_red, left_green, _), (right_red, right_green, _) = image.getpixel((25, 50)), image.getpixel((75, 50))
    assert left_red > left_green
    assert right_green > right_red


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: parts.HaarFeature("five", 0, 0, 1, 1), "kind"),
        (lambda: parts.HaarFeature("four", 2, 2, 12, 12), "fraction"),
        (lambda: parts.HaarFeature("four", 0, 0, 1, 1).evaluate(np.zeros((2, 8, 8, 3))), "grey"),
        (lambda: parts.HaarFeature("four", 0, 0, 1, 1).evaluate([np.zeros((8, 8)), np.zeros((9, 9))]), "same size"),
        (lambda: parts.HaarFeature("four", 0, 0, 1, 1).evaluate(np.zeros((2, 2))), "at least 3"),
        (lambda: parts.adaboost(lambda _: (None, [1, 1]), [1, 1], 3), "both"),
        (lambda: list(parts.adaboost(lambda _: (None, [1]), [1, 0], 3)), "shape"),
    ],
)
def test_mistakes_are_named(mistake, cause):
    with pytest.raises(hv.HaarvestError, match=cause):
        mistake()


def test_adaboost_gives_the_says_that_scikit_learn_does():
    points = np.random.default_rng(2).normal(size=(300, 3))
    labels = points[:, 0] + points[:, 1] * points[:, 2] > 0.6

    def learn(weights):
        stump = DecisionTreeClassifier(max_depth=1).fit(points, labels, weights)
        return stump, stump.predict(points)

    rounds = list(parts.adaboost(learn, labels, 12))
    start = np.where(labels, 1 / labels.sum(), 1 / (~labels).sum())
    theirs = AdaBoostClassifier(n_estimators=12, random_state=0).fit(points, labels, start)
    assert [2 * one.alpha for one in rounds] == pytest.approx(theirs.estimator_weights_, abs=1e-4)
    assert np.array_equal(rounds[-1].votes >= 0, theirs.predict(points))
    assert rounds[-1].error == np.mean(theirs.predict(points) != labels)


def test_evolution_climbs_and_stops_at_a_perfect_individual():
    def area(population):
        return (population[..., 3] * population[..., 4]).mean(axis=1)

    result = parts.evolve(area, parts.HaarSpecies(2), np.random.default_rng(3), generations=500, perfect=0.95)
    assert result.history == sorted(result.history)
    assert result.history[-2] < 0.95 <= result.history[-1]
    assert (result.population[..., 1:3] + result.population[..., 3:5] <= 1 + 1e-9).all()


def test_the_notebook_builds_a_detector_that_finds_the_face(tmp_path):
    shutil.copy(EXAMPLES / "astronaut.jpg", tmp_path)
    notebook = nbformat.read(EXAMPLES / "face_detector_from_parts.ipynb", 4)
    check = "x, y, side = best\nassert iou([x, y, x + side, y + side], hv.detect(photo).xyxy).max() > 0.3"
    notebook.cells.append(
        nbformat.v4.new_code_cell(f"import haarvest as hv\nfrom haarvest._detection.boxes import iou\n{check}")
    )
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
