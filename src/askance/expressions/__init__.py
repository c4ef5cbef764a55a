"""The one safe language of derived columns and rules."""
