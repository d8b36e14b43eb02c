"""Haar features on plain intensity, one at a time, for building a detector by hand."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from haarvest import _core
from haarvest._detection.feature_drawing import Panel, draw_panel
from haarvest._methods.haar.features import KINDS, Features, cells_of, in_pixels
from haarvest._util.validation import number
from haarvest.arrays import Pixels
from haarvest.errors import PictureError, SettingError
from haarvest.images import ImageLike, read_picture


def integral_image(image: ImageLike, order: str = "rgb") -> NDArray[np.int64]:
    """Entry `[y, x]` is the sum of the grey pixels above row `y` and left of column `x`."""
    pixels = grey_pixels(image, order)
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
            number(f"{name}, a fraction of the window,", getattr(self, name), 0, 1)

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
        pixels = np.full((24, 24), 200, np.uint8) if window is None else grey_pixels(window)
        return draw_panel(pixels, Panel("", cells_of(self._in_pixels(pixels.shape))), side)

    def _in_pixels(self, shape: tuple[int, ...]) -> Features:
        genes = [list(KINDS).index(self.kind), self.x, self.y, self.width, self.height, self.sign]
        return in_pixels(np.array(genes), (shape[-1], shape[-2]))


def grey_pixels(image: ImageLike, order: str = "rgb") -> Pixels:
    pixels = read_picture(image, order, grey=True).pixels
    return np.ascontiguousarray(pixels if pixels.ndim == 2 else Image.fromarray(pixels).convert("L"))


def _stack_of(windows: Any) -> Pixels:
    try:
        stack = np.asarray(windows)
    except ValueError:
        raise PictureError("the windows must all have the same size") from None
    if stack.ndim not in (2, 3):
        raise PictureError(f"windows are grey, of shape (rows, columns) or (count, rows, columns), not {stack.shape}")
    return (
        grey_pixels(stack.reshape(-1, stack.shape[-1])).reshape(stack.shape) if stack.size else stack.astype(np.uint8)
    )
