"""Saying whose face it is, for small galleries of controlled pictures."""

from haarvest.recognition.recognizer import Face, Identity, Recognizer, Verdict

__all__ = ["Face", "Identity", "Recognizer", "Verdict"]
