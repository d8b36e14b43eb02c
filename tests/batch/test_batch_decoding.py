"""The decoding shortcuts that must change no pixel."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import haarvest as hv
from batch.material import ASTRONAUT, damaged, encoded, scene
from haarvest.images import for_reuse, read_picture, to_pillow
from haarvest.progressive import luma_only


def luma(content, shrink=1):
    with Image.open(io.BytesIO(content)) as picture:
        picture.draft("L", (picture.width // shrink, picture.height // shrink))
        return np.asarray(picture)


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr("haarvest.images._LARGE_PIXELS", 0)


@pytest.mark.parametrize("sampling", ["411", "420", "422", "440", "444"])
def test_a_progressive_jpeg_without_its_chroma_has_the_same_luma(sampling, all_are_large):
    rng, photo = np.random.default_rng(int(sampling)), np.asarray(Image.open(ASTRONAUT))
    blocks = np.kron(rng.integers(0, 2, (20, 20, 1), np.uint8) * 255, np.ones((8, 8, 3), np.uint8))
    for turn in range(24):
        height, width = rng.integers(8, 160, 2)
        pixels = [photo, blocks, rng.integers(0, 256, (160, 160, 3), np.uint8), photo * 0][turn % 4][:height, :width]
        options = {
            cv2.IMWRITE_JPEG_PROGRESSIVE: 1,
            cv2.IMWRITE_JPEG_SAMPLING_FACTOR: getattr(cv2, f"IMWRITE_JPEG_SAMPLING_FACTOR_{sampling}"),
            cv2.IMWRITE_JPEG_QUALITY: int(rng.choice([5, 75, 100])),
            cv2.IMWRITE_JPEG_RST_INTERVAL: int(rng.choice([0, 0, 1, 7, 1000])),
        }
        content = cv2.imencode(".jpg", pixels, [value for pair in options.items() for value in pair])[1].tobytes()
        assert Image.open(io.BytesIO(b"".join(luma_only(content)))).mode == "L"
        for shrink in (1, 2, 8):
            found = read_picture(content, grey=True, max_shrink=shrink).pixels
            np.testing.assert_array_equal(found, luma(content, shrink))


def test_other_jpegs_are_left_to_libjpeg():
    content = encoded(scene(), progressive=True)
    others = encoded(scene()), encoded(scene(), progressive=True, keep_rgb=True), content[:-9], content[:300]
    assert not any(map(luma_only, [*others, encoded(scene().convert("CMYK"), progressive=True)]))


def test_a_damaged_progressive_jpeg_is_read_or_named(all_are_large):
    rng, outcomes = np.random.default_rng(0), set()
    content = encoded(scene().resize((48, 32)), progressive=True, restart_marker_rows=1)
    for _ in range(400):
        try:
            outcomes.add(read_picture(damaged(content, rng), grey=True, max_shrink=8).pixels.ndim)
        except hv.HaarvestError:
            outcomes.add("named")
    assert outcomes == {2, "named"}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_file_as_a_pillow_image_is_upright_once(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(scene(), kind, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    for picture in (to_pillow(content), for_reuse(content)):
        np.testing.assert_array_equal(read_picture(picture).pixels, expected)
