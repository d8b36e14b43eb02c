//! Histograms of oriented gradients, and a linear template.
