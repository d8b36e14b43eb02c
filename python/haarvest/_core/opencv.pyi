from typing import Any

import numpy as np
from numpy.typing import NDArray

_Found = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]

class Cascade:
    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None: ...
    @staticmethod
    def from_xml(content: bytes) -> Cascade: ...
    def arrays(self) -> dict[str, NDArray[Any]]: ...
    @property
    def window(self) -> tuple[int, int]: ...
    @property
    def stages(self) -> int: ...
    def detect(
        self,
        pixels: NDArray[np.uint8],
        scale_factor: float,
        neighbours: int | None,
        min_size: tuple[int, int],
        max_size: tuple[int, int],
        weigh: bool,
        threads: int,
    ) -> _Found: ...

def group_rectangles(rects: NDArray[np.int32], threshold: int, eps: float) -> _Found: ...
