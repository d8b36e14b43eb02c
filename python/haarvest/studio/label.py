"""One picture's boxes."""

from typing import NamedTuple


class Box(NamedTuple):
    id: str
    """Unique within its picture. Edits name boxes by it, so that those of two tabs merge."""
    xyxy: tuple[float, ...]
    name: str
    ignore: bool = False
    crowd: bool = False


class Label(NamedTuple):
    size: tuple[int, int]
    boxes: tuple[Box, ...] = ()
    finished: bool = False
    held_out: bool = False
    """It came from a val or test part, so it is tested on and never trained on."""
    copied: bool = False
    """It is as the user's own label files have it."""
    crop: bool = False

    @property
    def trains(self) -> bool:
        return self.finished and not self.held_out

    @property
    def has_objects(self) -> bool:
        return any(not box.ignore for box in self.boxes)
