"""Typed columns to a float32 matrix."""
