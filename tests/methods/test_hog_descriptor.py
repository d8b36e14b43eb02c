import cv2
import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from haarvest import _core
from haarvest._methods.hog.model import hog
from helpers.shapes import texture


def by_the_paper(pixels, cell, bins):
    light = np.sqrt(np.pad(pixels, 1, "edge").astype(float))
    dx, dy = light[1:-1, 2:] - light[1:-1, :-2], light[2:, 1:-1] - light[:-2, 1:-1]
    apart = (np.degrees(np.arctan2(dy, dx))[..., None] / 20 - 0.5 - np.arange(bins)) % bins
    votes = np.hypot(dx, dy)[..., None] * (1 - np.minimum(apart, bins - apart)).clip(0)
    at = (np.arange(2 * cell) + 0.5) / cell
    shares = (1 - np.abs(at - [[0.5], [1.5]])).clip(0) * np.exp(-0.5 * (at - 1) ** 2)
    windows = np.lib.stride_tricks.sliding_window_view(votes, (2 * cell, 2 * cell), (0, 1))[::cell, ::cell]
    blocks = np.einsum("rcbyx,iy,jx->rcijb", windows, shares, shares, optimize=True)

    def norm(values):
        return np.sqrt((values**2).sum(axis=(2, 3, 4), keepdims=True))

    clipped = (blocks / (norm(blocks) + 0.4 * bins)).clip(max=0.2)
    return clipped / (norm(clipped) + 1e-3)


@pytest.mark.parametrize(("cell", "signed"), [(2, False), (3, True), (6, True), (8, False), (17, False)])
def test_the_descriptor_is_the_papers(backend, cell, signed):
    pixels = texture(77, 101).copy()
    pixels[:30, :30], pixels[40:, 60:] = 90, 255 * (np.arange(41) // 5 % 2)
    np.testing.assert_allclose(hog(pixels, cell, signed), by_the_paper(pixels, cell, 18 if signed else 9), atol=4e-3)


@pytest.mark.parametrize("signed", [False, True])
def test_the_descriptor_is_close_to_opencvs(signed):
    pixels, bins = texture(128, 64), 18 if signed else 9
    peer = cv2.HOGDescriptor((64, 128), (16, 16), (8, 8), (8, 8), bins, 1, 8.0, 0, 0.2, True, 64, signed)
    theirs = peer.compute(pixels).reshape(7, 15, 2, 2, bins).transpose(1, 0, 3, 2, 4)
    # OpenCV mirrors the border, and centres its Gaussian half a pixel off.
    np.testing.assert_allclose(hog(pixels, 8, signed)[1:-1, 1:-1], theirs[1:-1, 1:-1], atol=0.02)


def test_every_back_end_gives_the_same_descriptor(backend):
    own = hog(texture(90, 300), 5, True)
    _core.set_backend("plain")
    np.testing.assert_array_equal(own, hog(texture(90, 300), 5, True))


def test_colour_and_strides_do_not_matter():
    colour = np.dstack([texture(40, 50, seed) for seed in range(3)])
    expected = hog(np.asarray(Image.fromarray(colour).convert("L")))
    np.testing.assert_array_equal(hog(np.asfortranarray(colour[..., ::-1]), order="bgr"), expected)


def test_a_picture_smaller_than_a_block_has_no_blocks():
    assert hog(texture(15, 101)).shape == (0, 11, 2, 2, 9)


@pytest.mark.parametrize("cell_size", [0, 1, 65, 6.0, "6", None, True])
def test_a_cell_that_cannot_work_is_refused(cell_size):
    with pytest.raises(hv.HaarvestError, match="cell_size"):
        hog(texture(40, 40), cell_size)
