"""What a fit, a saved file and a run on Dask all produce, and its table, files and display."""
