"""The currency of each amount. One that training never saw has no known size, so its amounts count as missing."""

import numpy as np

from askance.basics.errors import Finding
from askance.basics.names import hints_at, words_of
from askance.basics.numbers import currency_of, is_currency, significant
from askance.basics.text import read_text, sample_of
from askance.expressions.table import Table
from askance.sources.table import RawTable
from askance.spec import Schema


def guess_currency(raw: RawTable, names: list[str], amount: str) -> str | None:
    """Find a column that is named like a currency, or holds nothing else. A name like `amount_usd` settles it alone."""
    if any(len(word) == 3 and is_currency(word) for word in words_of(amount)):
        return None
    for name in sorted(names, key=lambda name: (not hints_at(name, "currency"), -len(_shared_words(name, amount)))):
        found = read_text(sample_of(raw.columns[name], 500), fold=True).values
        if found and len(found) <= 200 and (hints_at(name, "currency") or all(map(is_currency, found))):
            return name
    return None


def _shared_words(first: str, second: str) -> set[str]:
    return set(words_of(first)) & set(words_of(second))


def settle_currencies(table: Table, schema: Schema, findings: list[Finding]) -> Schema:
    if not (schema.currency and schema.amount):
        return schema.settled(currencies=[])
    found = sorted(table.text((schema.currency,)).values)
    if len(found) > 1:
        problem = f"'{schema.currency}' holds several currencies ({', '.join(found[:20]).upper()})"
        effect = f"so '{schema.amount}' is summed apart for each. If it is in one, give --currency ''."
        findings.append(Finding("mixed-currencies", f"{problem}, {effect}"))
    return schema.settled(currencies=found)


def guards_amounts(schema: Schema) -> bool:
    """Say whether new amounts are checked against training's currencies. A derived amount is the user's own sum."""
    return bool(schema.currencies) and {schema.currency, schema.amount} <= schema.types.keys()


def is_unknown_currency(word: str | None, schema: Schema) -> bool:
    return word is not None and word not in schema.currencies and not _is_only_currency(word, schema)


def _is_only_currency(word: str, schema: Schema) -> bool:
    """Among several currencies, another spelling would be summed apart, and so is not accepted."""
    return [currency_of(word)] == [currency_of(known) for known in schema.currencies]


def unknown_currency(word: str, schema: Schema, where: str = "") -> Finding:
    problem = f"'{schema.currency}' is '{word.upper()}'{where}, which training never saw"
    effect = f"so '{schema.amount}' counts as missing there. Convert the amounts, or train with that currency."
    return Finding("unknown-currency", f"{problem}, {effect}")


def blank_unknown_amounts(table: Table, schema: Schema, raw: RawTable | None = None) -> None:
    if not guards_amounts(schema) or not {schema.currency, schema.amount} <= table.columns.keys():
        return
    words = table.text((str(schema.currency),))
    is_unknown = words.spread([is_unknown_currency(word, schema) for word in words.values], 0, bool)
    if len(rows := np.flatnonzero(is_unknown)):
        table.columns[str(schema.amount)] = np.where(is_unknown, np.nan, np.asarray(table[str(schema.amount)]))
    if raw and len(rows):
        where = f" or the like in {len(rows):,} of {table.rows:,} rows (first: {raw.where(rows[0])})"
        raw.findings.append(unknown_currency(words.values[words.codes[rows[0]]], schema, where))


def amounts_in(table: Table, schema: Schema, currencies: list[str]) -> np.ndarray:
    """Return the amounts that are in the first of these currencies. Where there is only one, that is all of them."""
    amounts = table.numbers(str(schema.amount))
    if not schema.mixes_currencies:
        return amounts
    if not currencies or not table.has(str(schema.currency)):
        return amounts[:0]
    words = table.text((str(schema.currency),))
    return amounts[words.spread([word == currencies[0] for word in words.values], 0, bool)]


def money_text(amount: float, schema: Schema, currency: str | None = None) -> str:
    """Write an amount to the cent, with its own currency or else the only one that training saw."""
    only = schema.currencies[0] if len(schema.currencies) == 1 else None
    sign = (currency or only or schema.signs.get(str(schema.amount)) or "").upper()
    text = f"{amount:,.2f}" if not 0 < abs(amount) < 0.005 else significant(amount)
    return f"{text} {sign}".rstrip()
