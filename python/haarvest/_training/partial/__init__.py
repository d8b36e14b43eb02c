"""Training from images in which only some of the objects are boxed."""
