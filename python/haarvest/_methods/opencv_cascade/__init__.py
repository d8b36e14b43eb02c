"""OpenCV's cascade files, which are loaded but not trained."""
