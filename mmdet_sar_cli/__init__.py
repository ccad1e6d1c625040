"""The command line. Each command imports the library itself, so that help needs no torch."""
