"""Checks on the data and the result. They return findings and draw nothing."""
