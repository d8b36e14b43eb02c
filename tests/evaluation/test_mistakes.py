import dataclasses
import json

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, mean_absolute_error

import haarvest as hv
from haarvest._util.words import verdict
from haarvest.datasets import read_dataset
from helpers.blobs import SCENE, WIDE, A, B, Blobs, C, D, Page, painted

pytestmark = pytest.mark.filterwarnings("error")
NAMES = ("tall", "long")


def random_scenes(seed):
    """Six places a picture, each with a labelled class and a found class, of which 2 is none."""
    rng = np.random.default_rng(seed)
    labelled, found = rng.integers(3, size=(2, 20, 6))
    confidence = rng.choice([0.2, 0.6, 0.9], found.shape)
    pairs = []
    for truth, guess, scores in zip(labelled, found, confidence, strict=True):
        boxes = np.array([(x, y, x + 20, y + 20) for x in (5, 40) for y in (5, 35, 65)])
        patches = zip(boxes + np.outer(guess, (0, 0, 2, 0)), scores, strict=True)
        image = painted(*(patch for patch, one in zip(patches, guess, strict=True) if one < 2))
        pairs.append((image, hv.Detections(boxes[truth < 2], class_name=[NAMES[one] for one in truth[truth < 2]])))
    return pairs, labelled, np.where(confidence > 0.5, found, 2)


@pytest.mark.parametrize("seed", range(5))
def test_confusion_and_counts_agree_with_scikit_learn(seed):
    pairs, labelled, found = random_scenes(seed)
    report = hv.evaluate(Blobs(*NAMES), pairs)
    expected = confusion_matrix(labelled.ravel(), found.ravel())
    expected[2, 2] = 0
    assert report.confusion.tolist() == expected.tolist()
    assert len(report.mistakes) == np.sum(labelled != found)
    for figures, classes in ((report, [0, 1]), (report.per_class["tall"], [0]), (report.per_class["long"], [1])):
        true_counts, counts = (np.isin(one, classes).sum(axis=1) for one in (labelled, found))
        assert figures.counts.T.tolist() == [true_counts.tolist(), counts.tolist()]
        assert figures.count_error == pytest.approx(mean_absolute_error(true_counts, counts))
        assert figures.count_bias == pytest.approx(np.mean(counts - true_counts))

    stored = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert stored["confusion"] == {"classes": [*NAMES, None], "matrix": expected.tolist()}
    assert (stored["count_error"], stored["verdict"]) == (report.count_error, report.verdict)
    for text in (str(report), Page(report.to_html()).text):
        assert f"tall for long {expected[0, 1]} times" in text
        assert f"off by {report.count_error:.2g} on average" in text


def test_each_kind_of_mistake():
    beside_b, blank = (40, 17, 60, 37), (40, 40, 60, 60)
    labels = hv.Detections([beside_b, blank, WIDE, (5, 40, 27, 60)], class_name=["tall", "tall", "tall", "long"])
    image = painted((A, 0.7), (B, 0.8), (WIDE, 0.9), ((5, 40, 27, 60), 0.4))
    report = hv.evaluate(Blobs(*NAMES), [(image, labels)])
    assert [(one.kind, one.xyxy, one.instead and one.instead.xyxy) for one in report.mistakes] == [
        ("miss", blank, None),
        ("wrong class", WIDE, WIDE),
        ("misplaced", beside_b, B),
        ("false alarm", A, None),
        ("miss", (5, 40, 27, 60), None),
    ]
    assert [one.xyxy for one in report.worst_false_alarms] == [WIDE, B, A]
    assert report.confusion.tolist() == [[0, 1, 2], [0, 0, 1], [2, 0, 0]]
    wrong = report.to_dict()["mistakes"][1]
    assert (wrong["source"], wrong["class_name"], wrong["instead"]["class_name"]) == ("picture 1", "tall", "long")


