"""The definition of one feature."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Feature:
    """A feature is a statistic `of` a column or expression, taken `by` a key over a `window`. Each may be absent.

    In an entity's profile it summarises a `series`, and a share is that of the value `at`. With several
    tables of events, it may count only those of one `table`.
    """

    stat: str
    by: tuple[str, ...] = ()
    of: str | None = None
    window: str | None = None
    series: str | None = None
    at: str | None = None
    table: str | None = None

    __pydantic_config__: ClassVar = {"extra": "forbid"}

    @property
    def is_code(self) -> bool:
        return self.stat in ("category", "vocabulary")

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.by if self.of is None else (*self.by, self.of)


def named(features: Iterable[Feature], aliases: Mapping[str, str], taken: Iterable[str] = ()) -> dict[str, Feature]:
    """Give each feature a readable name of its own. `aliases` are short names for expressions.

    >>> list(named([Feature("sum", ("card",), "amount", "1d"), Feature("value", of="amount")], {}))
    ['card_amount_sum_1d', 'amount']
    """
    result: dict[str, Feature] = {}
    taken = set(taken)
    for feature in dict.fromkeys(features):
        words = [aliases.get(name, name) for name in feature.inputs]
        if feature.series:
            words = (
                [feature.table, *words]
                if feature.table and not any(word.startswith(f"{feature.table}.") for word in words)
                else words
            )
            series = None if feature.series in ("value", "values") else feature.series
            words += filter(None, [series, feature.window, feature.stat, feature.at])
        elif feature.stat != "value" and not feature.is_code:
            words += [feature.stat, feature.window] if feature.window else [feature.stat]
        name = stem = "_".join(words)
        copies = 1
        while name in result or name in taken:
            copies += 1
            name = f"{stem}_{copies}"
        result[name] = feature
    return result
