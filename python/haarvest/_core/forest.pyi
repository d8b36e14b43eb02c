from collections.abc import Sequence
from typing import Any

from . import Scanner

MAX_LEAVES: int

def forest_scanner(classes: Sequence[Any], levels_per_octave: int) -> Scanner: ...
