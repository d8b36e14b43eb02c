"""Decoding files that are turned, unfinished or damaged."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps

import haarvest as hv
from haarvest._image.reading import for_reuse, read_image, to_pillow
from helpers.media import damaged, encoded, scene


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_only_its_end_marker_is_read(options, tmp_path):
    content = encoded(scene(), **options)
    (path := tmp_path / "a.jpg").write_bytes(content[:-2])
    for source in (path, content[:-2], content[:-1]):
        np.testing.assert_array_equal(to_pillow(source), to_pillow(content))
        for shrink in (1, 2):
            found, expected = (read_image(one, grey=True, max_shrink=shrink) for one in (source, content))
            np.testing.assert_array_equal(found.pixels, expected.pixels)
    for cut in (40, 200, 1200):
        with pytest.raises(hv.HaarvestError, match="truncated"):
            read_image(content[:-cut])


def test_a_damaged_progressive_jpeg_is_read_or_named():
    rng, outcomes = np.random.default_rng(0), set()
    content = encoded(scene().resize((48, 32)), progressive=True, restart_marker_rows=1)
    for _ in range(400):
        try:
            outcomes.add(read_image(damaged(content, rng), grey=True, max_shrink=8).pixels.ndim)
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
    for image in (to_pillow(content), for_reuse(content)):
        np.testing.assert_array_equal(read_image(image).pixels, expected)
