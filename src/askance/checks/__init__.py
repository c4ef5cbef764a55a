"""Checks of the data, the model and new rows. They yield findings, and `registry.py` lists them all."""
