"""What every package shares: typed columns, text, numbers, errors, compiled kernels, progress and safe writes."""
