"""However a log spells its times, labels, keys and money, it gives the clean log's result or names the column."""

import random
import re
from datetime import timedelta

import polars as pl
import pytest
from helpers import fitted, only, plain_log, saved_csv, training_data

from askance import AskanceError
from askance.basics.columns import factorize

AT, AMOUNT, NUMBER = pl.col("at").dt, pl.col("amount"), pl.col("card").str.slice(1).cast(int)
CLEAN = plain_log(900, days=400).with_columns(AT.truncate("1m"), amount=(AMOUNT * 40).round(2))
CLEAN = CLEAN.unique("at", keep="first", maintain_order=True).with_columns(currency=pl.lit("EUR"))
IS_KNOWN = pl.col("signal").cast(pl.String).str.tail(1) != "7"
CLEAN = CLEAN.with_columns(fraud=pl.when(IS_KNOWN).then("fraud"))
PAST = 700


def each(expression, spell):
    return expression.map_elements(spell, pl.String)


def words(fraud, good, unknown=None):
    return (
        pl.col("fraud")
        .replace_strict({1: fraud, 0: good}, return_dtype=pl.String)
        .fill_null(pl.lit(unknown, pl.String))
    )


FORMS = [
    *(
        f"{date}{clock}"
        for date in ("%y/%m/%d", "%d.%m.%y", "%m/%d/%Y", "%d-%b-%y", "%Y.%j")
        for clock in (" %R", " %r")
    ),
    *(
        "%Y%m%d%H%M",
        "%y%m%d%H%M%S",
        "%d%m%Y%H%M",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d%H%M%S000",
        "%s",
        "%s000",
        "%a %b %d %T UTC %Y",
    ),
    *("%d %B %Y, %R", "%Y年%m月%d日 %H时%M分", "%H:%M %d/%m/%Y", "%Y-W%V-%u %R"),
]
TIMES = [
    *(AT.to_string(form) for form in FORMS),
    AT.to_string("%d %B %Y %R").str.replace_many(["March", "May", "October"], ["mars", "mai", "octobre"]),
    *(
        (pl.col("at") + timedelta(hours=n)).dt.to_string(f"%F %T{zone}")
        for n, zone in [(8, " CST"), (-5, " EST"), (2, "+02")]
    ),
]
LABELS = [
    words(*three)
    for three in [
        ("1", "0", "-1"),
        ("1", "-1", "0"),
        ("1.0", "0.0", "NaN"),
        ("Y", "N", "U"),
        ("TRUE", "FALSE", "?"),
        ("fraud", "ok", "unkn"),
        ("fraud", "cleared", "not checked"),
        ("Fraud", "Genuine", "Open"),
        ("2", "1", None),
        ("是", "否", "待定"),
        ("chargeback", "settled", None),
        ("bad", "good", "pending"),
    ]
]
# These name the same cards as the clean log does, or other ones that a model must not take for new customers.
SAME_CARDS = [pl.col("card").str.to_uppercase(), *(pl.format(form, "card") for form in (" {} ", "`{}", '="{}"'))]
OTHER_CARDS = [
    NUMBER,
    NUMBER.cast(pl.String).str.zfill(5),
    pl.format("{}.0", NUMBER),
    each(NUMBER, lambda n: f"{4e15 + n:.5E}"),
]
MONEY = [
    each(AMOUNT, spell)
    for spell in [
        "{:,.2f}".format,
        "€{:,.2f}".format,
        "{:.2f} EUR".format,
        lambda amount: f"{amount:,.2f}".translate(str.maketrans(",.", ".,")),
        lambda amount: f"{amount:,.2f}".replace(",", "\u202f").replace(".", ","),
        "{:.2f} DR".format,
        "{:.8e}".format,
        lambda amount: f"{amount / 1000:.5f}k" if amount > 5000 else f"{amount}",
    ]
]
# Only a trained model can tell these from other data.
OTHER_MONEY = [
    (AMOUNT * 100).round(),
    -AMOUNT,
    each(AMOUNT, "({:.2f})".format),
    AMOUNT / 100,
    each(AMOUNT * 160, "¥{:.0f}".format),
]


def respelled(frame, seed, columns, path):
    """One column takes each of its spellings in turn, and the others take one by chance, now and then."""
    chance, cases = random.Random(seed), [(name, form) for name, forms in columns.items() for form in forms]
    changes = {name: chance.choice(forms) for name, forms in columns.items() if chance.random() < 0.2}
    changes |= [cases[seed % len(cases)]]
    return saved_csv(frame.with_columns(**changes), path), changes


def assert_same_or_refused(result, expected, changes):
    try:
        found = result()
    except AskanceError as error:
        assert re.search(rf"'({'|'.join(changes)})'", str(error)), error
    else:
        assert found == expected


def as_learnt(source):
    data = training_data(source, label="fraud")
    cards = factorize(data.table.text(("card",)).to_series())[0]
    learnt = data.times, data.outcomes.astype(str), cards, data.table.numbers(data.schema.amount)
    return [part.tolist() for part in learnt]


AT_TRAINING = {"at": TIMES, "fraud": LABELS, "card": SAME_CARDS + OTHER_CARDS[:3], "amount": MONEY}
AT_SCORING = {"at": TIMES, "fraud": LABELS, "card": SAME_CARDS + OTHER_CARDS, "amount": MONEY + OTHER_MONEY}


@pytest.mark.parametrize("seed", range(sum(map(len, AT_TRAINING.values()))))
def test_at_training(seed, tmp_path):
    file, changes = respelled(CLEAN, seed, AT_TRAINING, tmp_path / "log.csv")
    assert_same_or_refused(lambda: as_learnt(file), as_learnt(CLEAN), changes)


@pytest.fixture(scope="module")
def trained():
    features = {
        "spent": {"stat": "sum", "by": ["card"], "of": "amount", "window": "30d"},
        "frauds": {"stat": "fraud_rate", "by": ["card"], "window": "all"},
        "since": {"stat": "seconds_since_last", "by": ["card"]},
    }
    settings = {"label": "fraud", "label_delay": "1d", "decisions": {"fee": 15, "wrong_block": 100}}
    return fitted(CLEAN[:PAST], features=features | only("amount", "signal"), **settings)


@pytest.mark.parametrize("seed", range(sum(map(len, AT_SCORING.values()))))
def test_at_scoring(trained, seed, tmp_path):
    file, changes = respelled(CLEAN[PAST:], seed, AT_SCORING, tmp_path / "new.csv")
    assert_same_or_refused(lambda: trained.score(file).rows(), trained.score(CLEAN[PAST:]).rows(), changes)
