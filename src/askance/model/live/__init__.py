"""Scoring one event at a time, with the features of batch scoring."""
