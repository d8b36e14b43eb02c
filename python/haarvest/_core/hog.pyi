from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import Scanner

HOG_UNIT: float

def hog_extract(
    patches: NDArray[np.uint8], cell: int, signed: bool, margin: int, out: NDArray[np.uint16], threads: int
) -> None: ...
def hog_scanner(classes: Sequence[Any], cell: int, signed: bool, levels_per_octave: int) -> Scanner: ...
def linear_svm(
    samples: NDArray[np.uint16],
    centre: NDArray[np.float32],
    constant: float,
    costs: NDArray[np.float32],
    tolerance: float,
    duals: NDArray[np.float32],
) -> tuple[NDArray[np.float32], float]: ...
