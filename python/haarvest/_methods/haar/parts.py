"""Haar features on plain intensity, one at a time, for building a detector by hand."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from haarvest import _core
from haarvest._detection.feature_drawing import Panel, draw_panel
from haarvest._image.arrays import Pixels
from haarvest._image.reading import ImageLike, read_image
from haarvest._methods.haar.features import KINDS, Features, cells_of, in_pixels
from haarvest._util.validation import number
from haarvest.errors import PictureError, SettingError


def integral_image(image: ImageLike, order: str = "rgb") -> NDArray[np.int64]:
    """Compute the running sums of an image's grey pixels.

    Args:
        image: Any image that a detector takes.
        order: The channel order of an array: `"rgb"`, or `"bgr"` for OpenCV's.

    Returns:
        An array whose entry `[y, x]` is the sum of the pixels above row `y` and left of column `x`.

    Raises:
        PictureError: The image cannot be read.

    Example:
        >>> int(integral_image(np.ones((2, 3), np.uint8))[2, 3])
        6
    """
    pixels = grey_pixels(image, order)
    sums = np.zeros((pixels.shape[0] + 1, pixels.shape[1] + 1), np.int64)
    _core.integrate(pixels, sums)
    return sums


class WindowBank:
    """Grey windows with their integral images, on which many features can be evaluated quickly.

    Args:
        windows: One window of shape (rows, columns), or a stack of shape (count, rows, columns).

    Raises:
        PictureError: The windows are not grey, differ in size, or are too small or too large.

    Example:
        >>> values = feature.evaluate(WindowBank(windows))
    """

    def __init__(self, windows: Any) -> None:
        stack = _stack_of(windows)
        self.shape: tuple[int, ...] = stack.shape
        try:
            self._integrals = _core.WindowBank(stack if stack.ndim == 3 else stack[None], False)
        except ValueError as error:
            raise PictureError(str(error)) from None


@dataclass(frozen=True)
class HaarFeature:
    """A grid of equal cells, whose value is the mean intensity of the positive cells less that of the others.

    Attributes:
        kind: One of `"two-across"`, `"two-down"`, `"three-across"`, `"three-down"` and `"four"`.
        x: The left edge, as a fraction of the window's width.
        y: The top edge, as a fraction of the window's height.
        width: The width of all cells together, as a fraction of the window's.
        height: The height of all cells together, as a fraction of the window's.
        sign: With 1, the positive cells are the first of two, the middle one of three, and the top left and bottom
            right of four. With -1, they are the others.

    Raises:
        SettingError: The kind is unknown, or a number is out of range.

    Example:
        >>> HaarFeature("two-down", x=0.15, y=0.25, width=0.7, height=0.5).evaluate(windows)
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
    def from_genes(cls, genes: ArrayLike) -> HaarFeature:
        """Build a feature from its genes.

        Args:
            genes: One row of an individual of `HaarSpecies`.

        Returns:
            The feature that the row describes.
        """
        kind, x, y, width, height, sign = np.asarray(genes).tolist()
        return cls(list(KINDS)[int(kind)], x, y, width, height, int(sign))

    def evaluate(self, windows: Any) -> NDArray[np.float32]:
        """Compute the feature's value. Cells are rounded to whole pixels, and are kept inside the window.

        Args:
            windows: One grey window, a stack of them, or a `WindowBank`.

        Returns:
            One value for each window, in grey levels.

        Raises:
            PictureError: The windows are not grey, or differ in size.
        """
        bank = windows if isinstance(windows, WindowBank) else WindowBank(windows)
        return bank._integrals.outputs(self._in_pixels(bank.shape)[None]).reshape(bank.shape[:-2])

    def draw(self, window: ImageLike | None = None, side: int = 192) -> Image.Image:
        """Draw the feature, with positive cells in green and negative ones in red.

        Args:
            window: The image to draw over. The default is plain grey.
            side: The longer side of the drawing, in pixels.

        Returns:
            The drawing.
        """
        pixels = np.full((24, 24), 200, np.uint8) if window is None else grey_pixels(window)
        return draw_panel(pixels, Panel("", cells_of(self._in_pixels(pixels.shape))), side)

    def _in_pixels(self, shape: tuple[int, ...]) -> Features:
        genes = [list(KINDS).index(self.kind), self.x, self.y, self.width, self.height, self.sign]
        return in_pixels(np.array(genes), (shape[-1], shape[-2]))


def grey_pixels(image: ImageLike, order: str = "rgb") -> Pixels:
    pixels = read_image(image, order, grey=True).pixels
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
