"""However a table is saved, it gets the same scores."""

import csv
import io
import random

import forms
import polars as pl
import pytest
from helpers import QUICK
from polars.testing import assert_frame_equal

import askance


@pytest.fixture(scope="module")
def tables(cards):
    """With large amounts, blanks, and words that need an encoding and quotes."""
    words = {"grocery": "épicerie", "fuel": 'fuel; "oil", gas', "dining": "dining\nout"}
    is_blank = pl.int_range(pl.len()) % 17 == 3
    changes = {
        "amount": pl.when(~is_blank).then((pl.col("amount") * 37).round(2)),
        "category": pl.col("category").replace(words),
        "country": pl.when(~is_blank.shift(1, fill_value=False)).then("country"),
    }
    return [part.with_columns(**changes) for part in (cards[0][-1500:], cards[1][:400])]


@pytest.fixture(scope="module")
def trained(tables):
    return askance.train(tables[0], label="fraud", label_delay="1d", **QUICK)


def saved_somehow(frame, seed, folder):
    pick = random.Random(seed).choice
    order = random.Random(seed).sample(range(frame.width), frame.width)
    cells = [pick(list(options)) for options in (forms.TIMES, forms.AMOUNTS, forms.HEADERS, forms.WORDS, forms.BLANKS)]
    rows, kind = forms.spelled(frame, *cells, order), pick(["csv"] * 5 + ["xlsx", "json", "jsonl"])
    laid_out = forms.with_layout(rows, *(pick([True, False]) for _ in range(3)))
    if kind == "csv":
        encodings = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
        dialect = pick(",;\t|"), pick(["\n", "\r\n"]), pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), pick(encodings)
        content = forms.delimited(laid_out, *dialect)
    else:
        content = forms.workbook(data=laid_out) if kind == "xlsx" else forms.as_json(rows, kind == "jsonl")
    packing = pick(list(forms.PACKINGS))
    path = folder / f"table.{kind}{packing}"
    path.write_bytes(forms.PACKINGS[packing](content))
    return path


@pytest.mark.parametrize("seed", range(80))
def test_any_form_of_the_rows_to_score(trained, tables, tmp_path, seed, caplog, monkeypatch):
    monkeypatch.setattr("askance.sources.formats.delimited._LARGE", seed % 2 * 10**9)
    path = saved_somehow(tables[1], seed, tmp_path)
    assert_frame_equal(trained.features(path), trained.features(tables[1]), check_exact=True)
    assert_frame_equal(trained.score(path), trained.score(tables[1]), check_exact=True)
    assert not caplog.text


@pytest.mark.parametrize("seed", range(6))
def test_any_form_of_training_joined_and_label_files(tables, tmp_path, seed, monkeypatch):
    monkeypatch.setattr("askance.sources.formats.delimited._LARGE", seed % 2 * 10**9)
    past, new = tables
    parts = past.drop("fraud", "amount"), past.select("payment_id", "amount"), past.select("payment_id", "fraud")
    paths = []
    for number, part in enumerate(parts):
        (folder := tmp_path / str(number)).mkdir()
        paths.append(saved_somehow(part, 100 * seed + number, folder))
    types = {"category": "category", "card": "key", "amount": "number"}
    features = {
        "rate": {"stat": "label_rate", "by": ["category"]},
        "spent": {"stat": "sum", "by": ["card"], "of": "amount", "window": "7d"},
    }
    clean, messy = (
        askance.train(data, join=join, labels=labels, label="fraud", types=types, features=features).score(new)
        for data, join, labels in (parts, paths)
    )
    assert clean["score"].equals(messy["score"])


def test_a_large_files_coded_text_gives_the_same_roles_and_model(tables, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("askance.sources.formats.delimited._LARGE", 0)
    tables[0].write_csv(tmp_path / "a.csv")
    model = askance.train(tmp_path / "a.csv", label="fraud", label_delay="1d", **QUICK)
    assert (model.spec, model.metrics | {"data": "the frame"}) == (trained.spec, trained.metrics)


def test_standard_input(run, saved_model, model, cards, monkeypatch):
    content = forms.PACKINGS[".gz"](cards[1].write_csv(separator=";").encode("utf-16"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    scores = pl.read_csv(io.StringIO(run("score", saved_model, "-", "--out", "-").out))
    assert scores["score"].equals(model.score(cards[1])["score"])
