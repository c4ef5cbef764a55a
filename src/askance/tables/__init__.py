"""Files and frames to typed columns; joins; labels; guessing roles."""
