"""Files and frames become raw columns here, and results become files."""
