"""The training pipeline that every method shares."""
