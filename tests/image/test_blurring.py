"""What is inside a box cannot be made out or restored, and nothing else changes."""

import io

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from haarvest._image.blurring import blurred
from haarvest.errors import PictureError, SettingError

STYLES = ["blur", "pixelate", "fill"]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("side", [4, 9, 16, 50, 300])
def test_at_most_sixteen_numbers_survive_at_any_size(style, side):
    """The rank of the outputs for many inputs bounds what any attack could restore."""
    rng = np.random.default_rng(side)
    outputs = [blurred(rng.random((side, side)), [[0, 0, side, side]], style=style).ravel() for _ in range(40)]
    assert np.linalg.matrix_rank(outputs, tol=1e-4) <= min(16, side * side / 16)


@pytest.mark.parametrize("style", ["blur", "pixelate"])
@pytest.mark.parametrize("side", [24, 120, 1200])
def test_detail_as_fine_as_eyes_leaves_no_trace_wherever_the_cells_fall(style, side):
    for cycles, phase in np.random.default_rng(0).uniform((5, 0), (9, 7), (8, 2)):
        stripes = np.tile(np.sin(np.arange(side) * 2 * np.pi * cycles / side + phase), (side, 1)) * 100 + 128
        assert blurred(stripes.astype(np.uint8), [[0, 0, side, side]], style=style).std() < 7


@pytest.mark.parametrize("style", STYLES)
def test_the_box_and_its_margin_change_and_nothing_else(style):
    image = noise(100, 120, 3)
    result = blurred(image, [[40, 20, 80, 60]], style=style)
    inside = np.zeros((100, 120), bool)
    inside[10:70, 30:90] = True
    assert np.array_equal((result != image).any(axis=2), inside)
    assert np.array_equal(image, noise(100, 120, 3))
    assert result[inside].mean() == pytest.approx(0 if style == "fill" else 127.5, abs=3)


def test_odd_boxes_hide_every_pixel_that_they_touch():
    boxes = [[-9, -9, 2.1, 2.1], [9.5, 9.5, 7.5, 7.5], [50, 50, 60, 60], [5, 5, 5, 5], [-1e30, 4, -5, 5]]
    wanted = np.ones((10, 10), np.uint8)
    wanted[:3, :3] = wanted[7:, 7:] = 0
    assert np.array_equal(blurred(np.ones((10, 10), np.uint8), boxes, style="fill", margin=0), wanted)
    assert blurred(np.ones((10, 10), np.uint8), boxes).all()
    assert blurred(wanted, []).tolist() == wanted.tolist()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32, np.float32, np.float64])
@pytest.mark.parametrize("channels", [(), (1,), (3,), (4,)])
def test_an_array_keeps_its_shape_and_type(dtype, channels):
    white = 1 if np.dtype(dtype).kind == "f" else min(np.iinfo(dtype).max, 1 << 20)
    image = np.full((30, 40, *channels), white, dtype)
    result = blurred(image, [[5, 5, 30, 25]])
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert np.allclose(result, image)


@pytest.mark.parametrize("convert", [np.asarray, Image.fromarray])
def test_nothing_stays_in_the_alpha_channel_or_under_it(convert):
    image = noise(60, 60, 4)
    image[40:, :, 3] = 0
    result = np.asarray(blurred(convert(image), [[0, 0, 24, 24]]))
    assert result[:30, :30, 3].std() < 10
    assert not result[40:].any()


def test_padding_is_not_taken_for_transparency():
    image = noise(20, 20, 4) * np.uint8([1, 1, 1, 0])
    assert np.array_equal(blurred(image, []), image)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "YCbCr", "I", "F", "I;16"])
def test_a_fill_is_black_in_every_mode(mode):
    result = blurred(Image.new("L", (20, 20), 255).convert(mode), [[0, 0, 10, 20]], style="fill", margin=0)
    assert result.mode == ("RGB" if mode in ("P", "YCbCr") else mode)
    assert np.asarray(result.convert("RGBA"))[0, [0, 19]].tolist() == [[0, 0, 0, 255], [255] * 4]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_boxes_are_upright_for_a_file_and_as_stored_for_a_pillow_image(orientation):
    exif, file = Image.Exif(), io.BytesIO()
    exif.update({0x0112: orientation, 0x010F: "SECRET"})
    Image.new("RGB", (40, 20), "white").save(file, "jpeg", exif=exif, icc_profile=PROFILE, comment="SECRET")
    upright = blurred(file.getvalue(), [[0, 0, 8, 4]], style="fill", margin=0)
    stored = blurred(Image.open(file), [[0, 0, 8, 4]], style="fill", margin=0)
    assert (upright.size, stored.size) == (ImageOps.exif_transpose(Image.open(file)).size, (40, 20))
    assert [ImageOps.invert(one).getbbox() for one in (upright, stored)] == [(0, 0, 8, 4)] * 2
    assert upright.info == {"icc_profile": PROFILE}
    assert dict(stored.getexif()) == ({} if orientation == 1 else {0x0112: orientation})
    assert "SECRET" not in str(stored.info)


def test_what_cannot_work_is_refused():
    for options, cause in [({"style": "smudge"}, "style"), ({"margin": -1}, "margin"), ({"order": "x"}, "order")]:
        with pytest.raises(SettingError, match=cause):
            blurred(noise(9, 9), [], **options)
    with pytest.raises(SettingError, match="nan"):
        blurred(noise(9, 9), [[0, 0, np.nan, 4]])
    with pytest.raises(PictureError, match="channels first"):
        blurred(noise(3, 9, 9), [])
    with pytest.raises(PictureError, match=r"missing\.jpg"):
        blurred("missing.jpg", [])
