"""The features that `askance features` always gives, whichever of them the model chose."""

from askance.features.profiles.candidates import standard_profile
from askance.features.standalone import history_features
from askance.spec.feature import Feature, named
from askance.spec.spec import Spec


def standard_features(spec: Spec) -> list[Feature]:
    if spec.entity:
        return standard_profile(spec)
    if not spec.time:
        return []
    windows = spec.windows or (["all"] if spec.time_unit == "ticks" else ["1h", "1d", "7d", "30d"])
    keys, stats = spec.key_columns(), ["count", "seconds_since_last"]
    stats += [] if spec.delay is None else ["fraud_count", "fraud_rate"]
    of_amounts = history_features(
        [*map(spec.amount_key, keys)], windows, ["sum", "mean", "std"], [spec.amount] if spec.amount else []
    )
    return history_features(keys, windows, stats, []) + of_amounts


def every_feature(spec: Spec) -> dict[str, Feature]:
    """The model's own and the standard ones, by name."""
    chosen = set(spec.features.values())
    others = [feature for feature in standard_features(spec) if feature not in chosen]
    return spec.features | named(others, {}, [*spec.features, spec.entity or spec.id or ""])
