"""OpenCV's cascades, here and in OpenCV 4.14, side by side on equal threads.

    python benches/cascades.py                      every target, on a few pictures
    python benches/cascades.py --pictures 130       the same on all of CMU+MIT
    python benches/cascades.py scan --cascades frontalface_alt2 lbp --backend avx2

It needs Debian's opencv-data and the data in ../shared, and fails if any boxes differ from OpenCV's.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from haarvest import _core, opencv
from harness import DATA, parser_of, race, report

FILES = [*sorted(Path("/usr/share/opencv4").glob("*cascades/*.xml")), *sorted(DATA.glob("cascades/*.xml"))]
CASCADES = {path.stem.removeprefix("haarcascade_"): str(path) for path in FILES}
FRONTAL = ("frontalface_default", "frontalface_alt", "frontalface_alt2")
PARTS = ("scan", "avx2", "eyes", "load")


def beside(label: str, theirs: float, ours: float, target: float) -> None:
    report(f"{label}: {theirs * 1e3:.1f} ms against {ours * 1e3:.2f}", theirs / ours, target)


def scan(name: str, images: Sequence[np.ndarray], repeats: int) -> np.ndarray:
    """OpenCV's seconds and ours, with `detectMultiScale`'s defaults."""
    classifiers, seconds = [module.CascadeClassifier(CASCADES[name]) for module in (cv2, opencv)], np.zeros(2)
    for classifier in classifiers:
        classifier.detectMultiScale(images[0][:100, :100])
    for image in images:
        times, found = race([partial(classifier.detectMultiScale, image) for classifier in classifiers], repeats)
        theirs, ours = (sorted(map(tuple, boxes)) for boxes in found)
        if theirs != ours:
            raise SystemExit(f"{name} finds {ours}, and OpenCV {theirs}")
        seconds += times
    return seconds


def face_regions(paths: Sequence[Path], count: int = 60) -> list[np.ndarray]:
    """Faces at 100x100, as views into wider arrays, which is how programs pass them to an eye cascade."""
    classifier, faces = opencv.CascadeClassifier(CASCADES["frontalface_alt2"]), []
    for image in (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths):
        boxes = classifier.detectMultiScale(image, minSize=(70, 70))
        faces += [cv2.resize(image[y : y + h, x : x + w], (100, 100)) for x, y, w, h in boxes]
        if len(faces) >= count:
            break
    return np.hsplit(np.hstack(faces), len(faces))


def main() -> None:
    parser = parser_of(__doc__, PARTS)
    parser.add_argument("--cascades", nargs="+", default=[""], help="names, or parts of names; all by default")
    parser.add_argument("--backend", choices=_core.backends(), default=_core.backend())
    parser.add_argument("--pictures", type=int, default=10, help="how many, spread evenly over CMU+MIT")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=1, help="the best of this many runs counts")
    args = parser.parse_args()
    parts = args.parts or PARTS

    names = [n for n in CASCADES if any(n == word if word in CASCADES else word in n for word in args.cascades)]
    if not names:
        parser.error(f"no such cascade; there are: {', '.join(CASCADES)}")
    paths = sorted((DATA / "faces/cmu_mit/images").iterdir())
    chosen = np.unique(np.linspace(0, len(paths) - 1, args.pictures).round().astype(int))
    pictures = [cv2.imread(str(paths[index]), cv2.IMREAD_GRAYSCALE) for index in chosen]
    cv2.setNumThreads(args.threads)
    opencv.setNumThreads(args.threads)
    _core.set_backend(args.backend)
    megapixels = sum(image.size for image in pictures) / 1e6
    print(f"{len(pictures)} pictures, {megapixels:.1f} megapixels, {args.threads} thread(s), {args.backend}")
    print(f"{'milliseconds in all':46}{'OpenCV':>10}{'haarvest':>10}{'ratio':>8}{'target':>7}")

    if "scan" in parts:
        for name in names:
            best_target = 6 if args.backend == "avx2" else 12
            target = best_target if name in FRONTAL else 4 if name.startswith("lbp") else 6
            beside(name, *scan(name, pictures, args.repeats), target)
    if "eyes" in parts:
        regions = face_regions(paths)
        for name in (name for name in names if "eye" in name):
            beside(f"{name}, {len(regions)} regions of 100x100", *scan(name, regions, max(args.repeats, 3)), 3)
    if "load" in parts:
        jobs = [partial(module.CascadeClassifier, CASCADES[FRONTAL[0]]) for module in (cv2, opencv)]
        beside(f"loading {FRONTAL[0]}", *race(jobs, 10)[0], 1)
    if "avx2" in parts and "avx2" in _core.backends():
        _core.set_backend("avx2")
        for name in (name for name in names if name.startswith("frontalface")):
            beside(f"{name}, AVX2 forced", *scan(name, pictures, args.repeats), 6)


if __name__ == "__main__":
    main()
