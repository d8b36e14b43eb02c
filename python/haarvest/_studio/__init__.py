"""`haarvest studio`: a local page for labelling, training and testing."""
