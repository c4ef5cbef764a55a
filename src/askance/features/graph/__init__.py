"""Features from the graph of who dealt with whom: parties that send and receive, and keys that share values."""
