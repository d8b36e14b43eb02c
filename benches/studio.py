"""How long the studio keeps its user waiting, measured in Debian's Chromium.

python benches/studio.py [--quick]
"""

import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

ROOT = Path(__file__).parents[1]
sys.path[0] = str(ROOT / "tests")  # This file's own name would hide the tests' package.

from selenium.webdriver import Keys  # noqa: E402

from haarvest.datasets import read_dataset  # noqa: E402
from studio.driving import Page, Server, chromium, until  # noqa: E402

SIGNS = ROOT.parent / "shared/data/objects/stop_signs"


def opening(page: Page, folder: Path, pictures: int) -> None:
    first = shutil.copyfile(next((SIGNS / "train").iterdir()), folder / "0.jpg")
    for number in range(1, pictures):
        (folder / f"{number}.jpg").hardlink_to(first)
    start = time.perf_counter()
    with closing(Server(folder)) as server:
        listening = time.perf_counter()
        page.open(server)
        shown = time.perf_counter()
    print(f"{pictures} pictures: {shown - start:.2f} s from the command to the first picture (target 1 s)")
    print(f"  {listening - start:.2f} s to print the address, and {shown - listening:.2f} s in the browser")


def labelling(page: Page, folder: Path, pictures: int) -> None:
    truth = {Path(one.name).name: one.xyxy.tolist() for one in read_dataset(SIGNS / "training.xml").examples}
    for name in truth:
        shutil.copyfile(SIGNS / "train" / name, folder / name)
    with closing(Server(folder)) as server:
        name, waits = page.open(server), []
        for done in range(1, pictures + 1):
            for box in truth[name]:
                page.drag(*box)
            start = time.perf_counter()
            page.press(Keys.ENTER)
            name = page.picture(after=name)
            page.proposed_from(done)
            waits.append(time.perf_counter() - start)
        print(f"new proposals after each of {pictures} pictures: ", end="")
        print(f"median {median(waits):.2f} s, worst {max(waits):.2f} s (target 2 s)")

        server.ask("train", {"settings": {"rounds": 10_000}})
        until(lambda: server.state()["training"]["rounds"])
        saves = []
        for x in range(20):
            start = time.perf_counter()
            server.label(len(truth) - 1, [x, 0, x + 20, 20], finished=False)
            saves.append(1000 * (time.perf_counter() - start))
        print(f"saving a box during training: median {median(saves):.0f} ms, worst {max(saves):.0f} ms")


if __name__ == "__main__":
    is_quick = "--quick" in sys.argv
    with chromium() as driver:
        for measure, count in ((opening, 100 if is_quick else 10_000), (labelling, 1 if is_quick else 20)):
            with tempfile.TemporaryDirectory() as scratch:
                measure(Page(driver), Path(scratch), count)
