"""Learners that read no label."""
