"""The small trunk's features of windows all over an image. Neighbours share one feature map, which makes them cheap."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from haarvest import _core
from haarvest._detection.boxes import iou
from haarvest._refiner.model import Patch
from haarvest._refiner.sampler import stretch
from haarvest._refiner.trunks import bundled_trunks
from haarvest._training.data.images import Boxes

_STRIDE, _CHANNELS = 8, 64  # These are the small trunk's.
_CELLS, _OBJECT_SIDE = 3, 22  # A window has so many cells along a side, and its object so many pixels.
# The first row and column of a map see the trunk's padding, so a patch has one more of each, which is dropped.
_MARGIN = (_STRIDE * (_CELLS + 1) + 1 - _OBJECT_SIDE) / 2
WINDOW_PATCH = Patch(_STRIDE * (_CELLS + 1), (_MARGIN, _MARGIN, _MARGIN + _OBJECT_SIDE, _MARGIN + _OBJECT_SIDE))
_TILE_PATCH = Patch.centred(128, 1)
_WINDOWS = _TILE_PATCH.side // _STRIDE - _CELLS  # A tile has so many along a side.
_SCALES = (1, 0.67, 1.45)  # Objects are looked for at these multiples of the boxes' sizes.
_SAME_SHAPE_IOU, _MOST_SHAPES = 0.6, 16
_SMALLEST_SIDE = 6  # Smaller windows show nothing, and their number grows with the square.


def window_shapes(sizes: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return a few widths and heights that cover these, also when they are turned, smaller or larger."""
    shapes = np.empty((0, 4))
    for size in np.vstack([scale * own for scale in _SCALES for own in (sizes, sizes[:, ::-1])]).clip(_SMALLEST_SIDE):
        if len(shapes) < _MOST_SHAPES and iou([0, 0, *size], shapes).max(initial=0) < _SAME_SHAPE_IOU:
            shapes = np.vstack([shapes, [0, 0, *size]])
    return shapes[:, 2:]


def tiles_of(pyramid: _core.Pyramid, shapes: NDArray[np.float64]) -> Boxes:
    """Return the tiles whose windows cover the image in each shape."""
    tiles = []
    for step in shapes / _OBJECT_SIDE:
        across, down = map(np.arange, (0, 0), (pyramid.width, pyramid.height), _STRIDE * _WINDOWS * step, strict=True)
        corners = np.dstack(np.meshgrid(across, down)).reshape(-1, 2) - 1.5 * _STRIDE * step
        tiles.append(np.hstack([corners, corners + _TILE_PATCH.side * step]))
    return np.vstack(tiles).astype(np.float32)


def window_features(pyramids: Sequence[_core.Pyramid], fields: NDArray[np.void], threads: int) -> NDArray[np.int16]:
    """Return the features of single patches of the form `WINDOW_PATCH`, as a grid would give them."""
    return _maps(WINDOW_PATCH, pyramids, fields, threads).reshape(len(fields), _CELLS**2 * _CHANNELS)


class WindowGrid:
    """The windows of some tiles of an image.

    Attributes:
        xyxy: The box of each window whose centre lies in the image.
    """

    def __init__(self, pyramid: _core.Pyramid, tiles: Boxes, threads: int) -> None:
        fields = _core.new_augmentations(len(tiles))
        fields["visible"][:, 2:] = size = pyramid.width, pyramid.height
        stretch(fields, tiles, _TILE_PATCH)
        self._maps = _maps(_TILE_PATCH, [pyramid], fields, threads).astype(np.float32)
        places = _STRIDE * np.dstack(np.meshgrid(*[np.arange(_WINDOWS)] * 2)).reshape(-1, 2)
        steps = (tiles[:, None, 2:] - tiles[:, None, :2]) / _TILE_PATCH.side
        near = tiles[:, None, :2] + (places + _MARGIN) * steps
        xyxy = np.dstack([near, near + _OBJECT_SIDE * steps]).reshape(-1, 4)
        centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        self._inside = np.flatnonzero((centres < size).all(axis=1))
        self.xyxy: Boxes = xyxy[self._inside].astype(np.float32)

    def features(self, chosen: NDArray[np.intp]) -> NDArray[np.float32]:
        """Return the features of the windows with these indexes."""
        windows = sliding_window_view(self._maps, (_CELLS, _CELLS), (1, 2))
        own = windows[np.unravel_index(self._inside[chosen], windows.shape[:3])]
        return np.ascontiguousarray(np.moveaxis(own, 1, 3)).reshape(len(chosen), _CELLS**2 * _CHANNELS)

    def responses(self, weights: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the product of every window's features with the weights."""
        parts = self._maps.reshape(-1, _CHANNELS) @ weights.reshape(-1, _CHANNELS).T
        parts = parts.reshape(*self._maps.shape[:3], _CELLS, _CELLS)
        shifted = [parts[:, y : y + _WINDOWS, x : x + _WINDOWS, y, x] for y, x in np.ndindex(_CELLS, _CELLS)]
        responses: NDArray[np.float32] = np.sum(shifted, axis=0).ravel()[self._inside]
        return responses


def _maps(patch: Patch, pyramids: Sequence[_core.Pyramid], fields: NDArray[np.void], threads: int) -> NDArray[np.int16]:
    features = _core.Predictor(patch, [bundled_trunks()["small"]]).extract(pyramids, fields, threads)
    return features.reshape(len(fields), patch.side // _STRIDE, patch.side // _STRIDE, _CHANNELS)[:, 1:, 1:]
