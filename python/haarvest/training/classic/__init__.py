"""The method `evolve-classic`."""
