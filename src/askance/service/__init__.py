"""The live scorer over HTTP, with a review queue for analysts."""
