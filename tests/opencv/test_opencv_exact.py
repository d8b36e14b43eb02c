"""The same results as OpenCV, with no tolerance."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pytest

from haarvest import _core, opencv

STOCK = sorted(Path("/usr/share/opencv4").glob("*cascades/*.xml"))
USERS = ["banana_classifier", "cars", "lbpcascade_animeface", "old_format_frontalface_alt2", "uiuc_cascade3"]
FACE = cv2.data.haarcascades + "haarcascade_frontalface_default.xml"
TREES = [[(0, -1)], [(-1, 0)], [(0, 1), (-1, -2)], [(1, 2), (0, -1), (-2, -3)], [(2, 0), (-1, -2), (1, -3)]]


def rows(result):
    return sorted(map(tuple, np.column_stack(result).tolist()))


def answers(classifier, image, neighbours, **options):
    raw = classifier.detectMultiScale3(image, minNeighbors=0, outputRejectLevels=True, **options)
    return rows(raw), rows(classifier.detectMultiScale2(image, minNeighbors=neighbours, **options))


def assert_same(path, image, neighbours=2, **options):
    """Compares on every back end, alone and on several threads, and returns the number of raw windows."""
    expected = answers(cv2.CascadeClassifier(str(path)), image, neighbours, **options)
    ours, before = opencv.CascadeClassifier(path), _core.backend()
    try:
        for name, threads in product(_core.backends(), (1, 4)):
            _core.set_backend(name)
            opencv.setNumThreads(threads)
            assert answers(ours, image, neighbours, **options) == expected, (name, threads, image.shape, options)
    finally:
        _core.set_backend(before)
        opencv.setNumThreads(-1)
    return len(expected[0])


def first_stages(path, count, folder):
    """A copy that lets many windows through, so that any picture exercises the cascade."""
    text = Path(path).read_text("latin-1")
    mark = "</weakClassifiers>" if "</weakClassifiers>" in text else "</trees>"
    parts = text.split(mark)
    if len(parts) > count + 1:
        text = mark.join([*parts[:count], parts[count].split("</_>")[0] + "</_>" + text[text.index("</stages>") :]])
    (folder / "short.xml").write_text(text, "latin-1")
    return folder / "short.xml"


def write_cascade(path, window, stages, features):
    stage = "<_><stageThreshold>{}</stageThreshold><weakClassifiers>{}</weakClassifiers></_>"
    kind, categories = ("HAAR", 0) if "<rects>" in features else ("LBP", 256)
    path.write_text(
        '<?xml version="1.0"?>\n<opencv_storage><cascade><stageType>BOOST</stageType>'
        f"<featureType>{kind}</featureType><width>{window[0]}</width><height>{window[1]}</height>"
        f"<featureParams><maxCatCount>{categories}</maxCatCount></featureParams>"
        f"<stages>{''.join(stage.format(*each) for each in stages)}</stages>"
        f"<features>{features}</features></cascade></opencv_storage>\n"
    )


def test_debian_has_its_cascades():
    assert len(STOCK) == 22


@pytest.mark.parametrize("path", STOCK + USERS, ids=lambda path: Path(path).stem)
def test_every_cascade(path, shared, group_photo, tmp_path):
    path = shared / f"data/cascades/{path}.xml" if path in USERS else path
    image = cv2.resize(group_photo[20:150, 10:210], None, fx=1.7, fy=1.7)
    assert_same(path, image, scaleFactor=1.25)
    assert assert_same(first_stages(path, 4, tmp_path), image[:150], scaleFactor=1.45) > 0


@pytest.mark.parametrize("seed", range(40))
def test_random_pictures_and_settings(seed, shared, tmp_path):
    rng = np.random.default_rng(seed)
    images = sorted((shared / "data/objects/four_photos").rglob("*.jpg"))
    image = cv2.resize(cv2.imread(str(images[seed % len(images)])), rng.integers(12, 330, 2).tolist())
    layouts = [image, image[..., 1], image[::-1, ::-1], image[3:, 2:-1], np.asfortranarray(image), image[..., :1]]
    image = [*layouts, cv2.cvtColor(image, cv2.COLOR_BGR2BGRA), image[::2]][seed % 8]
    options = {"scaleFactor": rng.choice([2, rng.uniform(1.05, 1.3), rng.uniform(1.3, 3)])}
    options |= {
        name: rng.integers(0, top, 2).tolist()
        for name, top in [("minSize", 70), ("maxSize", 200)]
        if rng.random() < 0.4
    }
    path = first_stages(STOCK[rng.integers(len(STOCK))], int(rng.integers(3, 9)), tmp_path)
    assert_same(path, image, int(rng.integers(1, 5)), **options)


def test_whole_photo_with_grouped_levels(group_photo):
    assert assert_same(FACE, group_photo, 3, scaleFactor=1.2) > 100
    theirs, ours = (
        m.CascadeClassifier(FACE).detectMultiScale3(group_photo, 1.3, 2, 0, None, None, True) for m in (cv2, opencv)
    )
    assert rows(ours) == rows(theirs)
    assert [(a.dtype, a.shape) for a in ours] == [(a.dtype, a.shape) for a in theirs]


@pytest.mark.parametrize("seed", range(8))
def test_made_up_cascades(seed, group_photo, tmp_path):
    """Bushy trees, LBP trees, fractional weights, large windows, and sums that fall on a stage's threshold."""
    rng, is_lbp, side = np.random.default_rng(seed), seed % 2, 120 if seed in (2, 3) else 21

    def tree():
        links = TREES[rng.integers(len(TREES))]
        tests = [rng.integers(-(2**31), 2**31, 8) if is_lbp else rng.normal(0, 0.05, 1) for _ in links]
        nodes = " ".join(
            f"{a} {b} {rng.integers(30)} {' '.join(map(str, t))}" for (a, b), t in zip(links, tests, strict=True)
        )
        leaves = " ".join(map(str, rng.integers(-2, 3, len(links) + 1) / 4))
        return f"<_><internalNodes>{nodes}</internalNodes><leafValues>{leaves}</leafValues></_>"

    def rect():
        w, h = rng.integers(1, side // 4, 2)
        return f"{h + rng.integers(3)} {rng.integers(4)} {w} {h}"

    def feature():
        rects = "".join(f"<_>{rect()} {weight}</_>" for weight in rng.choice([-1, 2, 0.37, -900.0], rng.integers(2, 4)))
        return (
            f"<_><rect>{rect()}</rect></_>"
            if is_lbp
            else f"<_><rects>{rects}</rects><tilted>{rng.integers(2)}</tilted></_>"
        )

    path, image, stages = tmp_path / "made.xml", group_photo[: side + 70, :260], []
    features = "".join(feature() for _ in range(30))
    for _ in range(6):
        trees = "".join(tree() for _ in range(25))
        write_cascade(path, (side + 2, side), [*stages, (-99.0, trees)], features)
        *_, sums = cv2.CascadeClassifier(str(path)).detectMultiScale3(image, 1.5, 0, outputRejectLevels=True)
        stages.append((np.quantile(sums, 0.6, method="lower") + rng.choice([0.9e-5, 1e-5]), trees))
    write_cascade(path, (side + 2, side), stages, features)
    assert assert_same(path, image, scaleFactor=1.5) > 0


@pytest.mark.parametrize("window", [(3, 4), (4, 5), (33, 16), (1024, 3), (3, 1024), (460, 460)], ids=str)
def test_extreme_windows_with_features_at_their_edges(window, tmp_path):
    """In the largest, the sum of squares wraps around 32 bits."""
    (w, h), half = window, min(window) // 2
    pairs = [
        (f"0 0 {w} 1", f"0 {h - 1} {w} 1", 0),
        (f"0 0 {w - 1} {h}", f"1 0 {w - 1} {h}", 0),
        (f"{half} 0 {half} {half}", f"{w - half} {h - 2 * half} {half} {half}", 1),
        (f"0 0 1 {h}", f"{w - 1} 0 1 {h}", 0),
    ]
    features = "".join(f"<_><rects><_>{a} -1.</_><_>{b} 1.</_></rects><tilted>{t}</tilted></_>" for a, b, t in pairs)
    stump = "<_><internalNodes>0 -1 {} 0.</internalNodes><leafValues>0. 1.</leafValues></_>"
    stages = [(count, stump.format(feature) * count) for feature, count in enumerate((1, 1, 1, 400))]
    write_cascade(tmp_path / "edges.xml", window, stages, features)
    image = np.random.default_rng(0).integers(0, 2, (h + 70, w + 140), np.uint8) * 255
    image[: h // 2] //= 8 if w > 400 else 1
    image[:, w + 70 :] = 255 - image[:, w + 70 :] // 2
    assert assert_same(tmp_path / "edges.xml", image, scaleFactor=2.1) > 0


@pytest.mark.parametrize("seed", range(30))
def test_group_rectangles(seed):
    rng = np.random.default_rng(seed)
    centres = rng.integers(-20, 120, (6, 4)) + np.array([0, 0, 25, 25])
    rects = (centres[rng.integers(0, 6, seed * 3)] + rng.integers(-5, 6, (seed * 3, 4))).tolist()
    arguments = rects, int(rng.integers(0, 4)), rng.choice([0, 0.1, 0.2, 0.7])
    assert repr(opencv.groupRectangles(*arguments)) == repr(cv2.groupRectangles(*arguments))


@pytest.mark.parametrize(
    "image", [None, np.zeros((0, 5), np.uint8), np.zeros((1, 90), np.uint8), np.zeros((60, 60, 3), np.uint8)]
)
@pytest.mark.parametrize("method", ["detectMultiScale", "detectMultiScale2", "detectMultiScale3"])
def test_nothing_found_is_empty_tuples(image, method):
    assert getattr(opencv.CascadeClassifier(FACE), method)(image) == getattr(cv2.CascadeClassifier(FACE), method)(image)


@pytest.mark.parametrize(
    "arguments",
    [
        (None, None, None, None, None),
        (np.float32(1.2), np.int64(2), cv2.CASCADE_FIND_BIGGEST_OBJECT, np.array([30, 30]), [60, None]),
        (2, -1),
        (1.1, 0, 0, (31, 31), (31, 31)),
        (1.1, 0, 0, (40, 40), (30, 30)),
        (1.1, 0, 0, (-5, -5), (0, -1)),
    ],
    ids=repr,
)
def test_unusual_arguments(arguments, group_photo):
    theirs, ours = (m.CascadeClassifier(FACE).detectMultiScale2(group_photo, *arguments) for m in (cv2, opencv))
    assert rows(ours) == rows(theirs) != []
    assert [(a.dtype, a.shape) for a in ours] == [(a.dtype, a.shape) for a in theirs]


def test_flags_have_opencvs_values():
    names = [name for name in dir(cv2) if name.startswith("CASCADE_")]
    assert [getattr(opencv, name) for name in names] == [getattr(cv2, name) for name in names] != []


def test_picture_whose_sums_pass_32_bits(group_photo):
    image = np.full((4300, 4300), 255, np.uint8)
    image[-390:, -600:] = cv2.resize(group_photo[:130, :200], None, fx=3, fy=3)
    image[:390, :600] = image[-390:, -600:]
    assert assert_same(cv2.data.haarcascades + "haarcascade_frontalface_alt.xml", image, scaleFactor=5) > 0


def test_one_classifier_on_many_threads(group_photo):
    classifier, images = opencv.CascadeClassifier(FACE), [group_photo[: 120 + 9 * i, 5 * i :] for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(classifier.detectMultiScale2, images))
    assert list(map(rows, together)) == [rows(classifier.detectMultiScale2(image)) for image in images]
