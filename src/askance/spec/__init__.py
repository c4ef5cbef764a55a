"""The user's settings, read from and written to TOML, and apart from them the resolved schema."""
