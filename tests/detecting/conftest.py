import numpy as np
import pytest
from PIL import Image

import haarvest as hv
from stand_ins import ASTRONAUT


@pytest.fixture(scope="session")
def face():
    return hv.load("face")


@pytest.fixture(scope="session")
def photo():
    """320×256 RGB pixels with one face, a little left of and above the middle."""
    with Image.open(ASTRONAUT) as image:
        return np.asarray(image.resize((512, 512)).crop((100, 0, 420, 256)))


@pytest.fixture(scope="session")
def face_box():
    """Roughly where the face of `photo` is."""
    return np.array([80, 65, 172, 172], np.float32)


@pytest.fixture(scope="session")
def grey(photo):
    return np.asarray(Image.fromarray(photo).convert("L"))


@pytest.fixture(scope="session")
def crowd(grey):
    """A grey picture with 15 faces of three sizes, large enough to be shared among threads."""
    rows = [np.tile(Image.fromarray(grey).resize((1200 // n, 960 // n)), n) for n in (3, 4, 8)]
    return np.vstack(rows)
