"""Five landmarks of a face, by cascaded linear regression from the detector's channels.

Each stage cuts a window that is upright according to the last estimate, and regresses the landmarks within it (after
Xiong and De la Torre, "Supervised descent method", 2013). Points are complex numbers, x + iy, so that a similarity
transform is `scale * point + shift`.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from haarvest import _core
from haarvest._detection import container
from haarvest.images import Picture

Points = NDArray[np.complexfloating[Any, Any]]

MODEL_PATH = Path(__file__).with_name("bundled") / "landmarks.hv"
MEAN_SHAPE: Points = np.array([-0.5, 0.5, 0.56j, -0.43 + 1.01j, 0.43 + 1.01j])
"""Eyes, nose and mouth corners, each pair from the picture's left. The unit is the distance between the eyes."""

QUICK, ALIGNING = 4, 5
"""How many stages to run. The rest move single points rather than the face, and differently on its left and right."""

_POOL = 2
_EYES_APART = 0.48  # Of a window's side.
_IN_BOX = (MEAN_SHAPE - 0.35j) / 2.58  # About a box's centre, in units of its mean side.
_WHOLE_PICTURE_UNCHANGED = np.array([0, 0, 1e8, 1e8, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 1], np.float32)


class Similarity(NamedTuple):
    """One transform per row; both parts have shape (faces, 1)."""

    scale: Points
    shift: Points

    @classmethod
    def between(cls, source: Points, targets: Points) -> "Similarity":
        """The least-squares transform from one shape to each of several."""
        centre = source.sum() / len(source)
        centred = source - centre
        scale = np.vecdot(centred, targets)[:, None] / np.vdot(centred, centred).real
        return cls(scale, targets.sum(axis=1, keepdims=True) / len(source) - scale * centre)

    def apply(self, points: Points) -> Points:
        return self.scale * points + self.shift

    def undo(self, points: Points) -> Points:
        return (points - self.shift) / self.scale

    def fields(self, stretch: tuple[float, float] = (1, 1)) -> NDArray[np.float32]:
        """What the extension needs to draw a patch of each picture, with pixels that are `stretch` wide and high."""
        columns = np.concatenate([self.scale * stretch[0], self.scale * (1j * stretch[1]), self.shift], axis=1)
        fields = np.empty((len(columns), 7 + len(_WHOLE_PICTURE_UNCHANGED)), np.float32)
        fields[:, 0] = np.arange(len(columns))
        fields[:, 1:4], fields[:, 4:7], fields[:, 7:] = columns.real, columns.imag, _WHOLE_PICTURE_UNCHANGED
        return fields


def shapes_in(xyxy: ArrayLike) -> Points:
    """The mean shape in each face's box."""
    x1, y1, x2, y2 = np.asarray(xyxy, np.float64).reshape(-1, 4).T[..., None]
    shapes: Points = _IN_BOX * np.sqrt(np.maximum((x2 - x1) * (y2 - y1), 1)) + (x1 + x2 + 1j * (y1 + y2)) / 2
    return shapes


class Window:
    """A square of cells around a face. Its cost goes with its area, so only the last stages have large ones."""

    def __init__(self, cells: int) -> None:
        self._cells, self._frame = cells, _core.Frame(cells, cells, True, False)
        self._shape = _EYES_APART * cells * _core.CELL * (MEAN_SHAPE - 0.45j)
        self._shape += _core.CELL * (cells / 2 + _core.REACH) * (1 + 1j)

    def on(self, shapes: Points) -> Similarity:
        return Similarity.between(self._shape, shapes)

    def features(self, pictures: Sequence[_core.Pyramid], fields: NDArray[np.float32]) -> NDArray[np.float32]:
        """The root of each channel's sum in each pool of each window, and a constant."""
        count, corners, channels = len(fields), self._cells + 1, self._frame.channels
        rows = np.empty((count, self._frame.description_len), np.uint16)
        self._frame.describe(pictures, fields, rows, 1)
        integrals = rows[:, : corners * channels * corners].reshape(count, corners, channels, corners)
        grid = integrals[:, ::_POOL, :, ::_POOL]
        bands = grid[:, 1:] - grid[:, :-1]
        pools = (self._cells // _POOL) ** 2 * channels
        features = np.empty((count, pools + 1), np.float32)
        features[:, :-1], features[:, -1] = (bands[..., 1:] - bands[..., :-1]).reshape(count, pools), 1
        np.sqrt(features, out=features)
        return features


def regress(features: NDArray[np.float32], weights: NDArray[np.float32]) -> Points:
    """Landmarks in the window's pixels. Each is summed by itself, so it does not depend on the other faces."""
    points: Points = np.vecdot(features[:, None], weights).view(np.complex64).astype(np.complex128)
    return points


def refine(pictures: Sequence[_core.Pyramid], shapes: Points, stages: int | None = None) -> Points:
    """The landmarks of the face that lies roughly at each shape, in that shape's picture."""
    for window, weights in _stages()[:stages]:
        place = window.on(shapes)
        shapes = place.apply(regress(window.features(pictures, place.fields()), weights))
    return shapes


def find_landmarks(picture: Picture, xyxy: ArrayLike) -> NDArray[np.float32]:
    """Five landmarks for each face's box in the upright picture."""
    guesses = shapes_in(xyxy) / picture.shrink
    return as_xy(refine([_core.Pyramid(picture.pixels, False)] * len(guesses), guesses) * picture.shrink, picture)


def as_xy(shapes: Points, picture: Picture) -> NDArray[np.float32]:
    """Shape (faces, 5, 2), in the pixels that the picture's boxes refer to."""
    as_boxes = np.stack([shapes.real, shapes.imag] * 2, axis=-1, dtype=np.float32).reshape(-1, 4)
    return picture.own_orientation.undo(as_boxes, picture.width, picture.height)[:, :2].reshape(-1, 5, 2)


@cache
def _stages() -> list[tuple[Window, NDArray[np.float32]]]:
    header, weights = container.unpack(MODEL_PATH.read_bytes(), "the landmark model")
    return [(Window(n), own.astype(np.float32)) for n, own in zip(header["cells"], weights.values(), strict=True)]
