import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image

import haarvest as hv
from haarvest import _core
from helpers.stand_ins import ASTRONAUT, street

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
# A shell starts a background job with Ctrl-C ignored, which the processes that tests interrupt would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the data in ../shared")
    return folder


@pytest.fixture(params=_core.backends())
def backend(request):
    """Runs a test once on each SIMD back end that this CPU has."""
    before = _core.backend()
    _core.set_backend(request.param)
    yield request.param
    _core.set_backend(before)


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


def streets(count, seed):
    """Pairs of a picture and its boxes, with a stop sign and a yield sign in each."""
    random = np.random.default_rng(seed)
    drawn = [street(random) for _ in range(count)]
    return [(np.asarray(one), hv.Detections(list(boxes.values()), class_name=list(boxes))) for one, boxes in drawn]


@pytest.fixture(scope="session")
def pairs():
    return streets(12, seed=0)


@pytest.fixture(scope="session")
def unseen():
    return streets(10, seed=1)


@pytest.fixture(scope="session")
def signs(pairs):
    return hv.train(pairs, rounds=96, refine=False)
