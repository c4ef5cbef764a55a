"""Puts the rooms together: fit, score, explain, save and load."""
