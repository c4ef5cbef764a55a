"""Formats, several files, joins, and values that must keep their spelling."""

import gzip
import json

import polars as pl
import pytest
from helpers import QUICK, only, plain_log, training_data
from polars.testing import assert_frame_equal

import askance
from askance import AskanceError
from askance.sources.output import write_table


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.parquet", "a.jsonl", "a.jsonl.gz"])
def test_each_format_gives_the_same_scores(model, cards, tmp_path, name):
    write_table(cards[1], tmp_path / name)
    assert_frame_equal(model.score(tmp_path / name), model.score(cards[1]), check_exact=True)


def test_a_glob_or_folder_stacks_files_in_natural_order(model, cards, tmp_path):
    for number, part in enumerate(cards[1].iter_slices(100)):
        part.write_csv(tmp_path / f"part{number}.csv")
    for source in (tmp_path / "part*.csv", tmp_path):
        assert_frame_equal(model.score(source), model.score(cards[1]), check_exact=True)


def test_a_join_keeps_rows_and_their_order(model, cards):
    new = cards[1]
    details = new.select("payment_id", "device", "country").reverse()
    assert_frame_equal(model.score(new.drop("device", "country"), join=details), model.score(new), check_exact=True)
    with pytest.raises(AskanceError, match="would multiply rows"):
        model.score(new.drop("device", "country"), join=pl.concat([details, details[:1]]))


def test_columns_may_be_reordered_respelled_or_extra_but_not_missing(model, cards):
    new = cards[1]
    changed = new.select(reversed(new.columns)).rename({"paid_at": "Paid-At"}).with_columns(extra=1)
    assert_frame_equal(model.score(changed), model.score(new), check_exact=True)
    with pytest.raises(AskanceError, match=r"lacks 1 column .*'amount'"):
        model.score(new.drop("amount"))


def counts(path):
    return askance.history(path, time="at", key="card", windows="all").to_series().to_list()


def test_long_keys_keep_every_digit(tmp_path):
    keys = [1234567890123456789, 1234567890123456788, None, 10**49] * 2
    (tmp_path / "a.csv").write_text("at,card\n" + "".join(f"2024-01-01,{key or ''}\n" for key in keys))
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"at": "2024-01-01", "card": key}) + "\n" for key in keys))
    assert counts(tmp_path / "a.csv") == counts(tmp_path / "a.jsonl") == [0, 0, 0, 0, 1, 1, 0, 1]


def test_keys_that_only_look_like_one_number_stay_apart(tmp_path):
    keys = ["0870", "870", "12e3", "12000", "NA", "NA"]
    (tmp_path / "a.csv").write_text("at,card\n" + "".join(f"2024-01-01,{key}\n" for key in keys))
    assert counts(tmp_path / "a.csv") == [0, 0, 0, 0, 0, 1]


def test_one_code_in_three_spellings_is_one_key(tmp_path):
    (tmp_path / "1.csv").write_text("at,card\n2024-01-01,545\n")
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress(b"at,card\n2024-01-02,545.0\n"))
    (tmp_path / "3.jsonl").write_text('{"at": "2024-01-03", "card": 545}\n')
    assert counts(tmp_path) == [0, 1, 2]


def test_a_late_decimal_is_a_number_and_a_later_word_is_reported(tmp_path):
    (tmp_path / "a.csv").write_text("amount,fraud\n" + "1,0\n" * 200_000 + "2.5,1\nabc,1\n")
    data = training_data(tmp_path / "a.csv", label="fraud")
    assert data.table.numbers("amount")[-2] == 2.5
    assert "row 200,002, 'abc'" in data.findings[0].message


def test_odd_column_names_train_and_are_shown():
    names = ["amount[usd]", "a:b", "a b", "a_b", "金额"]
    log = plain_log().select(
        "fraud", **{name: pl.col("signal") + plain_log(seed=n + 1)["signal"] for n, name in enumerate(names)}
    )
    summary = askance.train(log, label="fraud", **QUICK).summary()
    assert all(name in summary for name in names)


def test_ids_come_back_digit_for_digit_and_formulas_as_text(tmp_path):
    log = plain_log()
    model = askance.train(log, label="fraud", features=only("signal"))
    ids = ["007", "12345678901234567890", "1.50", "=cmd()", "-5"]
    log[:5].with_columns(id=pl.Series(ids)).write_csv(tmp_path / "new.csv")
    for name in ("out.csv", "out.parquet"):
        write_table(model.score(tmp_path / "new.csv"), tmp_path / name)
    assert pl.read_parquet(tmp_path / "out.parquet")["id"].to_list() == ids
    assert pl.read_csv(tmp_path / "out.csv", infer_schema=False)["id"].to_list() == [*ids[:3], "'=cmd()", "-5"]
