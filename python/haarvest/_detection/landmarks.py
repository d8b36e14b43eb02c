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
from haarvest._image.reading import DecodedImage

Points = NDArray[np.complexfloating[Any, Any]]

MODEL_PATH = Path(__file__).with_name("bundled") / "landmarks.hv"
MEAN_SHAPE: Points = np.array([-0.5, 0.5, 0.56j, -0.43 + 1.01j, 0.43 + 1.01j])
"""These are the eyes, the nose and the mouth's corners, each pair from the image's left.

The eyes are one unit apart.
"""

QUICK, ALIGNING = 4, 5
"""These say how many stages to run.

The rest move single points rather than the face, and differently on its left and right.
"""

_POOL = 2
_EYES_APART = 0.48  # This is a share of a window's side.
_IN_BOX = (MEAN_SHAPE - 0.35j) / 2.58  # This lies about a box's centre, in units of its mean side.


class Similarity(NamedTuple):
    """Holds one transform per row; both parts have shape (faces, 1)."""

    scale: Points
    shift: Points

    @classmethod
    def between(cls, source: Points, targets: Points) -> Similarity:
        """Fit the least-squares transform from one shape to each of several."""
        centre = source.sum() / len(source)
        centred = source - centre
        scale = (targets[:, None] @ centred.conj()[:, None])[:, 0] / np.vdot(centred, centred).real
        return cls(scale, targets.sum(axis=1, keepdims=True) / len(source) - scale * centre)

    def apply(self, points: Points) -> Points:
        return self.scale * points + self.shift

    def undo(self, points: Points) -> Points:
        return (points - self.shift) / self.scale

    def fields(self, stretch: tuple[float, float] = (1, 1)) -> NDArray[np.void]:
        """Return the augmentations that cut a patch from each image. `stretch` is a pixel's size."""
        columns = np.concatenate([self.scale * stretch[0], self.scale * (1j * stretch[1]), self.shift], axis=1)
        fields = _core.new_augmentations(len(columns))
        fields["image"], fields["map"][:, 0], fields["map"][:, 1] = np.arange(len(columns)), columns.real, columns.imag
        return fields


def shapes_in(xyxy: ArrayLike) -> Points:
    """Place the mean shape in each face's box."""
    x1, y1, x2, y2 = np.asarray(xyxy, np.float64).reshape(-1, 4).T[..., None]
    shapes: Points = _IN_BOX * np.sqrt(np.maximum((x2 - x1) * (y2 - y1), 1)) + (x1 + x2 + 1j * (y1 + y2)) / 2
    return shapes


class Window:
    """A square of cells around a face. Its cost goes with its area, so only the last stages have large ones."""

    def __init__(self, cells: int) -> None:
        self._cells, self._kernels = cells, _core.ChannelWindow(cells, cells, True, False)
        self._shape = _EYES_APART * cells * _core.CELL * (MEAN_SHAPE - 0.45j)
        self._shape += _core.CELL * (cells / 2 + _core.REACH) * (1 + 1j)

    def on(self, shapes: Points) -> Similarity:
        return Similarity.between(self._shape, shapes)

    def features(self, pyramids: Sequence[_core.Pyramid], fields: NDArray[np.void]) -> NDArray[np.float32]:
        """Return the root of each channel's sum in each pool of each window, and a constant."""
        count, corners, channels = len(fields), self._cells + 1, self._kernels.channels
        rows = np.empty((count, self._kernels.descriptor_len), np.uint16)
        self._kernels.extract(pyramids, fields, rows, 1)
        integrals = rows[:, : corners * channels * corners].reshape(count, corners, channels, corners)
        grid = integrals[:, ::_POOL, :, ::_POOL]
        bands = grid[:, 1:] - grid[:, :-1]
        pools = (self._cells // _POOL) ** 2 * channels
        features = np.empty((count, pools + 1), np.float32)
        features[:, :-1], features[:, -1] = (bands[..., 1:] - bands[..., :-1]).reshape(count, pools), 1
        np.sqrt(features, out=features)
        return features


def regress(features: NDArray[np.float32], weights: NDArray[np.float32]) -> Points:
    """Predict landmarks in the window's pixels. Each is summed by itself, so it does not depend on the other faces."""
    sums = (features[:, None, None] @ weights[..., None])[..., 0, 0]
    points: Points = sums.view(np.complex64).astype(np.complex128)
    return points


def refine(pyramids: Sequence[_core.Pyramid], shapes: Points, stages: int | None = None) -> Points:
    """Find the landmarks of the face that lies roughly at each shape, in that shape's image."""
    for window, weights in _stages()[:stages]:
        place = window.on(shapes)
        shapes = place.apply(regress(window.features(pyramids, place.fields()), weights))
    return shapes


def find_landmarks(decoded: DecodedImage, xyxy: ArrayLike) -> NDArray[np.float32]:
    """Find five landmarks for each face's box in the upright image."""
    guesses = shapes_in(xyxy) / decoded.shrink
    return as_xy(refine([_core.Pyramid(decoded.pixels, False)] * len(guesses), guesses) * decoded.shrink, decoded)


def as_xy(shapes: Points, decoded: DecodedImage) -> NDArray[np.float32]:
    """Return the points with shape (faces, 5, 2), in the pixels that the image's boxes refer to."""
    as_boxes = np.stack([shapes.real, shapes.imag] * 2, axis=-1, dtype=np.float32).reshape(-1, 4)
    return decoded.own_orientation.undo(as_boxes, decoded.width, decoded.height)[:, :2].reshape(-1, 5, 2)


@cache
def _stages() -> list[tuple[Window, NDArray[np.float32]]]:
    header, weights = container.unpack(MODEL_PATH.read_bytes(), "the landmark model")
    return [(Window(n), own.astype(np.float32)) for n, own in zip(header["cells"], weights.values(), strict=True)]
