"""The window of image channels that the evolved cascade and the trees look at."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from haarvest import _core


class Window(NamedTuple):
    """A window's size in cells of 2×2 pixels, and whether it has signed orientations and colour channels."""

    width: int
    height: int
    signed: bool
    colour: bool

    @property
    def pixel_shape(self) -> tuple[int, int]:
        """The rows and columns of pixels."""
        return _core.CELL * self.height, _core.CELL * self.width

    @property
    def channel_names(self) -> list[str]:
        edges = ["vertical edge", "horizontal edge", "rising diagonal", "falling diagonal"]
        edges = [f"{edge} {sign}" for sign in "+-" for edge in edges] if self.signed else edges
        return ["intensity", "magnitude", *edges, *(["red-green", "yellow-blue"] if self.colour else [])]

    def stored(self) -> dict[str, Any]:
        return {"width": self.width, "height": self.height, "signed": self.signed, "colour": self.colour}

    @classmethod
    def restored(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["width"], stored["height"], stored["signed"], stored["colour"])
