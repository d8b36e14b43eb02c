"""Made-up pictures of a tall and a wide object among clutter."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import haarvest as hv

CLASSES = ("door", "glasses")


def texture(height, width, seed=0):
    noise = np.random.default_rng(seed).integers(256, size=(height // 3 + 1, width // 3 + 1), dtype=np.uint8)
    return np.asarray(Image.fromarray(noise).resize((width, height), Image.Resampling.BICUBIC))


def scene(seed):
    rng = np.random.default_rng(seed)
    image = Image.fromarray(texture(140, 220, seed) // 3 + 90)
    pen = ImageDraw.Draw(image)
    for ends in rng.integers(220, size=(8, 4)).tolist():
        pen.line(ends, int(rng.integers(256)), 2)
    x, y, side = rng.integers((8, 8, 30), (45, 45, 42)).tolist()
    door = (x, y, x + side, y + 2 * side)
    pen.rectangle(door, 30, 235, 4)
    pen.rectangle((x + side // 3, y + side // 2, x + 2 * side // 3, y + side), 220)
    x, y, side = rng.integers((105, 8, 30), (128, 88, 42)).tolist()
    for left in (x, x + side):
        pen.ellipse((left, y, left + side, y + side), 225, 15, 5)
    boxes = np.array([door, (x, y, x + 2 * side, y + side)], np.float32)
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.6)))
    return pixels, hv.Detections(boxes, np.ones(2, np.float32), np.arange(2), CLASSES)
