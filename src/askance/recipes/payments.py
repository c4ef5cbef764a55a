"""Simulated card payments: ordinary shoppers, stolen cards, compromised merchants, card testing, late chargebacks.

Simulated data shows how the tool works. It is no evidence of accuracy.
"""

from dataclasses import dataclass, fields

import numpy as np
import polars as pl

_DAY = 86_400
DAYS = 120
START = 1_735_689_600  # 2025-01-01
_CATEGORIES = {"grocery": 1.0, "fuel": 1.1, "dining": 0.7, "fashion": 1.5, "travel": 4, "electronics": 3, "games": 0.4}
_COUNTRIES = ["US", "GB", "DE", "FR", "BR", "IN", "NA", "JP"]


@dataclass
class _Payments:
    second: np.ndarray
    card: np.ndarray
    merchant: np.ndarray
    amount: np.ndarray
    device: np.ndarray
    is_abroad: np.ndarray
    is_fraud: np.ndarray


class _World:
    def __init__(self, rows: int, seed: int) -> None:
        self.random = random = np.random.default_rng(seed)
        self.cards, self.merchants = max(rows // 50, 5), max(rows // 80, 5)
        self.activity = random.gamma(3, 1, self.cards)
        self.usual_amount = random.lognormal(3.3, 0.6, self.cards)
        self.home = random.integers(0, len(_COUNTRIES), self.cards)
        self.neighbourhood = random.integers(0, self.merchants, self.cards)
        self.category = random.integers(0, len(_CATEGORIES), self.merchants)
        self.price_level = np.array(list(_CATEGORIES.values()))[self.category]

    def shopping(self, count: int) -> _Payments:
        random = self.random
        card = random.choice(self.cards, count, p=self.activity / self.activity.sum())
        nearby = (self.neighbourhood[card] + random.geometric(0.12, count)) % self.merchants
        merchant = np.where(random.random(count) < 0.8, nearby, random.integers(0, self.merchants, count))
        hour = np.where(random.random(count) < 0.9, random.normal(14, 4, count), random.uniform(0, 24, count)) % 24
        second = random.integers(0, DAYS, count) * _DAY + hour * 3600
        follows = np.flatnonzero(random.random(count - 1) < 0.08) + 1  # A second stop on the same outing.
        card[follows], second[follows] = card[follows - 1], second[follows - 1] + random.exponential(900, len(follows))
        amount = self.usual_amount[card] * self.price_level[merchant] * random.lognormal(0, 0.6, count)
        device = card * 8 + np.minimum(random.geometric(0.7, count), 7)
        return _Payments(second, card, merchant, amount, device, random.random(count) < 0.05, np.zeros(count, bool))

    def bursts(self, count: int, length: int, pause: float) -> _Payments:
        """Return runs of fraud, each on one card, at merchants that are new to it, and often from a new device."""
        random = self.random
        runs = count // length + 1
        run = random.integers(0, runs, count)
        card = random.integers(0, self.cards, runs)[run]
        second = random.uniform(0, DAYS * _DAY, runs)[run] + random.exponential(pause * length / 2, count)
        merchant = random.integers(0, self.merchants, count)
        amount = self.usual_amount[card] * self.price_level[merchant] * random.lognormal(0.9, 0.7, count)
        is_new_device = (random.random(runs) < 0.7)[run]
        device = np.where(is_new_device, self.cards * 8 + random.integers(0, 2**20, runs)[run], card * 8 + 1)
        return _Payments(second, card, merchant, amount, device, (random.random(runs) < 0.4)[run], np.ones(count, bool))

    def card_testing(self, count: int) -> _Payments:
        tests = self.bursts(count, 6, 40)
        tests.merchant = tests.card * 7 % self.merchants
        tests.amount = self.random.choice([0.5, 1, 1, 2, 4.99], count)
        return tests

    def compromise_merchants(self, payments: _Payments) -> None:
        """For a month, most payments at a few merchants end in a chargeback, though they look like any other."""
        begins = self.random.uniform(-15, DAYS, self.merchants) * _DAY
        begins[self.random.random(self.merchants) > 0.03] = np.inf
        age = payments.second - begins[payments.merchant]
        payments.is_fraud |= (age > 0) & (age < 30 * _DAY) & (self.random.random(len(age)) < 0.7)


def tokens(prefix: str, numbers: np.ndarray) -> pl.Series:
    return prefix + pl.Series(numbers).cast(pl.String).str.zfill(6)


def instants(seconds: np.ndarray) -> pl.Series:
    return pl.Series((START + seconds.astype(np.int64)) * 1000).cast(pl.Datetime("ms"))


def simulate_payments(rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return payments in time order, and a chargeback for each fraud, some days later."""
    world = _World(rows, seed)
    stolen, tested = int(rows * 0.009), int(rows * 0.004)
    ordinary = world.shopping(rows - stolen - tested)
    world.compromise_merchants(ordinary)
    parts = [ordinary, world.bursts(stolen, 5, 3600), world.card_testing(tested)]
    columns = {each.name: np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(_Payments)}
    columns["second"] %= DAYS * _DAY
    order = np.argsort(columns["second"], kind="stable")
    paid = _Payments(**{name: column[order] for name, column in columns.items()})

    away = world.random.integers(1, len(_COUNTRIES), rows) * paid.is_abroad
    payments = {
        "payment_id": tokens("p", np.arange(rows)),
        "paid_at": instants(paid.second),
        "card": tokens("c", paid.card),
        "merchant": tokens("m", paid.merchant),
        "amount": np.maximum(paid.amount, 0.5).round(2),
        "category": pl.Series(list(_CATEGORIES)).gather(world.category[paid.merchant]),
        "country": pl.Series(_COUNTRIES).gather((world.home[paid.card] + away) % len(_COUNTRIES)),
        "device": tokens("d", paid.device * 2_654_435_761 % 2**32),  # Scrambled, so that no range is the thieves'.
    }
    frauds = np.flatnonzero(paid.is_fraud)
    reported = instants(paid.second[frauds] + world.random.gamma(4, 1.25 * _DAY, len(frauds)))
    chargebacks = pl.DataFrame({"payment_id": payments["payment_id"].gather(frauds), "reported_at": reported})
    return pl.DataFrame(payments), chargebacks.sort("reported_at", maintain_order=True)
