"""The event log: identity, joins, labels, entities, and merging with a model's stored history."""
