"""Fitted encodings: codes, frequency and target encoding, and the usual amount of a value."""
