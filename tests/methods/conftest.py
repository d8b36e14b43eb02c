import numpy as np
import pytest
from PIL import ImageDraw

import haarvest as hv
from helpers.stand_ins import clutter


def road(random):
    """A picture with one van, which is twice as wide as high, and its box."""
    picture = clutter(random, (200, 150))
    x, y, unit = random.integers(5, 90), random.integers(5, 90), random.uniform(5, 8)
    pen = ImageDraw.Draw(picture)
    pen.rectangle((x, y, x + 10 * unit, y + 5 * unit), "#dddddd")
    pen.rectangle((x + unit, y + 0.7 * unit, x + 9 * unit, y + 2 * unit), "#333333")
    for left in (1, 7):
        pen.ellipse((x + left * unit, y + 3 * unit, x + (left + 2) * unit, y + 5 * unit), "black")
    return np.asarray(picture.convert("L")), np.array([[x, y, x + 10 * unit, y + 5 * unit]])


@pytest.fixture(scope="session")
def roads():
    """Six pictures to learn from, and ten to test on."""
    random = np.random.default_rng(0)
    return [road(random) for _ in range(6)], [road(random) for _ in range(10)]


@pytest.fixture(scope="session")
def cascade(roads):
    return hv.train(roads[0], method="viola-jones", window=18, stages=9, positive_count=600, progress=False)


@pytest.fixture(scope="session")
def vote(roads):
    return hv.train(
        roads[0], method="evolve-classic", rounds=60, positive_count=500, random_negatives=1000, progress=False
    )
