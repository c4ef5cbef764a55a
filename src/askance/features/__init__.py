"""Typed columns become a matrix here. Each kind of feature is a `FeatureKind`, and a `FeatureSet` calls them."""
