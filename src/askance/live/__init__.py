"""Live scoring: one event log, followed by one or more scorers."""
