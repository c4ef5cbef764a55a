"""Parts of structured text. Each rule gives None for a value of another shape."""

import ipaddress
import re

_EMAIL = re.compile(r"[^\s@]+@([^\s@]+\.[^\s@]+)")
_IPV4 = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_CARD = re.compile(r"(\d{6})[\dxX*#•]{6,13}")
_VERSION = re.compile(r"\D*?(\d+)(?:[._]\d+)+.*")
_NOT_LETTERS = re.compile(r"[\W\d_]+")
_WORD = re.compile(r"[^\W\d_]+")


def email_domain(text: str) -> str | None:
    """Return an address's domain in lower case.

    >>> email_domain("Ann@Example.com")
    'example.com'
    """
    return match[1].casefold() if (match := _EMAIL.fullmatch(text)) else None


def ip_prefix(text: str, groups: float = 3) -> str | None:
    """Return the first groups of an IPv4 or IPv6 address.

    >>> ip_prefix("192.0.2.7"), ip_prefix("2001:db8::1", 2)
    ('192.0.2', '2001:0db8')
    """
    if _IPV4.fullmatch(text):
        return ".".join(text.split(".")[: int(groups)])
    try:
        return ":".join(ipaddress.IPv6Address(text).exploded.split(":")[: int(groups)])
    except ValueError:
        return None


def card_bin(text: str) -> str | None:
    """Return a card's first six digits, which name its issuer.

    >>> card_bin("4111 11** **** 1111")
    '411111'
    """
    return match[1] if (match := _CARD.fullmatch(text.replace(" ", "").replace("-", ""))) else None


def version(text: str) -> str | None:
    """Return the major version.

    >>> version("Android 8.1.0")
    '8'
    """
    return match[1] if (match := _VERSION.fullmatch(text)) else None


def first_word(text: str) -> str | None:
    """Return the leading letters in lower case.

    >>> first_word("Chrome/62.0")
    'chrome'
    """
    return match[0].casefold() if (match := _WORD.match(text)) else None


def normalised(text: str) -> str | None:
    """Return only the letters, in lower case, so that texts from one template are equal.

    >>> normalised("Invoice #17, PAID!"), normalised("ann.lee+3@example.com") == normalised("annlee@example.com")
    ('invoicepaid', True)
    """
    return _NOT_LETTERS.sub("", text).casefold() or None
