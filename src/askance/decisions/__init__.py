"""A score to a decision."""
