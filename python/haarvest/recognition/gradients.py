"""Faces described by the directions of their edges, which change little with the light."""

import math

import numpy as np

from haarvest.recognition.algebra import unit
from haarvest.recognition.copies import STILL, Move
from haarvest.recognition.gallery import HEIGHT, WIDTH, Floats, Patches
from haarvest.recognition.lighting import gaussian, tan_triggs

ORIENTATIONS, COARSE_CELL = 8, 4
COARSE_SHAPE = (ORIENTATIONS, HEIGHT // COARSE_CELL, WIDTH // COARSE_CELL)
_MIRRORED = [4, 3, 2, 1, 0, 7, 6, 5]


def channels(patches: Patches) -> Floats:
    """Each gradient split between the two nearest of eight directions: shape (faces, 8, rows, columns)."""
    images = tan_triggs(patches)
    x, y = np.zeros((2, *images.shape), np.float32)
    np.subtract(images[:, :, 2:], images[:, :, :-2], out=x[:, :, 1:-1])
    np.subtract(images[:, 2:], images[:, :-2], out=y[:, 1:-1])
    size_x, size_y = abs(x), abs(y)
    split = np.empty((len(images), ORIENTATIONS, HEIGHT, WIDTH), np.float32)
    for first, along, other, size in ((0, x, y, size_y), (2, y, -x, size_x), (4, -x, -y, size_y), (6, -y, x, size_x)):
        np.subtract(along, size, out=split[:, first])
        np.multiply(np.minimum(along, other), np.float32(2**0.5), out=split[:, first + 1])
    return np.maximum(split, 0, out=split)


def fine(split: Floats) -> Floats:
    """Pooled over 2×2 pixels. This keeps the skin's small marks, which outlast any light but need exact alignment."""
    rows = split[:, :, ::2] + split[:, :, 1::2]
    return unit(np.sqrt(rows[..., ::2] + rows[..., 1::2]).reshape(len(split), -1))


def coarse(split: Floats, move: Move = STILL) -> Floats:
    """Pooled softly over larger cells, which forgives changes of pose and expression."""
    across, down, mirror = move
    sigma = 0.44 * COARSE_CELL
    pooled = gaussian(HEIGHT, sigma, COARSE_CELL, down) @ split @ gaussian(WIDTH, sigma, COARSE_CELL, across).T
    rows = unit(np.sqrt(pooled).reshape(len(split), math.prod(COARSE_SHAPE)))
    return mirrored(rows) if mirror else rows


def mirrored(rows: Floats) -> Floats:
    """The coarse descriptions of the faces' mirror images."""
    return rows.reshape(len(rows), *COARSE_SHAPE)[:, _MIRRORED, :, ::-1].reshape(rows.shape)
