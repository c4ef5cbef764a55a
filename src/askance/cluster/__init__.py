"""Training and scoring on Dask. Workers run the same code as one process does, on parts of the log."""
