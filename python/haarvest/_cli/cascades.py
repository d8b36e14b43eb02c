"""`haarvest cascades`."""

from haarvest.opencv import data


def command() -> None:
    """Download OpenCV's stock cascades into the cache, for use without a network, and print their folder."""
    print(data.fetch())
