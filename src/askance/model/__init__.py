"""The trained artifact and its folder."""
