"""The method `viola-jones`: a staged cascade that OpenCV can run."""
