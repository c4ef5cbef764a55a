"""What every room shares: typed columns, errors, durations, compiled kernels, progress and safe writes."""
