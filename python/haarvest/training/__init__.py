"""Training detectors. `genetic` and `boosting` are the two algorithms; each method has a package of its own."""
