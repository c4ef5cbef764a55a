"""Which features to build."""
