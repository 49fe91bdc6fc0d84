"""One map-reduce over blocks, on threads or on a Dask cluster."""
