"""Each demo: simulated files, and the settings that train and score on them."""

import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from askance.basics.errors import AskanceError, counted, suggestion
from askance.basics.files import replacing
from askance.recipes.bids import simulate_bids
from askance.recipes.card_pca import simulate_card_pca
from askance.recipes.cards import simulate_cards
from askance.recipes.clicks import simulate_clicks
from askance.recipes.driving import simulate_driving
from askance.recipes.payments import simulate_payments
from askance.recipes.transfers import simulate_transfers
from askance.sources.inputs import listed
from askance.sources.output import write_table

_MARKER = "SIMULATED.txt"
_FEWEST_ROWS = 1000


@dataclass(frozen=True)
class Demo:
    """A demo trains on the first of its `files` and scores the one named `scored`, each with its own settings."""

    simulate: Callable[[int, int], tuple[pl.DataFrame, ...]]
    files: tuple[str, ...]
    rows: int
    train: dict[str, Any]
    scored: str
    score: dict[str, Any] = field(default_factory=dict)

    def path(self, stem: str, folder: Path) -> Path:
        return folder / f"{stem}.csv"

    def with_files(self, settings: dict[str, Any], folder: Path) -> dict[str, Any]:
        files = {name: stem for name, stem in settings.items() if name != "recipe" and stem in self.files}
        return settings | {name: self.path(stem, folder) for name, stem in files.items()}

    def traffic(self, folder: Path) -> Iterator[dict[str, Any]]:
        events = pl.read_csv(self.path(self.scored, folder), infer_schema=False)
        if joined := self.score.get("join"):
            other = pl.read_csv(self.path(joined, folder), infer_schema=False)
            events = events.join(other, on=other.columns[0], how="left", maintain_order="left")
        return events.iter_rows(named=True)

    def commands(self, folder: Path) -> list[str]:
        def line(words: list[Any], settings: dict[str, Any], out: str) -> str:
            for name, value in self.with_files(settings, folder).items():
                flag = "--key" if name == "keys" else f"--{name.replace('_', '-')}"
                words += [word for each in listed(value) for word in (flag, each)]
            return shlex.join(map(str, ["askance", *words, "--out", folder / out]))

        train = line(["train", self.path(self.files[0], folder)], self.train, "model")
        score = line(["score", folder / "model", self.path(self.scored, folder)], self.score, "scores.csv")
        return [train, score]


def _up_to_today(
    simulate: Callable[[int, int], tuple[pl.DataFrame, ...]], rows: int, seed: int
) -> tuple[pl.DataFrame, ...]:
    """Return past events, the reports of fraud that have arrived, and a last week of events to score."""
    events, reports = simulate(rows, seed)
    times = events.select(pl.selectors.datetime()).to_series()
    today = times[-1] - timedelta(days=7)
    return events.filter(times <= today), reports.filter(pl.col("reported_at") <= today), events.filter(times > today)


_payments, _transfers = (partial(_up_to_today, each) for each in (simulate_payments, simulate_transfers))
_TRANSFER_FILES = ("transfers", "reports", "new_transfers")
_CARD_FILES = ("payments", "chargebacks", "new_payments")
_CARD_ROLES = {"labels": "chargebacks", "keys": ["card", "merchant"]}
_IEEE_FILES = ("train_transaction", "train_identity", "test_transaction", "test_identity")
_IEEE_ROLES = {"recipe": "cards", "join": "train_identity"}
_PCA_FILES = ("creditcard", "new_payments")
_BID_ROLES = {"recipe": "bids", "labels": "train"}
DEMOS = {
    "cards": Demo(_payments, _CARD_FILES, 60_000, _CARD_ROLES, "new_payments"),
    "transfers": Demo(_transfers, _TRANSFER_FILES, 60_000, {"labels": "reports"}, "new_transfers"),
    "cards-ieee": Demo(simulate_cards, _IEEE_FILES, 30_000, _IEEE_ROLES, "test_transaction", {"join": "test_identity"}),
    "card-pca": Demo(simulate_card_pca, _PCA_FILES, 100_000, {"recipe": "card-pca"}, "new_payments"),
    "clicks": Demo(simulate_clicks, ("train", "test1"), 40_000, {"recipe": "clicks"}, "test1"),
    "bids": Demo(simulate_bids, ("bids", "train", "test"), 300_000, _BID_ROLES, "bids", {"entities": "test"}),
    "driving": Demo(simulate_driving, ("train", "test"), 400_000, {"recipe": "driving"}, "test"),
}


def find_demo(name: str) -> Demo:
    if name not in DEMOS:
        raise AskanceError(f"There is no demo '{name}'. {suggestion(name, DEMOS)}")
    return DEMOS[name]


def simulate(name: str = "cards", rows: int | None = None, seed: int = 0) -> dict[str, pl.DataFrame]:
    """Return simulated tables, by name. They show how askance works, and are no evidence of its accuracy.

    Args:
        name: One of cards, transfers, cards-ieee, card-pca, bids, clicks and driving.
        rows: How many events.
        seed: The same seed gives the same tables.

    Example:
        >>> import askance
        >>> list(askance.simulate("cards", rows=1000))
        ['payments', 'chargebacks', 'new_payments']
    """
    demo = find_demo(name)
    if rows is not None and rows < _FEWEST_ROWS:
        raise AskanceError(f"{rows:,} rows hold too few frauds to learn from. Ask for at least {_FEWEST_ROWS:,}.")
    return dict(zip(demo.files, demo.simulate(rows or demo.rows, seed), strict=True))


def _discard_state(state: Path) -> None:
    """The last demo's replayed events may go, but not the verdicts that someone gave on them."""
    from askance.stores.opening import open_store

    with closing(open_store(state)) as store:
        verdicts = sum(entry.kind == "label" for entry in store.entries())
    if verdicts:
        problem = f"{state} holds {counted(verdicts, 'verdict')}, which a new demo would erase."
        raise AskanceError(f"{problem} Delete that folder, or choose another with --out.")
    shutil.rmtree(state)


def write_demo_files(name: str, rows: int | None, folder: Path) -> None:
    """Files of the same names are replaced only in a folder that a demo made."""
    tables = simulate(name, rows)
    paths = {stem: find_demo(name).path(stem, folder) for stem in tables}
    clashes = [path for path in (*paths.values(), folder / "scores.csv", folder / "model") if path.exists()]
    if clashes and not (folder / _MARKER).exists():
        raise AskanceError(f"{clashes[0]} is not from a demo, so it is left alone. Choose another folder with --out.")
    if (folder / "model-state").exists() and (folder / _MARKER).exists():
        _discard_state(folder / "model-state")
    with replacing(folder / _MARKER) as file:
        file.write(b"askance demo simulated the data in this folder, and replaces it when run here again.\n")
    for stem, table in tables.items():
        write_table(table.with_columns(pl.selectors.datetime().dt.strftime("%F %T")), paths[stem])
