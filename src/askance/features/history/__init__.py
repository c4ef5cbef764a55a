"""Statistics over the earlier events of a key."""
