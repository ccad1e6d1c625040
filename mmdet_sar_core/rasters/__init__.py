"""Reading and writing rasters: sources, units, nodata and scaling."""
