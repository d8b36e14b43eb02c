"""The method `viola-jones`."""
