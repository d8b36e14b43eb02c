"""A detector whose every box and score a test can paint, and a reader for its reports."""

from html.parser import HTMLParser

import cv2
import numpy as np
from PIL import Image

import haarvest as hv


class Blobs(hv.Detector):
    """Each patch that is not black is an object, as sure as it is bright. Wide ones are of the last class."""

    kind = "blobs"

    def __init__(self, *classes, **header):
        super().__init__({"method": "blobs", "classes": classes, "threshold": 0.5, **header}, {})
        self._set(uses_colour=False, object_sizes=((10, 10),) * len(classes), min_size=10)

    def _find(self, pixels, min_size, max_size, threads):
        patches = cv2.connectedComponentsWithStats((pixels > 0).astype(np.uint8))[2][1:]
        last = len(self.classes) - 1
        rows = [
            ((x, y, x + w, y + h), pixels[y, x] / 250, 1, last * (w > h))
            for x, y, w, h, _ in patches
            if h >= (min_size or 0)
        ]
        return np.array(sorted(rows, key=lambda row: -row[1]), hv._core.DETECTION)

    _windows = _find

    def draw_features(self):
        return Image.new("RGB", (20, 20))


A, B, C, D, WIDE = (5, 5, 25, 25), (40, 5, 60, 25), (5, 40, 25, 60), (40, 40, 60, 60), (5, 70, 65, 90)


def painted(*patches):
    pixels = np.zeros((100, 80), np.uint8)
    for (x1, y1, x2, y2), confidence in patches:
        pixels[y1:y2, x1:x2] = round(250 * confidence)
    return pixels


SCENE = painted((A, 0.9), (B, 0.8), (C, 0.3))
"""With A, C and D labelled: a hit, a false alarm, a hit below the threshold, and an object that is never seen."""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data
