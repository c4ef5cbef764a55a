"""Simulators, and the only code that knows a particular data set's columns."""
