"""Where not to look: masks and land."""
