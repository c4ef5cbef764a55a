"""Allow and block lists, prepared once, so that a lookup costs the same however long a list is."""

import ipaddress
from collections.abc import Iterable
from contextlib import suppress

import polars as pl

from askance.basics.text import canonical_address, canonical_series, folded

_MAY_BE_ADDRESS = r"^\[?[0-9a-fA-F.]*:|^[0-9.]+/"


class ValueList:
    """A value is listed if an entry equals it, or if it is an IP address in a listed network such as 192.0.2.0/24."""

    def __init__(self, entries: Iterable[str], keeps_case: bool) -> None:
        values = canonical_series(pl.Series(entries, dtype=pl.String)).drop_nulls()
        self._fold = str if keeps_case else folded
        self._values = set(map(self._fold, values.to_list()))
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
        if self._fold(value) in self._values:
            return True
        if not self._prefixes:
            return False
        try:
            address = ipaddress.ip_address(canonical_address(value))
        except ValueError:
            return False
        number, version = int(address), address.version
        return any(kind == version and number >> bits in own for (kind, bits), own in self._prefixes.items())
