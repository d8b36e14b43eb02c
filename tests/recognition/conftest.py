import pytest

import haarvest as hv
from helpers import face_sets


@pytest.fixture(scope="session")
def orl(shared):
    return face_sets.orl(shared)


@pytest.fixture(scope="session")
def dozen(orl):
    """The gallery and probes of twelve people."""
    return tuple(part.of(*(f"s{n}" for n in range(1, 13))) for part in orl)


@pytest.fixture(scope="session")
def everyone(orl):
    """Not to be changed by a test."""
    return hv.Recognizer().fit(*orl[0])
