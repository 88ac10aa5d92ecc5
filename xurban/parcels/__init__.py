"""Landscapes of polygons: reading, cutting and measuring them, and turning them into rasters and files."""
