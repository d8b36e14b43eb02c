"""The samples, networks and losses of scripts/train_trunks.py."""