def test_ignored_boxes_are_in_no_count():
    dataset = read_dataset([(SCENE, [A, B, D])])
    example = dataclasses.replace(dataset.examples[0], ignore=np.array([False, True, True]))
    report = hv.evaluate(Blobs("object"), dataclasses.replace(dataset, examples=(example,)))
    assert (report.counts.tolist(), report.mistakes, report.confusion.tolist()) == ([[1, 1]], (), [[1, 0], [0, 0]])


@pytest.mark.parametrize(
    ("counts", "sentence"),
    [
        ((9, 10, 1, 20), "Finds 9 of 10 objects, with 1 false alarm in 20 pictures."),
        ((999, 1000, 0, 1), "Finds 999 of 1000 objects (99%), with no false alarm in 1 picture."),
        ((30, 30, 2, 3), "Finds all 30 objects, with 2 false alarms in 3 pictures."),
        ((0, 5, 0, 3), "Finds none of the 5 objects, with no false alarm in 3 pictures."),
        ((0, 1, 0, 3), "Misses the one object, with no false alarm in 3 pictures."),
        ((0, 0, 4, 3), "Gives 4 false alarms in 3 pictures."),
    ],
)
def test_the_verdict(counts, sentence):
    assert verdict(*counts) == sentence


def tall(*boxes):
    return hv.Detections(boxes, class_name=["tall"] * len(boxes))


RIGHT = [(painted((A, 0.9)), tall(A))] * 40


@pytest.mark.parametrize(
    ("pairs", "words"),
    [
        (RIGHT, ["ready to try on new pictures, unless it was trained on these"]),
        (RIGHT[:5], ["ready", "With 5 objects this is a rough guide"]),
        ([(painted((A, 0.9), (B, 0.3)), tall(A, B))] * 20, ["threshold of 0.3: here it finds 40", "like the missed"]),
        ([(painted((A, 0.9)), tall(A, (40, 5, 46, 11)))] * 20, ["under the 10 px"]),
        ([(painted((A, 0.8), (B, 0.9)), tall(A))] * 40, ["Look at the false alarms"]),
        ([(painted((B, 0.9)), tall((40, 17, 60, 37)))] * 40, ["fit it badly"]),
        ([(painted((WIDE, 0.9)), tall(WIDE))] * 40, ["takes tall for long"]),
        ([*RIGHT, (painted(), hv.Detections([D], class_name=["long"]))], ["Start with long", "like the missed"]),
    ],
)
def test_the_advice_fits_the_mistakes(pairs, words):
    advice = hv.evaluate(Blobs(*NAMES), pairs).advice
    assert len(advice) == len(words), advice
    assert all(word in sentence for word, sentence in zip(words, advice, strict=True)), advice


def test_training_pictures_never_make_a_detector_ready():
    report = hv.evaluate(Blobs("tall"), dataclasses.replace(read_dataset(RIGHT), split="train"), split="train")
    assert [sentence[:31] for sentence in report.advice] == ["These are the training pictures"]


@pytest.mark.parametrize("unused", [0, 20])
def test_the_page_starts_with_the_verdict_and_keeps_class_names_as_text(unused):
    names = ("<i>&", *(f"class {n}" for n in range(unused)), '"><em>')
    labels = hv.Detections([A, C, WIDE], class_name=[names[0]] * 3)
    report = hv.evaluate(Blobs(*names), [(painted((A, 0.9), (WIDE, 0.9)), labels)])
    page = Page(report.to_html())
    order = (
        report.verdict,
        report.advice[0],
        "Worst mistakes",
        "Confusion between",
        "Counting",
        "Precision and recall",
    )
    assert sorted(order, key=page.text.index) == list(order)
    assert 'It takes <i>& for "><em> once.' in page.text
    assert "em" not in {tag for tag, _ in page.tags}
    assert "inset:5.00% 68.75% 75.00% 6.25%" in report.to_html()  # This is A, in a picture of 80×100.
