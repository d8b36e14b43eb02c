"""Training images, their splits, and the windows that are cut from them."""
