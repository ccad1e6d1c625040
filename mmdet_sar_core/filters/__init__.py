"""Methods that learn nothing: speckle filters and RX."""
