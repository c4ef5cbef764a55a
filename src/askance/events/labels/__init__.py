"""Labels, their spellings, and the times at which they become known."""
