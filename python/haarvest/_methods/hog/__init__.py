"""The method `hog`: histograms of oriented gradients, and a linear SVM."""
