"""Haar features on plain intensity.

The kernels take a feature as a row: the cells across and down, x, y, one cell's width and height, and a sign.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from haarvest import _core
from haarvest.arrays import Pixels
from haarvest.errors import PictureError, SettingError
from haarvest.images import ImageLike, read_picture
from haarvest.models import options
from haarvest.models.feature_sheet import Panel, draw_panel

Features = NDArray[np.int16]
Rectangle = tuple[int, float, float, float, float]
"""Sign, x, y, width and height."""

KINDS = {"two-across": (2, 1), "two-down": (1, 2), "three-across": (3, 1), "three-down": (1, 3), "four": (2, 2)}
_CELLS = np.array(list(KINDS.values()))
_SIGNS_OF_CELLS = {1: (1,), 2: (1, -1), 3: (-1, 1, -1)}


def in_pixels(fractions: NDArray[np.floating], size: tuple[int, int]) -> Features:
    """From rows of a kind's number, x, y, width and height in fractions of the window, and a sign."""
    cells, window = _CELLS[fractions[..., 0].astype(np.intp)], np.array(size)
    cell_size = np.minimum(np.maximum(np.rint(fractions[..., 3:5] * window / cells), 1), window // cells)
    corner = np.minimum(np.rint(fractions[..., 1:3] * window), window - cell_size * cells)
    return np.concatenate([cells, corner, cell_size, fractions[..., 5:]], axis=-1).astype(np.int16)


def all_features(size: tuple[int, int]) -> Features:
    """Every feature that fits the window. Those that cover the same rows are adjacent."""

    def spans(length: int, counts: Iterable[int]) -> Features:
        fitting = [(n, start, step) for n in counts for start in range(length) for step in range(1, length // n + 1)]
        return np.array([(n, start, step) for n, start, step in fitting if start + n * step <= length], np.int16)

    parts = []
    for rows in (1, 2, 3):
        across, down = spans(size[0], [n for n, own in KINDS.values() if own == rows]), spans(size[1], [rows])
        features = np.ones((len(down), len(across), 7), np.int16)
        features[..., 0:6:2], features[..., 1:6:2] = across, down[:, None]
        parts.append(features.reshape(-1, 7))
    return np.concatenate(parts)


def cells_of(feature: Features) -> list[Rectangle]:
    """Each cell, with the sign that it counts by."""
    across, down, x, y, width, height, sign = feature.tolist()
    return [
        (sign * row_sign * column_sign, x + column * width, y + row * height, width, height)
        for row, row_sign in enumerate(_SIGNS_OF_CELLS[down])
        for column, column_sign in enumerate(_SIGNS_OF_CELLS[across])
    ]


def outlines_of(features: Features) -> list[Rectangle]:
    """Each whole feature, with its sign."""
    return [(sign, x, y, across * w, down * h) for across, down, x, y, w, h, sign in features.tolist()]


def integral_image(image: ImageLike, order: str = "rgb") -> NDArray[np.int64]:
    """Entry `[y, x]` is the sum of the grey pixels above row `y` and left of column `x`."""
    pixels = _grey(image, order)
    sums = np.zeros((pixels.shape[0] + 1, pixels.shape[1] + 1), np.int64)
    _core.integrate(pixels, sums)
    return sums


class WindowBank:
    """Grey windows with their integral images, on which many features can be evaluated quickly."""

    def __init__(self, windows: Any) -> None:
        stack = _stack_of(windows)
        self.shape: tuple[int, ...] = stack.shape
        try:
            self._integrals = _core.WindowBank(stack if stack.ndim == 3 else stack[None], False)
        except ValueError as error:
            raise PictureError(str(error)) from None


@dataclass(frozen=True)
class HaarFeature:
    """The mean intensity of some equal cells, less that of the others. Its place is in fractions of the window.

    With a `sign` of 1, the cells that count positively are the first of two, the middle one of three, and the top left
    and bottom right of four.
    """

    kind: str
    x: float
    y: float
    width: float
    height: float
    sign: int = 1

    def __post_init__(self) -> None:
        if self.kind not in list(KINDS):
            raise SettingError(f"kind must be one of {', '.join(KINDS)}, not {self.kind!r}")
        if self.sign not in (1, -1):
            raise SettingError(f"sign must be 1 or -1, not {self.sign!r}")
        for name in ("x", "y", "width", "height"):
            options.number(f"{name}, a fraction of the window,", getattr(self, name), 0, 1)

    @classmethod
    def from_genes(cls, genes: ArrayLike) -> "HaarFeature":
        """From one row of an individual of `HaarSpecies`."""
        kind, x, y, width, height, sign = np.asarray(genes).tolist()
        return cls(list(KINDS)[int(kind)], x, y, width, height, int(sign))

    def evaluate(self, windows: Any) -> NDArray[np.float32]:
        """The value on one grey window, a stack or a `WindowBank`. Cells are whole pixels, and are kept inside."""
        bank = windows if isinstance(windows, WindowBank) else WindowBank(windows)
        return bank._integrals.outputs(self._in_pixels(bank.shape)[None]).reshape(bank.shape[:-2])

    def draw(self, window: ImageLike | None = None, side: int = 192) -> Image.Image:
        """The feature over a window, with positive cells green and negative ones red."""
        pixels = np.full((24, 24), 200, np.uint8) if window is None else _grey(window)
        return draw_panel(pixels, Panel("", cells_of(self._in_pixels(pixels.shape))), side)

    def _in_pixels(self, shape: tuple[int, ...]) -> Features:
        genes = [list(KINDS).index(self.kind), self.x, self.y, self.width, self.height, self.sign]
        return in_pixels(np.array(genes), (shape[-1], shape[-2]))


def _grey(image: ImageLike, order: str = "rgb") -> Pixels:
    pixels = read_picture(image, order, grey=True).pixels
    return np.ascontiguousarray(pixels if pixels.ndim == 2 else Image.fromarray(pixels).convert("L"))


def _stack_of(windows: Any) -> Pixels:
    try:
        stack = np.asarray(windows)
    except ValueError:
        raise PictureError("the windows must all have the same size") from None
    if stack.ndim not in (2, 3):
        raise PictureError(f"windows are grey, of shape (rows, columns) or (count, rows, columns), not {stack.shape}")
    return _grey(stack.reshape(-1, stack.shape[-1])).reshape(stack.shape) if stack.size else stack.astype(np.uint8)
