import numpy as np
import pytest
from PIL import Image, ImageDraw

from helpers.studio_driver import Page, Server, chromium


@pytest.fixture
def start():
    """Starts the studio on a folder, as a user would."""
    servers = []

    def started(folder):
        servers.append(Server(folder))
        return servers[-1]

    yield started
    for server in servers:
        server.close()


@pytest.fixture
def rings(tmp_path):
    """A folder of six pictures without labels, and the box of the ring in each."""
    folder, rng, boxes = tmp_path / "rings", np.random.default_rng(0), []
    folder.mkdir()
    for number in range(6):
        image = Image.fromarray(rng.integers(60, 200, (15, 20, 3), np.uint8)).resize((240, 180))
        x, y = rng.integers(20, 110, 2).tolist()
        boxes.append([x, y, x + 50, y + 50])
        ImageDraw.Draw(image).ellipse(boxes[-1], "white", "red", 8)
        image.save(folder / f"{number}.png")
    return folder, boxes


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def page(browser):
    browser.get_log("browser")  # Leaving the last page cut off its requests, which is no fault of this one.
    yield Page(browser)
    faults = [entry["message"] for entry in browser.get_log("browser") if entry["source"] != "network"]
    browser.get("about:blank")
    assert not faults
