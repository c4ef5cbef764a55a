"""The spellings of labels, and which of them mean fraud."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from askance.basics.columns import Text
from askance.basics.errors import AskanceError
from askance.basics.text import MISSING_NUMBER, canonical, read_text

_YES = {"1", "true", "t", "yes", "y", "sim", "si", "sí", "oui", "ja", "wahr", "vrai", "是"}
_NO = {"0", "-1", "false", "f", "no", "n", "não", "nao", "non", "nein", "falsch", "faux", "否"}
_FRAUD = {"fraud", "fraudulent", "fraude", "chargeback", "bad", "bot", "positive", "spam", "scam", "abuse"}
_GOOD = {"ok", "good", "legit", "legitimate", "genuine", "normal", "human", "clean", "negative", "not fraud", "benign"}
_FLAG_AS_FLOAT = re.compile(r"(-?[01])([.,]0+)?(e[-+]?0+)?")
_UNKNOWN = MISSING_NUMBER | {"pending"}


def label_words(series: pl.Series, sentinels: Collection[str] = ()) -> Text:
    return read_text(series, fold=True, sentinels=sentinels).map(_plain)


def _plain(word: str) -> str | None:
    """NumPy saves 1 as 1.000e+00, and a European spreadsheet as 1,00."""
    return None if word in _UNKNOWN else match[1] if (match := _FLAG_AS_FLOAT.fullmatch(word)) else word


def are_usual(words: Text) -> bool:
    return set(words.values) <= _YES | _NO | _FRAUD | _GOOD


def looks_like_labels(words: Text) -> bool:
    """Say whether some value means "not fraud", and all are usual spellings."""
    return are_usual(words) and not set(words.values).isdisjoint(_NO | _GOOD)


def settle_positive(words: Collection[str], column: str, given: str | None) -> str:
    found = set(words)
    shown = ", ".join(f"'{word}'" for word in sorted(found)[:8]) + (", …" if len(found) > 8 else "")
    if given is not None:
        positive = (canonical(given) or given).casefold()
        if not any(_means(word, positive) for word in found):
            raise AskanceError(f"'{column}' never holds '{given}'. Set --positive to one of {shown}.")
        return positive
    if found <= _NO | _GOOD and not {"0", "-1"} <= found:
        raise AskanceError(f"'{column}' marks no row as fraud (it holds {shown or 'only blanks'}). Add frauds.")
    frauds = found & (_YES | _FRAUD)
    others = found - frauds
    plain = others <= _NO | _GOOD and not {"0", "-1"} <= others and (frauds <= _YES or len(frauds) == 1)
    if frauds and (plain or (len(found) == 2 and frauds <= _FRAUD and len(frauds) == 1)):
        return min(frauds)
    remedy = "Say which value means fraud with --positive, or --target loss for amounts."
    raise AskanceError(f"'{column}' holds {shown}. {remedy}")


def positive_among(words: Text | None, positive: str | None) -> str | None:
    """A later file may spell fraud in another usual way than the training file did."""
    found = set(words.values if words else []) & (_YES | _FRAUD)
    return min(found) if found and (positive or "1") in (_YES | _FRAUD) - found else positive


def read_outcomes(words: Text, positive: str) -> np.ndarray:
    """Return 1 for fraud, 0 for not fraud, and NaN for unknown."""
    return words.spread([_means(word, positive) for word in words.values], np.nan)


def may_be_positive(words: Text, positive: str | None) -> np.ndarray:
    """Mark the rows that may be fraud. Until `positive` is settled, that is all but the blank and plainly good."""
    if positive is not None:
        return read_outcomes(words, (canonical(positive) or positive).casefold()) == 1
    return words.spread([word not in _NO | _GOOD for word in words.values], 0, bool)


def label_meaning(one: pl.Series, positive: str | None) -> float:
    """Read one posted label. An unusual word is NaN rather than "not fraud", since no file vouches for it."""
    words = label_words(one)
    outcome = read_outcomes(words, positive_among(words, positive) or "1")[0]
    return float(outcome) if outcome == 1 or set(words.values) <= _NO | _GOOD | _YES else np.nan


def _means(word: str, positive: str) -> bool:
    return word == positive or (word in _YES and positive in _YES)
