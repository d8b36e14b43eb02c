"""The studio as a process, and its page in Debian's Chromium. The benchmark uses these too."""

import http.client
import json
import subprocess
import sys
import time
from urllib.parse import urlsplit

import numpy as np
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from haarvest._studio.folder import Folder
from haarvest._studio.label import Box
from haarvest._studio.store import Store

PATIENCE = 120


def opened(folder):
    store = Store(Folder(folder))
    store.open_existing()
    return store


def label_first(folder, boxes):
    """Finishes 0.png, 1.png and so on before the studio starts, so that its learner trains only once."""
    store = opened(folder)
    for number, own in enumerate(boxes):
        own = np.reshape(own, (-1, 4)).tolist()
        store.edit(f"{number}.png", [Box(str(xyxy), tuple(xyxy), "ring") for xyxy in own], (), True)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


class Server:
    def __init__(self, folder, messages=None):
        command = [sys.executable, "-m", "haarvest", "studio", str(folder), "--no-browser"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=messages, text=True)
        self.url = self.process.stdout.readline().strip()
        assert self.url, "the studio did not start"
        self.port, self.prefix = urlsplit(self.url).port, urlsplit(self.url).path

    def raw(self, method, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def ask(self, path, body=None, status=200):
        """A GET, or with a body a POST."""
        content = json.dumps(body) if isinstance(body, dict) else body
        got, answer = self.raw("GET" if body is None else "POST", f"{self.prefix}api/{path}", content)
        assert got == status, answer
        return json.loads(answer)

    def state(self):
        return self.ask("state/0")

    def label(self, number, *boxes, finished=True, name="ring"):
        put = [{"id": str(xyxy), "xyxy": xyxy, "name": name} for xyxy in boxes]
        return self.ask(f"pictures/{number}/label", {"put": put, "finished": finished})

    def trained(self, method="evolve", **settings):
        """Trains with the least effort, and gives the run's state once it is measured."""
        self.ask("train", {"method": method, "effort": "quick", "settings": settings})
        return until(lambda: (training := self.state()["training"])["stage"] == "done" and training)

    def boxes(self, number):
        return self.ask(f"pictures/{number}/label")["boxes"]

    def close(self):
        """Kills it, with no chance to tidy up."""
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    # Containers run as root, where Chromium's own sandbox cannot start.
    for flag in ("headless=new", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "window-size=1360,940"):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver"))


class Page:
    def __init__(self, driver):
        self.driver = driver

    def __getitem__(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def open(self, server):
        self.driver.get(server.url)
        return self.picture()

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def count(self, selector):
        return self.run("return document.querySelectorAll(arguments[0]).length", selector)

    def reads(self, selector, text):
        script = (
            "const found = document.querySelector(arguments[0]); return found?.checkVisibility() && found.textContent"
        )
        until(lambda: text in (self.run(script, selector) or ""))

    def picture(self, after=None):
        """The name of the open picture, once it is shown."""
        script = (
            "return !document.getElementById('picture').hidden && document.getElementById('picture-name').innerText"
        )
        return until(lambda: (name := self.run(script)) != after and name)

    def press(self, *keys, holding=None):
        chain = ActionChains(self.driver, duration=0)
        (chain.key_down(holding).send_keys(*keys).key_up(holding) if holding else chain.send_keys(*keys)).perform()

    def drag(self, x1, y1, x2, y2):
        """With the mouse, between two points in the picture's own pixels."""
        left, top, scale = self._frame("#picture")
        chain = ActionChains(self.driver, duration=0)
        mouse = chain.w3c_actions.pointer_action
        mouse.move_to_location(round(left + x1 * scale), round(top + y1 * scale)).pointer_down()
        mouse.move_to_location(round(left + x2 * scale), round(top + y2 * scale)).pointer_up()
        chain.perform()

    def click(self, x, y):
        self.drag(x, y, x, y)

    def finish(self):
        """Finishes the picture, and rejects any proposals that are still open."""
        self.press(Keys.ENTER)
        if self.count("#pending-dialog[open]"):
            self.press("r")

    def saved_boxes(self, server, number=0):
        self.reads("#saved", "Labels saved")
        return [[round(edge) for edge in box["xyxy"]] for box in server.boxes(number)]

    def boxes(self, selector, picture="#picture"):
        """As they are drawn on the screen, in the picture's own pixels."""
        left, top, scale = self._frame(picture)
        script = (
            "return [...document.querySelectorAll(arguments[0])].map((box) => box.getBoundingClientRect().toJSON())"
        )
        edges = (("left", left), ("top", top), ("right", left), ("bottom", top))
        return [[(box[edge] - at) / scale for edge, at in edges] for box in self.run(script, f"{selector} .outline")]

    def proposed_from(self, pictures):
        """Waits until a learner that knows so many pictures has looked at the open one."""
        until(lambda: self.count(f'#learner[data-proposed-from="{pictures}"]'))

    def _frame(self, picture):
        script = (
            "const image = document.querySelector(arguments[0]), { left, top, width } = image.getBoundingClientRect();"
            "return [left, top, width / image.naturalWidth]"
        )
        return self.run(script, picture)
