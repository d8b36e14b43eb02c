"""Face recognition for small galleries of controlled pictures."""

from haarvest.recognition._inputs import list_images
from haarvest.recognition._recognizer import Face, Identity, Recognizer, Verdict
from haarvest.recognition._report import RecognitionReport

__all__ = ["Face", "Identity", "RecognitionReport", "Recognizer", "Verdict", "list_images"]

# Pickles name a class by its module, and the inner modules may move.
for _public in (Face, Identity, Recognizer, Verdict):
    _public.__module__ = __name__
