"""Simulated auction bids, in the schema of Facebook's "Human or Robot" contest. No evidence of accuracy."""

import numpy as np
import polars as pl

FULL_SIZE = 7_656_334  # At this size the numbers of bidders, auctions, devices, IPs and URLs are the contest's.
_TICK = 52_631_579
_GOODS = ["jewelry", "furniture", "home goods", "mobile", "sporting goods"]
_GOODS += ["office equipment", "computers", "books and music", "clothing", "auto parts"]
_COUNTRIES = [first + second for first in "abcdefghij" for second in "abcdefghijklmnopqrst"]
_LETTERS = np.frombuffer(b"0123456789abcdefghijklmnopqrstuvwxyz", np.uint8)


def _tokens(random: np.random.Generator, count: int, length: int) -> pl.Series:
    return pl.Series(random.choice(_LETTERS, (count, length)).view(f"S{length}").ravel()).cast(pl.String)


def simulate_bids(rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Return bids, labelled bidders and bidders to score. Bots bid more, sooner after others, and from shared IPs."""
    random = np.random.default_rng(seed)
    scale = rows / FULL_SIZE
    bidders, idle = round(6614 * scale**0.25), round(99 * scale**0.25)
    auctions = round(15_051 * scale**0.7)
    devices = round(7351 * scale**0.5)
    is_bot = random.random(bidders) < 0.051
    keenness = random.lognormal(np.where(is_bot, 1.3, 0), 1.5)
    bidder = random.choice(bidders, rows, p=keenness / keenness.sum())
    bidder[: min(bidders, rows)] = np.arange(min(bidders, rows))

    def habit(size: int, variety: float, variety_of_bots: float) -> np.ndarray:
        """Each bidder strays from a favourite value of its own, some more than others."""
        spread = random.lognormal(np.log(np.where(is_bot, variety_of_bots, variety)), 0.8)[bidder]
        return (random.integers(0, size, bidders)[bidder] + random.exponential(spread).astype(np.int64)) % size

    auction = habit(auctions, 12, 25)
    opens, lasts = random.integers(0, 2_000_000, auctions), random.integers(20_000, 250_000, auctions)
    tick = opens[auction] + (lasts[auction] * random.random(rows)).astype(np.int64)
    order = np.lexsort((tick, auction))
    is_quick = random.random(rows) < random.beta(np.where(is_bot, 3, 1), 6)[bidder]
    replies = np.flatnonzero(is_quick[order][1:] & (np.diff(auction[order]) == 0))
    tick[order[replies + 1]] = tick[order[replies]] + random.integers(1, 4, len(replies))

    def mostly_new(size: int, share: float) -> np.ndarray:
        return np.where(random.random(rows) < share, random.integers(0, size, rows), habit(size, 2, 4))

    ips, urls = max(round(3_200_000 * scale), 300), max(round(2_900_000 * scale), 300)
    is_shared = is_bot[bidder] & (random.random(rows) < 0.02)
    ip = np.where(is_shared, random.integers(0, bidders // 20, rows), mostly_new(ips, 0.535))
    octets = random.integers(1, 255, (4, ips))
    names = _tokens(random, bidders + idle, 37)
    columns = {
        "bidder_id": names.gather(bidder),
        "auction": _tokens(random, auctions, 5).gather(auction),
        "merchandise": pl.Series(_GOODS).gather(random.integers(0, len(_GOODS), bidders)[bidder]),
        "device": ("phone" + pl.Series(np.arange(devices)).cast(pl.String)).gather(habit(devices, 5, 12)),
        "time": 9_631_916_842_105_263 + tick * _TICK,
        "country": pl.Series(_COUNTRIES).gather(habit(len(_COUNTRIES), 1.5, 2.5)),
        "ip": pl.select(pl.format("{}.{}.{}.{}", *map(pl.Series, octets))).to_series().gather(ip),
        "url": _tokens(random, urls, 15).gather(mostly_new(urls, 0.36)),
    }
    has_country = pl.Series(random.random(rows) > 8859 / FULL_SIZE)
    bids = pl.DataFrame(columns).with_columns(pl.when(has_country).then("country"))
    bids = bids[random.permutation(rows)].with_row_index("bid_id")
    details = {name: _tokens(random, len(names), 37) for name in ("payment_account", "address")}
    outcome = np.append(is_bot, np.zeros(idle)).astype(float)
    listed = pl.DataFrame({"bidder_id": names, **details, "outcome": outcome})[random.permutation(len(names))]
    labelled = round(len(names) * (0.3 if scale > 0.5 else 0.7))  # A small sample needs more to learn from.
    return bids, listed[:labelled], listed[labelled:].drop("outcome")
