import numpy as np
import pytest

import haarvest as hv
from stand_ins import street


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
    return hv.train(pairs, rounds=96)
