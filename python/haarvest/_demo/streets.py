"""Streets with road signs."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance

from haarvest._demo.canvas import SCALE, Box, Canvas, pick, shaded

CLASSES = ("limit", "stop", "yield")
WIDTH, HEIGHT = 400, 300

_RED, _WHITE, _STEEL = (200, 28, 36), (246, 246, 240), (120, 126, 134)
# Each is the top of the sky, its horizon, and the tint of the light.
_WEATHERS = (
    ((64, 132, 214), (200, 226, 246), (1.0, 1.0, 1.0)),
    ((96, 160, 226), (232, 240, 244), (1.04, 1.02, 0.97)),
    ((150, 162, 178), (220, 224, 228), (0.9, 0.92, 0.95)),
    ((88, 108, 176), (255, 206, 150), (1.02, 0.9, 0.8)),
    ((44, 60, 120), (226, 160, 150), (0.76, 0.74, 0.86)),
)
_WALLS = ((176, 88, 68), (226, 204, 166), (146, 166, 186), (234, 228, 216), (206, 150, 98), (128, 156, 138))
_PAINTS = ((196, 40, 44), (40, 92, 170), (236, 236, 232), (238, 184, 48), (56, 62, 72), (58, 140, 110))


def street(
    rng: Generator, names: Sequence[str], width: int = WIDTH, poster: Image.Image | None = None
) -> tuple[Image.Image, list[Box]]:
    """Draw a street with these signs from left to right, and return the boxes of those in `CLASSES`.

    The name "other" gives a sign of no class, "billboard" shows the `poster`, and "" leaves a gap.
    """
    canvas, kerb = Canvas(width, HEIGHT), rng.uniform(222, 246)
    sky, horizon, light = _WEATHERS[0] if poster else pick(rng, _WEATHERS)
    canvas.gradient(sky, horizon, 0, kerb - 30)
    _distance(canvas, rng, kerb, horizon)
    _houses(canvas, rng, kerb - 14)
    _road(canvas, rng, kerb)
    for x in rng.uniform(0, width, rng.integers(1, 4) * width // WIDTH):
        _tree(canvas, rng, x, kerb - 9)
    boxes, slot = [], width / max(len(names), 1)
    for place, name in enumerate(names):
        side = min(rng.uniform(34, 74), slot - 14)
        x = slot * place + rng.uniform(side / 2 + 6, slot - side / 2 - 6)
        if poster and name == "billboard":
            _billboard(canvas, poster, slot * (place + 0.5), kerb - 4)
        if name in ("", "billboard"):
            continue
        y = kerb - 4 - side * rng.uniform(1.5, 2.3)
        canvas.rectangle(x - side / 28, y, side / 14, kerb - 4 - y, _STEEL)
        canvas.rectangle(x, y, side / 28, kerb - 4 - y, shaded(_STEEL, 0.7))
        box = canvas.paste(_sign(rng, name, side), x, y)
        boxes += [box] if name in CLASSES else []
    for left in range(0, width, 200):
        if rng.random() < 0.6:
            _car(canvas, rng, left + rng.uniform(-20, 90), kerb + rng.uniform(26, 44))
    return canvas.photographed(rng, light), boxes


def _sign(rng: Generator, name: str, side: float) -> Image.Image:
    """Draw a sign that is a little faded, turned away and crooked."""
    face, red = Canvas(100, 100, "RGBA"), shaded(_RED, rng.uniform(0.85, 1.12))
    match name:
        case "stop":
            face.regular_polygon(50, 50, 52, 8, _WHITE)
            face.regular_polygon(50, 50, 48, 8, red)
            face.text(50, 50, "STOP", 30, _WHITE)
        case "yield":
            for radius, colour in ((57, _WHITE), (52, red), (29, _WHITE)):
                face.regular_polygon(50, 36, radius, 3, colour, 180)
        case "limit":
            for radius, colour in ((49, _WHITE), (47, red), (36, _WHITE)):
                face.ellipse(50, 50, radius, colour)
            face.text(50, 50, pick(rng, ("20", "30", "50", "60", "80")), 44, (24, 24, 28))
        case _:
            face.rectangle(8, 8, 84, 84, _WHITE, 10)
            face.rectangle(12, 12, 76, 76, pick(rng, ((28, 84, 176), (24, 124, 84))), 7)
            face.text(50, 50, pick(rng, "PHi"), 62, _WHITE)
    lit = ImageEnhance.Brightness(face.image).enhance(rng.uniform(0.8, 1.02))
    size = round(side * SCALE * rng.uniform(0.84, 1)), round(side * SCALE)
    return lit.resize(size).rotate(rng.normal(0, 3.5), Image.Resampling.BICUBIC, expand=True)


def _distance(canvas: Canvas, rng: Generator, kerb: float, haze: Sequence[int]) -> None:
    for x, y in rng.uniform((0, 12), (canvas.width, 80), (canvas.width // 110, 2)):
        for dx, dy, radius in rng.uniform((-26, -4, 6), (26, 4, 13), (6, 3)):
            canvas.ellipse(x + dx, y + dy, radius, (255, 255, 255, 70), 2.2)
    xs = np.linspace(0, canvas.width, 80)
    for height, share in ((105, 0.3), (70, 0.6)):
        ridge = np.sum([14 * np.sin(xs / rng.uniform(30, 110) + rng.uniform(0, 7)) for _ in range(2)], axis=0)
        colour = tuple(round(far + share * (near - far)) for far, near in zip(haze, (62, 112, 92), strict=True))
        canvas.polygon([(0, kerb), *zip(xs, kerb - height + ridge, strict=True), (canvas.width, kerb)], colour)


def _houses(canvas: Canvas, rng: Generator, ground: float) -> None:
    x = rng.uniform(-50, 0)
    while x < canvas.width:
        columns, floors = int(rng.integers(2, 5)), int(rng.integers(2, 6))
        width, top, wall = 22 * columns + 10, ground - 28 * floors - 8, pick(rng, _WALLS)
        canvas.rectangle(x, top, width, ground - top, wall)
        canvas.rectangle(x + width - 4, top, 4, ground - top, shaded(wall, 0.82))
        if floors < 4:
            roof = pick(rng, ((150, 62, 48), (78, 80, 92)))
            canvas.polygon([(x - 4, top), (x + width / 2, top - width / 3), (x + width + 4, top)], roof)
        canvas.rectangle(x - 2, top - 1, width + 4, 4, shaded(wall, 0.7))
        door = floors - 1, rng.integers(columns)
        for floor, column in np.ndindex(floors, columns):
            left, y = x + 8 + 22 * column, top + 11 + 28 * floor
            if (floor, column) == door:
                canvas.rectangle(left, y, 14, ground - y, shaded(pick(rng, _PAINTS), 0.7), 1)
                continue
            canvas.rectangle(left, y, 13, 16, shaded(wall, 1.18))
            canvas.rectangle(left + 1.5, y + 1.5, 10, 13, (250, 220, 140) if rng.random() < 0.12 else (74, 98, 126))
        x += width + pick(rng, (0, 0, 8, 50, 90))


def _road(canvas: Canvas, rng: Generator, kerb: float) -> None:
    canvas.gradient((168, 166, 160), (196, 192, 184), kerb - 14, kerb)
    canvas.gradient((92, 94, 102), (58, 60, 68), kerb, HEIGHT + 1)
    canvas.rectangle(0, kerb - 1, canvas.width, 3, (140, 138, 134))
    for x in np.arange(rng.uniform(-60, 0), canvas.width, 64):
        canvas.rectangle(x, (kerb + HEIGHT) / 2 + 4, 34, 3, (226, 224, 210))


def _tree(canvas: Canvas, rng: Generator, x: float, ground: float) -> None:
    size, leaves = rng.uniform(20, 34), pick(rng, ((58, 118, 58), (84, 136, 56), (44, 100, 70), (196, 112, 44)))
    canvas.rectangle(x - size / 10, ground - 2 * size, size / 5, 2 * size, (88, 64, 46))
    for light in np.linspace(0.7, 1.25, 22):
        dx, dy = rng.uniform(-0.6, 0.6, 2) * size - (light - 1) * size / 2
        canvas.ellipse(x + dx, ground - 2.1 * size + dy, size * 0.42 / light, shaded(leaves, light))


def _car(canvas: Canvas, rng: Generator, x: float, ground: float) -> None:
    paint, way = pick(rng, _PAINTS), pick(rng, (-1, 1))
    origin = np.array([x + 50, ground])
    canvas.ellipse(x + 50, ground, 3, (0, 0, 0, 90), 17)
    canvas.polygon(origin + np.array([(-40, -22), (-28, -39), (12, -39), (30, -22)]) * (way, 1), paint)
    canvas.polygon(origin + np.array([(-34, -24), (-26, -36), (10, -36), (23, -24)]) * (way, 1), (150, 186, 210))
    canvas.rectangle(x + 48.5 - 7 * way, ground - 37, 3, 14, paint)
    canvas.rectangle(x, ground - 24, 100, 18, paint, 6)
    canvas.ellipse(x + 50 + 46 * way, ground - 18, 2.5, (255, 240, 190))
    for wheel in (x + 22, x + 78):
        canvas.ellipse(wheel, ground - 8, 9, (26, 26, 30))
        canvas.ellipse(wheel, ground - 8, 4.5, (188, 192, 198))


def _billboard(canvas: Canvas, poster: Image.Image, x: float, ground: float) -> None:
    for leg in (x - 44, x + 38):
        canvas.rectangle(leg, ground - 50, 6, 50, shaded(_STEEL, 0.6))
    canvas.rectangle(x - 69, ground - 184, 138, 138, (44, 46, 54), 2)
    canvas.paste(poster.convert("RGBA").resize((130 * SCALE, 130 * SCALE)), x, ground - 115)
