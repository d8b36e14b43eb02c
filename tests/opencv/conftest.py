import cv2
import pytest


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch, tmp_path):
    """Keeps the stock files' download away from the network and from the user's cache."""
    monkeypatch.setenv("HAARVEST_CASCADES_URL", "unused://")
    monkeypatch.setenv("HAARVEST_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def photos(shared):
    return sorted((shared / "data/faces/cmu_mit/images").iterdir())


@pytest.fixture(scope="session")
def group_photo(photos):
    return cv2.imread(str(photos[0]), cv2.IMREAD_GRAYSCALE)
