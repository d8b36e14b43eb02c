"""One package for each method."""
