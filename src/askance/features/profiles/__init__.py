"""One row per entity, from all of its events. A feature is a summary of a series, such as the median of the gaps."""
