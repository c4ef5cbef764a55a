"""Training, which `pipeline.py` tells from top to bottom, and the commands that share its first steps."""
