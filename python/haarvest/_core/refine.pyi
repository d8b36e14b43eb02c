from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import Pyramid

VALUE_BITS: int

class Predictor:
    def __init__(self, patch: Any, networks: Sequence[Sequence[Any]]) -> None: ...
    def extract(self, images: Sequence[Pyramid], fields: NDArray[np.void], threads: int) -> NDArray[np.int16]: ...
    def predict(
        self, image: Pyramid, xyxy: NDArray[np.float32], classes: int
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]: ...

class HeadTraining:
    def __init__(
        self,
        means: Sequence[float],
        scales: Sequence[float],
        hidden: int,
        classes: int,
        dropout: float,
        weight_decay: float,
        seed: int,
    ) -> None: ...
    def train(
        self, features: NDArray[np.int16], targets: Any, samples: Sequence[int], learning_rates: Sequence[float]
    ) -> float: ...
    def weights(self) -> list[NDArray[np.float32]]: ...
