import os
from pathlib import Path

import pytest
from hypothesis import settings

from haarvest import _core

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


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
