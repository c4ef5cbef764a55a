"""Batch scoring, which `pipeline.py` tells from top to bottom, and the evaluation and monitoring built on it."""
