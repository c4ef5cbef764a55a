"""Allow and block lists, prepared once, so that a lookup costs the same however long a list is."""

import ipaddress
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from askance.basics.background import giving_way
from askance.basics.columns import Words
from askance.basics.text import canonical_address, canonical_series, folded

_AT_ONCE, _SETS = 10_000, 64
_MAY_BE_ADDRESS = r"^\[?[0-9a-fA-F.]*:|^[0-9.]+/"


class ValueList:
    """A value is listed if an entry equals it, or if it is an IP address in a listed network such as 192.0.2.0/24."""

    def __init__(self, entries: Sequence[str], keeps_case: bool) -> None:
        starts = giving_way(range(0, len(entries) or 1, _AT_ONCE), 1)
        parts = [canonical_series(pl.Series(entries[at : at + _AT_ONCE], dtype=pl.String)) for at in starts]
        values = pl.concat(parts).drop_nulls()
        self._fold = str if keeps_case else folded
        self._values: defaultdict[int, set[str]] = defaultdict(set)  # One huge set would stall a service as it grows.
        for value in map(self._fold, giving_way(Words(values))):
            self._values[hash(value) % _SETS].add(value)
        self._prefixes: dict[tuple[int, int], set[int]] = {}  # By IP version, and the bits that are left open.
        for entry in values.filter(values.str.contains(_MAY_BE_ADDRESS)):
            address, mark, length = entry.partition("/")
            plain = canonical_address(address)
            with suppress(ValueError):
                was_mapped = mark and ":" in address and ":" not in plain
                network = ipaddress.ip_network(plain + mark + (str(int(length) - 96) if was_mapped else length), False)
                open_bits = network.max_prefixlen - network.prefixlen
                own = self._prefixes.setdefault((network.version, open_bits), set())
                own.add(int(network.network_address) >> open_bits)

    def __contains__(self, value: str) -> bool:
        if (key := self._fold(value)) in self._values.get(hash(key) % _SETS, ()):
            return True
        if not self._prefixes:
            return False
        try:
            address = ipaddress.ip_address(canonical_address(value))
        except ValueError:
            return False
        number, version = int(address), address.version
        return any(kind == version and number >> bits in own for (kind, bits), own in self._prefixes.items())
