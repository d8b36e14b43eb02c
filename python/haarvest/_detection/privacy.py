"""Keeps the training data out of model files, which get shared."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haarvest._detection.container import Arrays

_BLOCKS = 4  # Along each side of a saved mean window. It shows where the object is bright, but not what it is.


def redacted(header: Mapping[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Drop the names of training files, and pixelate each mean window. Doing so again changes nothing."""
    header = dict(header)
    if isinstance(records := header.get("training"), dict):
        header["training"] = {
            name: record | {"look_alikes": []} if isinstance(record, dict) else record
            for name, record in records.items()
        }
    # Even the mean of many objects is a portrait if they are frames of one video, so no count makes it safe.
    return header, {key: _pixelated(one) if key.endswith("/mean") else one for key, one in arrays.items()}


def _pixelated(mean: NDArray[Any]) -> NDArray[Any]:
    coarse = mean.copy()
    for band in np.array_split(np.atleast_2d(coarse), _BLOCKS):
        for block in np.array_split(band, _BLOCKS, axis=1):
            if block.size:
                block[:] = block.mean().round()
    return coarse
