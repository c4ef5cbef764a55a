"""A matrix to a raw score; sampling; calibration."""
