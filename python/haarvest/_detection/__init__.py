"""The detector, its options and its model file."""
