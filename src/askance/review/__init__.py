"""What analysts do with a live log: find events and keys, hold cases, and give verdicts."""
