"""How long the studio keeps its user waiting, measured in Debian's Chromium: python benches/studio.py [PART...]"""

import shutil
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median

from haarvest.datasets import read_dataset
from harness import DATA, ROOT, folder_of, race, report, run_parts

sys.path.append(str(ROOT / "tests"))
from helpers import studio_driver
from helpers.studio_driver import Page, chromium, until

Server = partial(studio_driver.Server, messages=subprocess.DEVNULL)
SIGNS = DATA / "objects/stop_signs"
SIGN = min((SIGNS / "train").iterdir())


def open_once(page: Page, folder: Path) -> None:
    """From the command to the first picture."""
    with closing(Server(folder)) as server:
        page.open(server)
        painted(page)


def painted(page: Page) -> None:
    page.driver.execute_async_script("requestAnimationFrame(() => setTimeout(arguments[0]))")


def opening(scale: float) -> None:
    with chromium() as driver:
        folder = folder_of([SIGN], count := round(10_000 * scale))
        (seconds,), _ = race([partial(open_once, Page(driver), folder)], 2)
    report(f"seconds from the command to the first of {count:,} pictures", seconds, most=1)


def one_box(_: float) -> None:
    subprocess.run([sys.executable, "-m", "haarvest", "demo", "demo"], check=True, capture_output=True)
    [tray] = read_dataset("demo/tray.xml").examples
    (folder := Path("tray")).mkdir()
    shutil.copy(tray.name, folder)
    with chromium() as driver, closing(Server(folder)) as server:
        page = Page(driver)
        page.open(server)
        start = time.perf_counter()
        page.drag(*tray.xyxy[0].tolist())
        until(lambda: page.count(".proposed"))
        seconds = time.perf_counter() - start
        report(f"seconds from one box to {page.count('.proposed')} proposals, with 35 nuts to find", seconds, most=2)


def labelling(scale: float) -> None:
    truth = {Path(one.name).name: one.xyxy.tolist() for one in read_dataset(SIGNS / "training.xml").examples}
    (folder := Path("signs")).mkdir()
    for name in truth:
        shutil.copyfile(SIGNS / "train" / name, folder / name)
    with chromium() as driver, closing(Server(folder)) as server:
        page = Page(driver)
        name, waits = page.open(server), []
        for done in range(1, max(1, round(20 * scale)) + 1):
            for box in truth[name]:
                page.drag(*box)
            start = time.perf_counter()
            page.finish()
            name = page.picture(after=name)
            page.proposed_from(done)
            waits.append(time.perf_counter() - start)
        report(f"most seconds until new proposals (the median is {median(waits):.2f})", max(waits), most=2)

        server.ask("train", {"settings": {"rounds": 10_000}})
        until(lambda: server.state()["training"]["rounds"])
        save = partial(server.label, len(truth) - 1, finished=False)
        saves, _ = race([partial(save, [x, 0, x + 20, 20]) for x in range(20)], 1)
        report(f"most ms to save a box during training (the median is {1000 * median(saves):.0f})", 1000 * max(saves))


if __name__ == "__main__":
    run_parts(__doc__, opening, one_box, labelling)
