"""Readers of labelled data, which all give a `Dataset`."""
