"""The default method: evolved Haar features over image channels, boosted into a soft cascade."""
