"""One file or frame to a Polars frame whose values have lost nothing."""
