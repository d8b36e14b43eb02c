"""Detectors, their kinds, and the model file."""
