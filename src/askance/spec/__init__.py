"""What each column means and what to do: one validated object, read from and written to TOML."""
