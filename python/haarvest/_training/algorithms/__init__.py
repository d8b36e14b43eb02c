"""The genetic algorithm and AdaBoost, which know nothing of images."""
