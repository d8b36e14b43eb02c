"""Reading, encoding and drawing on images."""
