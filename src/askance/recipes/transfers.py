"""Simulated bank transfers: wages, shops and friends, and among them mule accounts and money that goes round in cycles.

Simulated data shows how the tool works. It is no evidence of accuracy.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from askance.recipes.payments import DAYS, instants, tokens

_HOUR, _DAY = 3600, 86_400


class _Transfers(NamedTuple):
    second: np.ndarray
    sender: np.ndarray
    receiver: np.ndarray
    amount: np.ndarray


class _Bank:
    def __init__(self, rows: int, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self.accounts = max(rows // 25, 50)
        self.firms = self.accounts // 50 + 1  # They have the first numbers, and the very first are hubs.

    def people(self, count: int | tuple[int, int]) -> np.ndarray:
        return self.random.integers(self.firms, self.accounts, count)

    def moments(self, count: int) -> np.ndarray:
        return self.random.uniform(0, DAYS * _DAY, count)

    def with_firms(self, count: int) -> _Transfers:
        """Most are purchases, and the rest are wages."""
        person, firm = self.people(count), (self.firms * self.random.random(count) ** 3).astype(int)
        is_wage = self.random.random(count) < 0.2
        amount = self.random.lognormal(np.where(is_wage, 7, 3.8), np.where(is_wage, 0.4, 1.1))
        return _Transfers(self.moments(count), np.where(is_wage, firm, person), np.where(is_wage, person, firm), amount)

    def among_friends(self, count: int) -> _Transfers:
        sender = self.people(count)
        step = self.random.geometric(0.3, count) * self.random.choice([-1, 1], count)
        friend = self.firms + (sender - self.firms + step) % (self.accounts - self.firms)
        receiver = np.where(self.random.random(count) < 0.8, friend, self.people(count))
        return _Transfers(self.moments(count), sender, receiver, self.random.lognormal(4.6, 1.2, count))

    def collections(self, count: int, size: float, pause: float, gatherers: np.ndarray) -> list[_Transfers]:
        """Several people pay one account, which soon sends nearly all of it on to another gatherer."""
        groups = count // 6 + 1
        gatherer, begins = self.random.choice(gatherers, groups), self.moments(groups)
        group = self.random.integers(0, groups, count - groups)
        second = begins[group] + self.random.exponential(pause, len(group))
        paid = _Transfers(
            second, self.people(len(group)), gatherer[group], self.random.lognormal(size, 0.8, len(group))
        )
        np.maximum.at(begins, group, second)
        total = np.bincount(group, paid.amount, groups) * self.random.uniform(0.9, 1, groups)
        sent_at = begins + self.random.exponential(pause / 2, groups)
        return [paid, _Transfers(sent_at, gatherer, self.random.choice(gatherers, groups), total)]

    def cycles(self, count: int, length: int) -> _Transfers:
        """A sum goes round a few accounts, and each keeps a little of it."""
        shape = count // length, length
        ring = self.people(shape)
        second = self.moments(shape[0])[:, None] + self.random.exponential(2 * _HOUR, shape).cumsum(1)
        amount = self.random.lognormal(6, 0.7, (shape[0], 1)) * self.random.uniform(0.95, 1, shape).cumprod(1)
        return _Transfers(second.ravel(), ring.ravel(), np.roll(ring, -1, 1).ravel(), amount.ravel())


def simulate_transfers(rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return transfers in time order, and a report for each fraudulent one, some days later."""
    bank = _Bank(rows, seed)
    mules = bank.people(bank.accounts // 60 + 2)
    frauds = [*bank.collections(rows // 70, 5.5, _HOUR, mules), *(bank.cycles(rows // 250, size) for size in (3, 4))]
    honest = [*bank.collections(rows // 50, 4.5, 12 * _HOUR, bank.people(rows // 100)), bank.among_friends(rows // 3)]
    honest.append(bank.with_firms(rows - sum(len(part.second) for part in (*frauds, *honest))))
    second, sender, receiver, amount = map(np.concatenate, zip(*frauds, *honest, strict=True))
    order = np.argsort(second := second % (DAYS * _DAY), kind="stable")
    numbers = bank.random.permutation(bank.accounts)  # So that no range of them is the firms'.
    transfers = {
        "transfer_id": tokens("t", np.arange(rows)),
        "sent_at": instants(second[order]),
        "sender": tokens("a", numbers[sender[order]]),
        "receiver": tokens("a", numbers[receiver[order]]),
        "amount": np.maximum(amount[order], 1).round(2),
    }
    bad = np.flatnonzero(order < sum(len(part.second) for part in frauds))
    reported = instants(second[order[bad]] + bank.random.gamma(4, 1.25 * _DAY, len(bad)))
    reports = pl.DataFrame({"transfer_id": transfers["transfer_id"].gather(bad), "reported_at": reported})
    return pl.DataFrame(transfers), reports.sort("reported_at", maintain_order=True)
