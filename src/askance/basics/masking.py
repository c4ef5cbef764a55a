"""Card numbers and email addresses are masked here, and each way out of the program calls this module once.

Those ways are errors and findings, results, terminal tables, pages and reasons. Other code puts users' values into
its messages as they are, in single quotes.
"""

import re
from typing import TypeVar, cast

Data = TypeVar("Data")

_EMAIL = re.compile(r"(?<![^\s@])(['\"(]*[^\s@])[^\s@]*@(?=\S)")
CARD_SPACING = "[ \t._/\u00a0\u2002-\u200b\u2010-\u2015\u202f\u2212\u3000\u00b7-]{1,3}"
_DIGITS = re.compile(rf"\d(?:(?:{CARD_SPACING})?\d){{12,}}")
_ISSUER = re.compile(r"2[2-7]|[3-6]|8[126]|9792|9860")
_USUAL_GROUPS = [15], [16], [4, 4, 4, 4], [4, 6, 5]
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# Outside quotes, a count of ticks and a home folder stay whole.
_PARTS = re.compile(r"((?<!\w)'.*?'(?!\w))|(\btick \d+|(?<!\S)/[^\s']*@[^\s'/]*/)")
_SECRET = re.compile("(?i)pass|secret|token|sig|credential")
_LONGEST_QUOTE = 200
_MESSAGE_START, _MESSAGE_END = 1200, 400  # A longer message keeps its cause and its remedy.


def is_sensitive(text: str) -> bool:
    return _mask(text) != text


def excerpt(value: object, limit: int = 60) -> str:
    """Return a user's value as one short, masked line. Cutting comes last, because half a card number is not masked.

    >>> excerpt("4111 1111 1111 1234 ann@example.com")
    '***1234 a***@example.com'
    """
    text = _mask(_CONTROL.sub(" ", str(value)[:1000]))
    return text if len(text) <= limit else text[: limit - 1] + "…"


def masked(message: str) -> str:
    """Return a whole message as one masked line of bounded length.

    >>> masked("log_202401011200.csv has the card '4111111111111234'.")
    "log_202401011200.csv has the card '***1234'."
    """
    if len(message) > _MESSAGE_START + _MESSAGE_END:
        message = f"{message[:_MESSAGE_START].rstrip('0123456789')}…{message[-_MESSAGE_END:].lstrip('0123456789')}"
    parts = _PARTS.split(_CONTROL.sub(" ", message))
    parts[0::3] = map(_mask, parts[0::3])
    parts[1::3] = (quote and f"'{excerpt(quote[1:-1], _LONGEST_QUOTE)}'" for quote in parts[1::3])
    return "".join(filter(None, parts))


def masked_data(data: Data) -> Data:
    """Return a copy of nested lists and dictionaries in which every text value is masked."""
    if isinstance(data, dict):
        return cast(Data, {name: masked_data(part) for name, part in data.items()})
    if isinstance(data, list | tuple):
        return cast(Data, [masked_data(part) for part in data])
    return cast(Data, masked(data)) if isinstance(data, str) else data


def _mask(text: str) -> str:
    return _DIGITS.sub(_without_cards, _EMAIL.sub(r"\1***@", text))


def _without_cards(run: re.Match) -> str:
    """Mask each card number among some groups of digits."""
    parts = re.split(r"(\D+)", run[0])  # Groups, and the marks between them.
    groups, start = parts[::2], 0
    while start < len(groups):
        stops = [stop for stop in range(start + 1, min(start + 19, len(groups)) + 1) if _is_card(groups[start:stop])]
        if stops:
            last_four = "".join(groups[start : stops[-1]])[-4:]
            parts[2 * start : 2 * stops[-1] - 1] = [f"***{last_four}", *[""] * (2 * (stops[-1] - start) - 2)]
        start = max(stops, default=start + 1)
    return "".join(parts)


def _is_card(groups: list[str]) -> bool:
    """A card has an issuer's prefix and either Luhn's check digit or, since it may be mistyped, a card's usual shape.

    Epoch times, dates and most order numbers have no such prefix.
    """
    sizes = list(map(len, groups))
    if sum(sizes) < 13 or (sum(sizes) > 19 and len(groups) > 1):
        return False
    digits = [int(digit) for digit in "".join(groups)[:20]]
    if not _ISSUER.match("".join(map(str, digits))):
        return False
    starts = [digits] if len(digits) < 20 else [digits[:15], digits[:16]]  # An expiry date may follow at once.
    sums = (sum(each[-1::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in each[-2::-2]) for each in starts)
    return sizes in _USUAL_GROUPS or any(total % 10 == 0 for total in sums)


def without_credentials(place: str) -> str:
    """Return a path as it is, and an address without its password and secret parameters. What follows # stays.

    >>> without_credentials("postgresql://risk:s3cret@db/shop?sslmode=require&password=s3cret#payments")
    'postgresql://risk@db/shop?sslmode=require#payments'
    """
    if "://" not in place:
        return place
    address, mark, part = place.partition("#")
    address, _, query = re.sub(r"://([^/:@]*):[^/]*@", r"://\1@", address).partition("?")
    kept = "&".join(each for each in query.split("&") if not _SECRET.search(each.partition("=")[0]))
    return address + f"?{kept}" * bool(kept) + mark + part
