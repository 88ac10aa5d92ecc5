"""numba loops on NumPy arrays. They know nothing of xarray or Dask."""
