"""Compiled loops over plain arrays. Nothing here knows of Dask, Zarr or files."""
