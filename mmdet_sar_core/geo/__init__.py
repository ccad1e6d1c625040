"""Places on the Earth, and map tables."""
