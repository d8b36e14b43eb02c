"""One picture's boxes."""

from typing import NamedTuple


class Box(NamedTuple):
    id: str
    """It is unique within its picture. Edits name boxes by it, so that those of two tabs merge."""
    xyxy: tuple[float, ...]
    name: str
    ignore: bool = False
    crowd: bool = False
    model_labelled: bool = False
    """A model drew it, and the user has not yet checked it."""


Outline = tuple[float, float, float, float, str]
"""A box's edges and class, which is what two versions of a label are compared by."""


class Label(NamedTuple):
    size: tuple[int, int]
    boxes: tuple[Box, ...] = ()
    finished: bool = False
    held_out: bool = False
    """It came from a val or test part, so it is tested on and never trained on."""
    copied: bool = False
    """It is as the user's own label files have it."""
    crop: bool = False
    original: tuple[Outline, ...] | None = None
    """The boxes that the user's own label files had when it was last edited. Older files did not keep them."""

    @property
    def outlines(self) -> tuple[Outline, ...]:
        return tuple(sorted((box.xyxy[0], box.xyxy[1], box.xyxy[2], box.xyxy[3], box.name) for box in self.boxes))

    @property
    def trains(self) -> bool:
        return self.finished and not self.held_out

    @property
    def is_model_labelled(self) -> bool:
        return any(box.model_labelled for box in self.boxes)

    @property
    def has_objects(self) -> bool:
        return bool(self.classes)

    @property
    def classes(self) -> set[str]:
        return {box.name for box in self.boxes if not box.ignore}
