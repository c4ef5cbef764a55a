"""Two columns that name one population, such as the sender and the receiver of a transfer."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError
from askance.basics.names import hints_at, require_column
from askance.basics.text import canonical_series, sample_of
from askance.schema.column_types import is_whole
from askance.schema.tokens import text_type
from askance.sources.table import RawTable
from askance.spec import Schema

_ROWS = 100_000
_FEWEST_SHARED = 20
_MOST_COLUMNS = 12


class _Column(NamedTuple):
    name: str
    values: pl.Series
    distinct: pl.Series


def settle_parties(raw: RawTable, schema: Schema) -> Schema:
    """Decide the sender and the receiver, and give both one type, so that an account has one spelling in both."""
    parties = _guess(raw, schema) if schema.parties is None else _stated(raw, schema)
    if not parties:
        return schema.settled(parties=[])
    found = {kind for name in parties for kind in (schema.types[name], text_type(raw.columns[name], is_key=True))}
    kind = next((kind for kind in ("address", "key") if kind in found), "category")
    return schema.settled(parties=parties, types=schema.types | dict.fromkeys(parties, kind))


def _stated(raw: RawTable, schema: Schema) -> list[str]:
    inputs = [name for name in schema.types if name in raw.columns and name not in (schema.time, schema.amount)]
    parties = [require_column(name, inputs, raw.name, "a party") for name in schema.parties or [] if name]
    if parties and (len(parties) != 2 or parties[0] == parties[1]):
        raise AskanceError("The parties are two columns. Write --parties SENDER,RECEIVER, or --parties '' for none.")
    if parties and schema.entity not in (None, "", *parties):
        raise AskanceError(f"The entity '{schema.entity}' is neither of the parties. Name one of them with --entity.")
    return parties


def _guess(raw: RawTable, schema: Schema) -> list[str]:
    owners = [key[0] for key in schema.owner_keys() if len(key) == 1 and key[0] in raw.columns]
    others = [name for name in sorted(schema.types) if name not in owners and _may_name_accounts(raw, name, schema)]
    names = [*owners, *sorted(others, key=lambda name: not _has_side(name))][:_MOST_COLUMNS]
    if len(names) < 2 or not (owners or all(map(_has_side, names[:2]))):
        return []
    columns = [_sampled(raw, name) for name in names]
    pairs = [
        (first, second)
        for first, second in combinations(columns, 2)
        if first.name in owners or (not owners and _has_side(first.name) and _has_side(second.name))
    ]
    shares = [(_shared(*pair), *pair) for pair in pairs]
    # Where the owner is always one of two further columns, each transfer is already listed under both its parties.
    if sum(_equal_share(*pair) for shared, *pair in shares if shared) > 0.9 and len(owners) == 1:
        return []
    proven = [each for each in shares if each[0] and _equal_share(*each[1:]) < 1 / 3 and _is_no_accident(*each)]
    if not proven:
        return []
    _, *pair = max(proven, key=lambda each: each[0])
    return sorted((column.name for column in pair), key=lambda name: hints_at(name, "to") - hints_at(name, "from"))


def _may_name_accounts(raw: RawTable, name: str, schema: Schema) -> bool:
    if name not in raw.columns or name in (schema.time, schema.amount, *schema.drop):
        return False
    if schema.types[name] == "number":
        is_named = _has_side(name) or hints_at(name, "key")
        return is_named and not hints_at(name, "count") and is_whole(raw.columns[name])
    return schema.types[name] != "time" and sample_of(raw.columns[name]).n_unique() >= _FEWEST_SHARED


def _has_side(name: str) -> bool:
    return hints_at(name, "from") or hints_at(name, "to")


def _sampled(raw: RawTable, name: str) -> _Column:
    values = canonical_series(raw.columns[name].gather_every(raw.rows // _ROWS + 1)).alias("")
    return _Column(name, values, values.drop_nulls().unique())


def _shared(first: _Column, second: _Column) -> int:
    """Count the values that both columns hold. Too few count as none."""
    shared = int(first.distinct.is_in(second.distinct.implode()).sum())
    return shared * (shared >= max(_FEWEST_SHARED, min(len(first.distinct), len(second.distinct)) / 100))


def _equal_share(first: _Column, second: _Column) -> float:
    """Two columns that mostly agree, such as a billing and a shipping address, describe one party."""
    same = first.values == second.values
    return float(same.sum()) / max(same.count(), 1)


def _is_no_accident(shared: int, first: _Column, second: _Column) -> bool:
    """Customers and shops may both be numbered from 1, so shared numbers need more proof than shared words."""
    numbers = [each.distinct.cast(pl.Float64, strict=False).drop_nulls().to_numpy() for each in (first, second)]
    if sum(map(len, numbers)) < (len(first.distinct) + len(second.distinct)) / 2 or not all(map(len, numbers)):
        return True
    both = np.intersect1d(numbers[0], numbers[1])
    if len(both) > _FEWEST_SHARED / 2 and np.median(np.diff(both)) > 1000:  # Long numbers do not meet by chance.
        return True
    pairs = pl.DataFrame({"first": first.values, "second": second.values}).filter(pl.nth(0) != pl.nth(1)).unique()
    pairs = pairs.sort(pl.all())

    def reversed_in(pairs: pl.DataFrame) -> int:
        return pairs.join(pairs, left_on=["first", "second"], right_on=["second", "first"], how="semi").height

    if reversed_in(pairs) > _FEWEST_SHARED + 3 * reversed_in(pairs.with_columns(pl.col("second").shuffle(0))):
        return True
    sides = sorted(hints_at(each.name, "to") - hints_at(each.name, "from") for each in (first, second))
    return sides == [-1, 1] and shared > max(map(len, numbers)) / 2
