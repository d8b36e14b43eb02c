"""Flat parts on a tray, at known places and angles."""

import numpy as np
from PIL import Image, ImageDraw

GROUND = (60, 75, 90)


def part(name):
    image = Image.new("RGBA", (32, 32) if name == "disc" else (30, 40))
    draw = ImageDraw.Draw(image)
    if name == "disc":
        draw.ellipse((0, 0, 31, 31), (205, 140, 60, 255), (120, 80, 30, 255), 3)
    else:
        draw.polygon([(0, 0), (10, 0), (10, 29), (29, 29), (29, 39), (0, 39)], (175, 185, 190, 255))
    return image


def cut_out(name):
    own = part(name)
    image = Image.new("RGB", (own.width + 4, own.height + 4), GROUND)
    image.paste(own, (2, 2), own)
    return image


def tray(names, angles=None):
    """Return a noisy picture of up to 24 parts, and their boxes."""
    rng, image, boxes = np.random.default_rng(0), Image.new("RGB", (400, 280), GROUND), []
    for name, angle, place in zip(names, [0] * 24 if angles is None else angles, rng.permutation(24), strict=False):
        turned = part(name).rotate(angle, Image.Resampling.BICUBIC, expand=True)
        x, y = (45 + 62 * np.array(divmod(place, 4)) + rng.integers(-5, 6, 2) - np.array(turned.size) // 2).tolist()
        image.paste(turned, (x, y), turned)
        boxes.append((x, y, x + turned.width, y + turned.height))
    return (image + rng.normal(0, 4, (280, 400, 3))).clip(0, 255).astype(np.uint8), np.array(boxes, np.float32)
