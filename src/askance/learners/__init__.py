"""A matrix to a raw score, behind one protocol; resampling, search and calibration."""
