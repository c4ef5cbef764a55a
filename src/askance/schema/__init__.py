"""The type and the role of each column are inferred here, and raw columns are read as those types."""
