"""What decoding shortcuts cost in accuracy, and what large jobs cost in memory."""

import csv
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest._detection.metrics import average_precision, match
from haarvest._image.reading import read_image
from helpers.media import detect_after, encoded, rows, scene, write_video

# Not getrusage, whose figure starts from the parent's.
PEAK = "import atexit, sys; atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read()))"


def peak_bytes(*arguments, **options):
    done = detect_after(PEAK, *arguments, "--threads", 2, **options)
    assert done.returncode == 0, done.stderr
    return 1024 * int(done.stderr.partition("VmHWM:")[2].split()[0]), done.stdout


@pytest.fixture(scope="module")
def faces(shared):
    """Each photo's true boxes, with a fifth column that says which to ignore."""
    folder, truth = shared / "data/faces/wider_dev", {}
    with (folder / "truth.csv").open() as file:
        for row in csv.DictReader(file):
            box = [float(row[key]) for key in ("x1", "y1", "x2", "y2", "ignore")]
            truth.setdefault(folder / "images" / row["source"], []).append(box)
    return {path: np.array(boxes) for path, boxes in truth.items()}


def ap(found, truths, smallest):
    outcomes, objects = [], 0
    for one, truth in zip(found, truths, strict=True):
        ignore = (truth[:, 4] > 0) | ((truth[:, 2:4] - truth[:, :2]).min(axis=1) < smallest)
        outcomes.append(match(one.xyxy, one.confidence, truth[:, :4], ignore=ignore)[0])
        objects += np.count_nonzero(~ignore)
    return average_precision(np.concatenate([one.confidence for one in found]), np.concatenate(outcomes), objects)


@pytest.mark.parametrize("shrink", [1, 2, 4])
def test_a_jpegs_luma_at_reduced_size_costs_little_ap(detector, faces, shrink):
    size = shrink * detector._detail + 0.01
    assert read_image(next(iter(faces)), grey=True, max_shrink=shrink).shrink == shrink
    quick = [result.detections for result in detector.batch(faces, min_size=size, threshold=0)]
    whole = [detector(Image.open(path).convert("RGB"), min_size=size, threshold=0) for path in faces]
    quick_ap, whole_ap = (ap(found, faces.values(), size) for found in (quick, whole))
    print(f"JPEG at 1/{shrink}, faces from {size:.0f} px: AP {quick_ap:.3f}, against {whole_ap:.3f}")
    assert quick_ap > whole_ap - 0.02 > 0.5


def test_a_videos_luma_costs_little_ap(detector, faces):
    write_video("a.avi", [Image.open(path).convert("RGB").crop((0, 0, 1024, 1024)) for path in faces], "rawvideo")
    quick = [result.detections for result in detector.batch("a.avi", threshold=0, min_size=32)]
    with av.open("a.avi") as file:
        whole = [detector(frame.to_ndarray(format="rgb24"), threshold=0, min_size=32) for frame in file.decode()]
    Path("a.avi").unlink()
    quick_ap, whole_ap = (ap(found, faces.values(), 32) for found in (quick, whole))
    print(f"video luma: AP {quick_ap:.3f}, against {whole_ap:.3f}")
    assert quick_ap > whole_ap - 0.02 > 0.5


def test_a_colour_model_takes_no_shortcut():
    box = np.array([[24, 36, 72, 92]])
    model = hv.train(
        [(scene(n), box + np.array([8 * n, 0] * 2)) for n in range(3)], progress=False, colour=True, rounds=32
    )
    scene(4).resize((768, 512)).save("a.jpg")
    with av.open(write_video("a.mp4", [scene(4).resize((768, 512))])) as file:
        pixels = [np.asarray(Image.open("a.jpg")), next(file.decode()).to_ndarray(format="rgb24")]
    found = [result.detections for result in model.batch(["a.jpg", "a.mp4"], min_size=150, threshold=0)]
    assert model.uses_colour and all(found) and found == [model(one, min_size=150, threshold=0) for one in pixels]


def test_memory_does_not_grow_with_the_pictures():
    Path("a.jpg").write_bytes(encoded(scene().crop((16, 24, 80, 104)).resize((32, 40))))
    arguments = ["-", "--out", "o.csv", "--counts", "c.csv"]
    few, many = (peak_bytes(*arguments, input="a.jpg\n" * count)[0] for count in (2_000, 20_000))
    assert many < few + 2e6 and many < 300e6


def test_a_100_megapixel_jpeg_takes_under_4_bytes_per_pixel():
    large = Image.new("RGB", (12_000, 8_400), (120, 130, 140))
    large.paste(scene(), (11_800, 8_200))
    large.save("a.jpg", quality=90)
    peak, out = peak_bytes("a.jpg")
    print(f"{peak / 100.8e6:.2f} bytes per pixel")
    assert peak < 4 * 100.8e6
    assert [float(rows(out)[0][key]) for key in ("x1", "y1")] == pytest.approx([11_824, 8_236], abs=8)
