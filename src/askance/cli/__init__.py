"""The command line, which turns arguments into API calls and prints their results."""
