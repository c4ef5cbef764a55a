"""Splits, samples, metrics, curves and drift."""
