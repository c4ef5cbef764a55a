"""Readers that turn one file or frame into a Polars frame without losing any part of a value."""
