from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from . import Pyramid

REVIEW_SIDE: int
REVIEW_CONTRAST_FLOOR: int
REVIEW_CORRECTION_GAIN: float
REVIEW_VALUE_BITS: int
REVIEW_WEIGHT_BITS: int

class Review:
    def __init__(
        self,
        networks: Sequence[Sequence[tuple[NDArray[np.int16], NDArray[np.int32], int]]],
        framing: Sequence[float],
        weighing: Sequence[float],
    ) -> None: ...
    def examine(self, picture: Pyramid, xyxy: NDArray[np.float32]) -> NDArray[np.float32]: ...
