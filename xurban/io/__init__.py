"""Reading, aligning and writing: the one owner of CRS, nodata and Zarr encoding."""
