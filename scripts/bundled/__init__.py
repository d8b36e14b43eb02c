"""What the scripts that train the bundled face and person models share."""
