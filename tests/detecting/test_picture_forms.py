"""The same pixels give the same answer in every form, and what is not a picture is named."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import haarvest as hv
from haarvest.boxes import iou
from haarvest.errors import PictureError
from haarvest.images import read_picture


def encoded(image, kind="png", **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def with_alpha(pixels):
    return np.dstack([pixels, np.random.default_rng(0).integers(256, size=pixels.shape[:2], dtype=np.uint8)])


class Tensor:
    def __init__(self, pixels):
        self.pixels = pixels

    def __array__(self, dtype=None, copy=None):
        return self.pixels


FORMS = {
    "pillow": Image.fromarray,
    "bytes": lambda p: encoded(Image.fromarray(p)),
    "bytearray": lambda p: bytearray(encoded(Image.fromarray(p), "bmp")),
    "memoryview": lambda p: memoryview(encoded(Image.fromarray(p), "tiff")),
    "file": lambda p: io.BytesIO(encoded(Image.fromarray(p), "ppm")),
    "lazy pillow": lambda p: Image.open(io.BytesIO(encoded(Image.fromarray(p), "webp", lossless=True, method=0))),
    "fortran order": np.asfortranarray,
    "negative strides": lambda p: p[::-1, ::-1].copy()[::-1, ::-1],
    "every other pixel": lambda p: p.repeat(2, 0).repeat(2, 1)[::2, ::2],
    "extra axis or alpha": lambda p: p[..., None] if p.ndim == 2 else with_alpha(p),
    "alpha file": lambda p: encoded(Image.fromarray(with_alpha(p))),
    "cmyk file": lambda p: encoded(Image.fromarray(p).convert("CMYK"), "tiff"),
    "three equal channels": lambda p: np.broadcast_to(p.reshape(*p.shape[:2], -1), (*p.shape[:2], 3)),
    "uint16": lambda p: p.astype(np.uint16) * 257,
    "big-endian uint16": lambda p: (p.astype(np.uint16) << 8).astype(">u2"),
    "10 bits in 16": lambda p: p.astype(np.uint16) << 2 | 1,
    "12 bits in 16": lambda p: p.astype(np.uint16) << 4 | 5,
    "int64": lambda p: p.astype(np.int64),
    "float16": lambda p: (p / 255).astype(np.float16),
    "float64": lambda p: p / 255,
    "floats to 255": lambda p: p.astype(np.float32),
    "tensor": Tensor,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_answer(face, photo, grey, form):
    expected = face(grey, threshold=0)
    assert len(expected)
    assert face(FORMS[form](grey), threshold=0) == expected
    assert face(FORMS[form](photo), threshold=0) == expected


def test_opencvs_order(face, photo):
    expected = face(photo, threshold=0)
    assert face(photo[..., ::-1].copy(), threshold=0, order="bgr") == expected
    assert face(with_alpha(photo[..., ::-1]), threshold=0, order="BGR") == expected
    assert face(Image.fromarray(photo), threshold=0, order="bgr") == expected


@pytest.mark.parametrize("name", ["plain.png", "été 顔.png", "no suffix", "wrong.jpg"])
def test_paths(face, photo, tmp_path, name):
    (path := tmp_path / name).write_bytes(encoded(Image.fromarray(photo)))
    with path.open("rb") as file:
        assert face(path) == face(str(path)) == face(file) == face(file) == hv.detect(path) == face(photo)
        assert not file.closed


@pytest.mark.parametrize("mode", ["P", "1"])
def test_palette_and_one_bit_files(face, photo, mode):
    image = Image.fromarray(photo).convert(mode)
    assert face(encoded(image), threshold=0) == face(np.asarray(image.convert("RGB")), threshold=0)


@pytest.mark.parametrize("kind", ["png", "tiff", "ppm"])
@pytest.mark.parametrize("factor", [257, 16, 4])
def test_deep_files(face, grey, kind, factor):
    assert face(encoded(Image.fromarray(grey.astype(np.uint16) * factor), kind), threshold=0) == face(grey, threshold=0)


def test_every_png_type_is_read_as_opencv_reads_it(shared):
    paths = sorted((shared / "data/formats/png").glob("*.png"))
    assert len(paths) >= 15
    for path in paths:
        ours, theirs = np.atleast_3d(read_picture(path).pixels), cv2.imread(path, cv2.IMREAD_COLOR_RGB)
        assert np.abs(ours.astype(int) - theirs).max() <= 1, path


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (4, 2), (64, 8), (250, 10), (900, 30)])
def test_a_dark_empty_frame_stays_empty(face, level, noise):
    assert not len(face(np.random.default_rng(0).normal(level, noise, (240, 320)).clip(0).astype(np.uint16)))


def test_a_hot_pixel_does_not_hide_a_12_bit_picture(face, grey, face_box):
    frame = grey.astype(np.uint16) << 4 | 5
    frame[0, 0] = 65535
    assert iou(face(frame).xyxy[0], face_box) > 0.5


def test_a_jpeg_gives_one_answer_and_nearly_that_of_its_pixels(face, photo):
    content = encoded(Image.fromarray(photo), "jpeg", quality=90)
    found = face(content)
    assert found == face(io.BytesIO(content))
    assert iou(found.xyxy[0], face(Image.open(io.BytesIO(content))).xyxy[0]) > 0.85


@pytest.mark.parametrize("kind", ["png", "tiff", "jpeg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(face, photo, face_box, orientation, kind):
    def turned(image, number):
        image.getexif()[0x0112] = number
        return ImageOps.exif_transpose(image)

    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encoded(turned(Image.fromarray(photo), {6: 8, 8: 6}.get(orientation, orientation)), kind, exif=exif)
    assert iou(face(content).xyxy[0], face_box) > 0.5
    assert iou(face(content, min_size=60).xyxy[0], face_box) > 0.5
    if kind == "png":
        assert face(content) == face(photo)
        image = Image.open(io.BytesIO(content))
        found = face(image)
        np.testing.assert_array_equal(turned(found.crops(image)[0], orientation), face(photo).crops(photo)[0])
        around = found.xyxy[0] + (-30, -30, 30, 30)
        assert iou(face(image, region=around).xyxy[0], found.xyxy[0]) > 0.6
        scores = turned(Image.fromarray(face.score_map(image)), orientation)
        np.testing.assert_array_equal(scores, face.score_map(photo))


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([None, 8, 30, 1e9]), st.sampled_from([0, 45, 90]))
def test_small_and_thin_pictures(face, grey, width, height, min_size, angle):
    found = face(grey[:height, :width], threshold=0, min_size=min_size, angles=[angle])
    assert found.xyxy.shape == (len(found), 4)
    assert ((found.xyxy >= 0) & (found.xyxy <= (width, height) * 2)).all()


@pytest.mark.parametrize("shape", [(1, 1), (5, 5), (77, 101), (1, 100_000), (100_000, 1), (30, 70_000)])
def test_a_blank_picture_of_any_shape_is_empty(face, shape):
    assert face(np.zeros(shape, np.uint8)).xyxy.shape == (0, 4)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "cv2.imread"),
        (7, "not int"),
        ([[1, 2], [3, 4]], "not list"),
        (np.zeros((3, 50, 60), np.uint8), "channels first"),
        (np.zeros((2, 50, 60, 3), np.uint8), r"shape \(2, 50, 60, 3\)"),
        (np.zeros((50, 60, 2), np.uint8), "shape"),
        (np.zeros(50, np.uint8), "shape"),
        (np.zeros((0, 60), np.uint8), "no pixels"),
        (Image.new("L", (0, 0)), "no pixels"),
        (np.full((50, 60), np.nan), "nan"),
        (np.full((50, 60), -1.0), "scale them"),
        (np.full((50, 60), 4000.0), "scale them"),
        (np.full((50, 60), -5), "scale them"),
        (np.zeros((50, 60), complex), "complex"),
        (np.full((50, 60), "a"), "holds <U1"),
        (b"", "empty"),
        (io.StringIO("text"), "cannot read"),
        ("a\0b.png", "cannot read"),
    ],
)
def test_what_is_not_a_picture_is_explained(face, image, message):
    with pytest.raises(PictureError, match=message):
        face(image)


@pytest.mark.parametrize("cause", ["No such file", "empty", "truncated", "not a picture", "directory", "limit"])
def test_a_bad_file_is_named_with_its_cause(face, photo, tmp_path, cause):
    path, png = tmp_path / "bad.jpg", encoded(Image.new("L", (8, 8)))
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png[24:29]
    contents = {
        "empty": b"",
        "truncated": encoded(Image.fromarray(photo), "jpeg")[:4000],
        "not a picture": b"<html>",
        "limit": png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:],
    }
    if cause in contents:
        path.write_bytes(contents[cause])
    elif cause == "directory":
        path.mkdir()
    with pytest.raises(PictureError, match=rf"bad\.jpg.*{cause}"):
        face(path)
