"""The workers that a batch runs on."""
