"""What the tests of `haarvest blur` share."""

import cv2
import numpy as np
import pytest
from PIL import Image

from helpers.detect_fixtures import runner
from helpers.media import scene


@pytest.fixture
def blur(monkeypatch, capfd):
    return runner("blur", monkeypatch, capfd)


IN_DOUBT = ("--model", "face", "--threshold", 1)  # This model is never quite sure of the face in `scene`.


def face_shows(image, number=0):
    """Whether the eyes, nose and mouth of `scene(number)` are in their place. No detector has a say in this."""
    if isinstance(image, Image.Image):
        image = image if image.mode in ("I;16", "F") else image.convert("RGB").convert("L")
    x = number * 8 % 96
    found, wanted = (_detail(np.asarray(one, np.float32))[50:80, x + 33 : x + 62] for one in (image, scene(number)))
    return bool((found * wanted).sum() > 0.5 * np.linalg.norm(found) * np.linalg.norm(wanted) + 1)


def spoiled(image, number):
    """The scene with a face that shows, but has no head around it for a detector to go by."""
    pixels = np.asarray(image, np.float32)
    x = number * 8 % 96
    pixels[:50, x : x + 96] = pixels[80:, x : x + 96] = pixels[:, x : x + 33] = pixels[:, x + 62 : x + 96] = 255
    pixels[:50:4] = pixels[80::4] = 0
    return Image.fromarray(pixels.astype(np.uint8))


def _detail(pixels):
    grey = pixels.mean(axis=2) if pixels.ndim == 3 else pixels
    return cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 2.5)
