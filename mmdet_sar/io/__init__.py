"""Rasters, units and labels. Nothing here uses torch or mmdet."""
