"""The same pixels give the same answer in every form, and what is not a picture is named."""

import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import haarvest as hv
from haarvest._detection.boxes import iou
from haarvest._image.reading import read_image, read_pages
from haarvest.errors import PictureError


def encoded(image, kind="png", **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def with_alpha(pixels, alpha=255):
    return np.dstack([pixels, np.broadcast_to(np.asarray(alpha, pixels.dtype), pixels.shape[:2])])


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
    "padding of zeros": lambda p: p if p.ndim == 2 else with_alpha(p, 0),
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
        ours, theirs = np.atleast_3d(read_image(path).pixels), cv2.imread(str(path))[..., ::-1]
        with Image.open(path) as image:
            alpha = np.asarray(image.convert("RGBA"))[..., 3:] / 255
        assert np.abs(ours - (theirs * alpha + 255 * (1 - alpha))).max() <= 2, path


@pytest.mark.parametrize(("level", "noise"), [(0, 0), (4, 2), (64, 8), (250, 10), (900, 30), (30_000, 20)])
@pytest.mark.parametrize("form", [lambda f: f.astype(np.uint16), lambda f: f / 65535])
def test_an_empty_frame_stays_empty(face, level, noise, form):
    frame = form(np.random.default_rng(0).normal(level, noise, (240, 320)).clip(0))
    assert not len(face(frame))
    assert read_image(frame).pixels.std() < 9


TONES = {
    "8 bits in 16": lambda p: p.astype(np.uint16),
    "10 bits": lambda p: p.astype(np.uint16) << 2 | 1,
    "12 bits": lambda p: p.astype(np.uint16) << 4 | 5,
    "centikelvin": lambda p: (29_500 + p * 4.7).astype(np.uint16),
    "narrow band": lambda p: (8000 + p / 4).astype(np.uint16),
    "signed": lambda p: p.astype(np.int16) * 8 - 1000,
    "32 bits": lambda p: p.astype(np.uint32) * 1_000_003,
    "kelvin": lambda p: (293 + p / 15).astype(np.float32),
    "celsius": lambda p: 20 + p / 15,
    "frost": lambda p: p / 5 - 20,
    "radiance": lambda p: p * 1e-7,
    "unit floats": lambda p: p / 255,
}


@pytest.mark.parametrize("tone", TONES)
@pytest.mark.parametrize("flaw", ["none", "hot pixel", "hot spot", "hot area", "no data"])
def test_any_range_of_values_shows_the_picture(face, grey, face_box, tone, flaw):
    frame = TONES[tone](grey)
    is_float = frame.dtype.kind == "f"
    top = 60_000 if is_float else np.iinfo(frame.dtype).max
    if flaw == "hot pixel":
        frame[0, 0], frame[0, 6] = top, 0
    elif flaw == "hot spot":
        frame[-20:, :20] = top - np.arange(400).reshape(20, 20)
    elif flaw == "hot area":
        frame[-60:] = frame[-60:] + 10 * np.ptp(frame) if top > 30 * float(np.ptp(frame)) else top
    elif flaw == "no data":
        frame[-40:], frame[:, :10] = (np.nan, np.finfo(frame.dtype).min) if is_float else (0, 0)
    assert iou(face(frame).xyxy[0], face_box) > 0.5
    assert read_image(frame).pixels[:-60].std() > 15


def test_sparse_bright_objects_keep_their_detail():
    frame = np.random.default_rng(0).normal(100, 10, (300, 300))
    frame[100:120, 100:120] = np.linspace(1000, 4000, 400).reshape(20, 20)
    pixels = read_image(frame.astype(np.uint16)).pixels
    assert len(np.unique(pixels[100:120, 100:120])) > 128 and pixels[:100].max() < pixels[100:120, 100:120].min()


def test_a_small_warm_object_is_found_in_a_large_cold_scene(face, grey):
    frame = np.random.default_rng(0).normal(29_500, 15, (900, 1200)) + np.linspace(0, 200, 1200)
    frame[100:196, 100:196] = 29_500 + 4.7 * cv2.resize(grey, (96, 96), interpolation=cv2.INTER_AREA)
    frame[500, ::90] = 60_000 + np.arange(14)
    assert len(face(frame.astype(np.uint16))) == 1


def test_unsigned_32_bit_tiffs_do_not_wrap(grey, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", array := grey.astype(np.uint32) << 24)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif").pixels, read_image(array).pixels)


