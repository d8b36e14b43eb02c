"""Detection over many pictures: sources → inputs → pictures → results → outputs."""

from haarvest.batch.job import Result
from haarvest.batch.running import detect_all

__all__ = ["Result", "detect_all"]
