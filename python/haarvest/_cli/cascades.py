"""`haarvest cascades`."""

from haarvest.opencv import data


def command() -> None:
    """Download OpenCV's own cascade files for use offline, and print their folder."""
    print(data.fetch())