@pytest.mark.parametrize("widen", [lambda p: p / 255, np.float32, np.int32, lambda p: p.astype(np.uint16) * 257])
def test_a_widened_picture_comes_back_exactly_however_dull(grey, widen):
    for pixels in (grey // 40, grey // 16 + 200, np.where(grey > 250, grey, 0), grey[:1], grey[:9, :1]):
        np.testing.assert_array_equal(read_image(widen(pixels)).pixels, pixels)


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".ppm"])
@pytest.mark.parametrize("tone", ["10 bits", "centikelvin"])
def test_deep_colour_files_equal_their_arrays(photo, suffix, tone):
    deep = TONES[tone](photo[:99, :120])
    arrays = [deep] if suffix == ".ppm" else [deep, with_alpha(deep, np.arange(120) * 550)]
    for array in arrays:
        content = cv2.imencode(suffix, array[..., [2, 1, 0, 3][: array.shape[2]]])[1].tobytes()
        np.testing.assert_array_equal(read_image(content).pixels, read_image(array).pixels)


@pytest.mark.parametrize("suffix", [".png", ".tiff", ".ppm", ".jp2"])
def test_deep_colour_is_whole_in_a_pillow_image_too(face, photo, tmp_path, suffix):
    deep, path = TONES["10 bits"](photo), tmp_path / f"a{suffix}"
    cv2.imwrite(str(path), deep[..., ::-1], [cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000] * (suffix == ".jp2"))
    with Image.open(path) as image, Image.open(io.BytesIO(path.read_bytes())) as in_memory:
        for form in (path, in_memory, image, image):  # The second time, Pillow has loaded it.
            np.testing.assert_array_equal(read_image(form).pixels, read_image(deep).pixels)
        assert next(face.batch(image)).detections == face(deep)
        with pytest.warns(hv.HaarvestWarning, match="top 8 bits"):
            read_image(image.convert("L"))
        image.paste("red", (0, 0, 9, 9))  # An edit is never undone by reading the file again.
        np.testing.assert_array_equal(read_image(image).pixels, image)


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("tone", ["12 bits", "kelvin", "unit floats"])
def test_scientific_tiffs_equal_their_arrays(photo, tmp_path, tone, planar):
    array, path = TONES[tone](photo[:99, :120]), tmp_path / "a.tif"
    stored = np.moveaxis(array, 2, 0) if planar else array
    tifffile.imwrite(path, stored, photometric="rgb", planarconfig="separate" if planar else "contig")
    np.testing.assert_array_equal(read_image(path).pixels, read_image(array).pixels)


def test_every_page_of_a_deep_colour_tiff_is_read(photo, tmp_path):
    pages = np.stack([photo[:50, :60], photo[100:150, 200:260], photo[50:100, :60]]).astype(np.uint16) << 2
    tifffile.imwrite(tmp_path / "a.tif", pages, photometric="rgb", compression="zlib")
    np.testing.assert_array_equal(list(read_pages(tmp_path / "a.tif")), [read_image(page).pixels for page in pages])


@pytest.mark.parametrize("ink", [0, 255])
def test_ink_on_a_transparent_ground_is_seen(face, grey, ink):
    rgba = with_alpha(np.full((*grey.shape, 3), ink, np.uint8), grey if ink else 255 - grey)
    image = Image.fromarray(rgba)
    for form in (rgba, rgba / 255, rgba.astype(np.uint16) * 257, image, encoded(image), encoded(image.convert("LA"))):
        np.testing.assert_array_equal(read_image(form).pixels.reshape(*grey.shape, -1)[..., 0], grey)


def test_what_was_erased_is_neither_found_nor_drawn(face, photo, face_box):
    x1, y1, x2, y2 = map(int, np.ravel(face_box))
    erased = with_alpha(photo)
    erased[y1:y2, x1:x2, 3] = 0
    image = Image.fromarray(erased)
    for form in (erased, image, encoded(image), encoded(image, "tiff"), encoded(image.quantize())):
        assert not len(found := face(form))
        assert (np.asarray(found.draw(form))[y1:y2, x1:x2] == 255).all()


def test_an_error_calls_the_picture_what_it_is_told():
    for image in (b"<html>", np.zeros(3), Image.new("L", (0, 0))):
        with pytest.raises(PictureError, match="row 7"):
            read_image(image, name="row 7")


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
        (np.linspace(-2, 2.4, 3000).reshape(50, 60), "scale them"),
        (b"\0\0\0 ftypisom" + bytes(99), "video; use detector.batch"),
        (b"II*\0" + bytes(99), "damaged"),
        pytest.param("data:image/png;base64," + "A" * 50_000, "^.{,99}data URL", id="data URL"),
        ("rtsp://camera.invalid/live", "is a URL"),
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
