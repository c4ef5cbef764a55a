"""The families of history statistics. Each is one resumable sweep."""
