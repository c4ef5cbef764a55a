"""What each word of a label means. Training, scoring and live labels share this rule, which skips no word."""

import re
import unicodedata
from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

from askance.basics.columns import Text, factorize
from askance.basics.errors import AskanceError
from askance.basics.text import MISSING_NUMBER, folded, spelled
from askance.spec import Schema

_YES = {"1", "true", "t", "yes", "y", "sim", "si", "sí", "oui", "ja", "wahr", "vrai", "是"}
_NO = {"0", "-1", "false", "f", "no", "n", "não", "nao", "non", "nein", "falsch", "faux", "否"}
_FRAUD = {"fraud", "fraudulent", "fraude", "chargeback", "bad", "bot", "positive", "spam", "scam", "abuse"}
_GOOD = {"ok", "good", "legit", "legitimate", "genuine", "normal", "human", "clean", "negative", "not fraud", "benign"}
_GOOD |= {"not_fraud", "non-fraud", "no fraud"}
_UNKNOWN = MISSING_NUMBER | {"pending", "unk", "unkn", "unlabelled", "unlabeled", "unreviewed", "undecided", "tbd"}
_OF_DISPUTES = re.compile(r"(^|[ _-])(won|lost|reversed|represented|upheld|charged[ _]back)($|[ _-])")
_OF_REVIEWS = re.compile(r"clear|approved|confirmed|dismissed|false[ _]positive")
_OF_DOUBT = re.compile(
    r"^un|^not[ _](yet|check|review|inspect|know)|review|pend|open|wait|needs|progress|maybe|perhaps|suspect|\?"
)
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)([.,]0+)?(e[-+]?0+)?")
_MOST_SHOWN = 8


def label_words(series: pl.Series) -> Text:
    """Return a label's words. Those like "none" are kept, since a user may give them a meaning."""
    series = series if series.dtype.is_numeric() else series.cast(pl.String)
    codes, firsts = factorize(series)
    return Text(codes, spelled(series.gather(firsts)).fill_null("").to_list()).map(plain_word)


def plain_word(word: str) -> str:
    """Fold a word. NumPy saves 1 as 1.000e+00, and a European spreadsheet as 1,00."""
    word = folded(unicodedata.normalize("NFC", word.replace("\0", "").strip()))
    return match[1] if (match := _WHOLE_NUMBER.fullmatch(word)) else word


def meanings(words: Collection[str], schema: Schema) -> dict[str, float]:
    """Return 1 for fraud, 0 for good and NaN for unknown, for each word that the schema or usual spelling explains."""
    positive, negative = (set(map(plain_word, own)) for own in (schema.positives, schema.negative))
    unknown = set(map(plain_word, [*schema.unknown, *schema.missing.get(schema.label_name, [])]))
    is_usual = not positive or bool(positive & (_YES | _FRAUD))
    is_inverted = bool(positive & (_NO | _GOOD))
    nouns = set(words) & _FRAUD - negative - unknown  # Two of them, such as "bot" and "spam", may be two things.

    def meaning(word: str) -> float | None:
        if word in positive or word in negative:
            return float(word in positive)
        if word in unknown or word in _UNKNOWN:
            return np.nan
        if is_inverted:
            return 0 if word in _YES else None
        if is_usual and (word in _YES or nouns == {word}):
            return 1
        is_third = word == "-1" and ("0" in words or "0" in negative)  # Beside 0, it often means "not labelled".
        return 0 if word in _NO | _GOOD and not is_third else None

    return {word: value for word in words if (value := meaning(word)) is not None}


def settle_words(words: Iterable[str], schema: Schema, needs_frauds: bool = False) -> Schema:
    """Return the schema with every one of these words listed as fraud or good, unless it means unknown."""
    found = sorted(set(words))
    known = meanings(found, schema)
    frauds, good = ([word for word, value in known.items() if value == side] for side in (1, 0))
    rest = [word for word in found if word not in known]
    stated = list(map(plain_word, schema.positives))
    absent = [word for word in stated if word not in found]
    if needs_frauds and absent and (not frauds or (rest and len(stated) > 1)):
        raise AskanceError(
            f"'{schema.label_name}' never holds '{absent[0]}'. Set --positive to one of {_shown(found)}."
        )
    if rest and not (_can_only_be_good(rest, stated, frauds) and not good and not schema.negative):
        problem = f"'{schema.label_name}' holds {_shown(found)}, and nothing says what {_shown(rest)} means."
        remedy = "Give each value to --positive (fraud), --negative (good) or --unknown; or --target loss for amounts."
        raise AskanceError(f"{problem} {remedy}")
    if needs_frauds and not frauds:
        raise AskanceError(f"'{schema.label_name}' marks no row as fraud (it holds {_shown(found)}). Add frauds.")
    positive = list(dict.fromkeys([*stated, *frauds]))
    negative = list(dict.fromkeys([*map(plain_word, schema.negative), *good, *rest]))
    return schema.settled(positive=positive if len(positive) > 1 else next(iter(positive), None), negative=negative)


def _can_only_be_good(rest: list[str], stated: list[str], frauds: list[str]) -> bool:
    """Where no word means good yet, the other of two classes does. So do the grades that the user did not list."""
    if any(map(_OF_DOUBT.search, rest)):
        return False
    if len(rest) == 1:
        return bool(stated or _FRAUD.intersection(frauds))
    return len(stated) > 1 or (bool(stated) and all(len(word) == 1 and word.isalpha() for word in rest))


def read_outcomes(words: Text, schema: Schema) -> np.ndarray:
    """Return 1 for fraud, 0 for not fraud, and NaN for unknown. The schema must have settled these words."""
    known = meanings(words.values, schema)
    return words.spread([known[word] for word in words.values], np.nan)


def may_be_positive(words: Text, schema: Schema) -> np.ndarray:
    """Mark the rows that may be fraud, before the words are settled."""
    known = meanings(words.values, schema)
    return words.spread([known.get(word, not schema.positives) == 1 for word in words.values], 0, bool)


def label_meaning(word: str, schema: Schema) -> float:
    """Read one posted label. An unexplained word is NaN, since no file shows it to be the other of two classes."""
    return meanings([word := plain_word(word)], schema).get(word, np.nan)


def has_usual_word(words: Text) -> bool:
    return not (_YES | _NO | _FRAUD | _GOOD).isdisjoint(words.values)


def looks_like_labels(words: Text) -> bool:
    """Say whether some value means "not fraud", and most are spellings of a verdict."""
    found = set(words.values) - _UNKNOWN if len(words.values) < 20 else set()
    verdicts = found & (_YES | _NO | _FRAUD | _GOOD) | set(filter(_OF_DISPUTES.search, found))
    return len(verdicts) > len(found) / 2 and any(word in _NO | _GOOD or "won" in word for word in verdicts)


def lists_what(words: Collection[str]) -> str | None:
    """Say whether the words of a label file are those of disputes or of reviews, if they tell."""
    if any(map(_OF_DISPUTES.search, words)):
        return "disputes"
    return "reviews" if any(word in _NO | _GOOD or _OF_REVIEWS.search(word) for word in words) else None


def _shown(words: list[str]) -> str:
    listed = ", ".join(f"'{word}'" for word in words[:_MOST_SHOWN])
    return listed + (", …" if len(words) > _MOST_SHOWN else "") or "only blanks"
