"""Results as text for a terminal and as offline HTML. It draws plain data, and computes nothing."""
