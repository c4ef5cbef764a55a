"""Files that are ambiguous, damaged or too large: the right value, or a message that names the cause."""

import json
import signal
import subprocess
import sys
import time
import zipfile
from datetime import date, datetime
from datetime import time as clock

import forms
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from helpers import QUICK, event, findings, fitted, only, plain_log, schema_of, training_data

import askance
from askance import AskanceError
from askance.basics.columns import NO_TIME
from askance.events.batch import training_batch
from askance.schema.column_types import read_column
from askance.sources.inputs import sources_of
from askance.sources.table import read_table


@pytest.fixture
def read(tmp_path):
    def call(content, name="a.csv", **settings):
        (tmp_path / name.split("#")[0]).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(sources_of(tmp_path / name), schema_of(**settings))

    return call


def column(raw, name, kind, **settings):
    values = read_column(raw, name, kind, schema_of(**settings))
    if kind == "time":
        return pl.Series(values).replace(NO_TIME, None).cast(pl.Datetime("ns")).dt.strftime("%F %T").to_list()
    return (pl.Series(values, nan_to_null=True) if kind == "number" else values.to_series()).to_list()


def codes(raw):
    return [finding.code for finding in raw.findings]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "12,5"], [1234, 12.5]),
        (["1,234", "12.5"], [1234, 12.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1,234", "5", "60", "700"], [1234, 5, 60, 700]),
        (["1.234", "5", "60", "700"], [1234, 5, 60, 700]),
        (["(1,200.50)", "3.10-", "\u22124", "+5", "1,23,456.7"], [-1200.5, -3.1, -4, 5, 123456.7]),
        (["R$ 1.234,56", "-R$ 7,00", "8,00 BRL"], [1234.56, -7, 8]),
        (["1\u00a0234,5", "1,5E+3", "12,5%", "\uff11\uff12"], [1234.5, 1500, 0.125, 12]),
        (["NA", "-", "?", "#DIV/0!", "inf", " 2 "], [None] * 5 + [2]),
    ],
)
def test_numbers(read, cells, expected):
    raw = read("id;x\n" + "".join(f"a;{cell}\n" for cell in cells))
    assert column(raw, "x", "number") == expected
    assert not raw.findings


@pytest.mark.parametrize("mark", ",.")
def test_three_digits_after_one_mark_are_asked_about(read, mark):
    content = f"id;x\na;1{mark}234\nb;2{mark}500\n"
    with pytest.raises(AskanceError, match=r"row 1: '1.234'.*--decimal"):
        column(read(content), "x", "number")
    assert column(read(content, decimal=mark), "x", "number") == [1.234, 2.5]
    assert column(read(f"x;y\n1{mark}234;2{mark}5\n"), "x", "number") == [1.234]


def test_mixed_currencies_are_named(read):
    with pytest.raises(AskanceError, match=r"\$ \(.*row 1\), € \(.*row 3\)"):
        column(read("x\n$5\n6 USD\n€7\n"), "x", "number")
    log = plain_log()
    model = askance.train(
        log.with_columns(pl.format("${}", "amount").alias("amount")), label="fraud", features=only("amount")
    )
    with pytest.raises(AskanceError, match=r"£ .* \$ \(in training\)"):
        model.score(log.with_columns(pl.format("£{}", "amount").alias("amount")))


def test_a_currency_column_keeps_sums_apart():
    log = plain_log().with_columns(currency=pl.Series(np.random.default_rng(0).choice(["EUR", "JPY"], 1500)))
    model = askance.train(log, label="fraud", keys="card", **QUICK)
    assert "EUR" in findings(model)["mixed-currencies"]
    assert all(
        "currency" in feature.by for feature in model.spec.features.values() if feature.by and feature.of == "amount"
    )
    apart = askance.history(log, time="at", key="card+currency", windows="30d", values="amount", stats="sum")
    assert model.features(log)["card_currency_amount_sum_30d"].equals(apart.to_series())


def test_stray_words_are_counted_and_sentinels_are_missing():
    log = plain_log().with_columns(pl.col("amount").cast(pl.String))
    log = log.with_columns(log["amount"].scatter(range(7, 150), "pending").scatter(0, "-999"))
    data = training_data(log, label="fraud", missing={"amount": [-999]})
    assert np.isnan(data.table.numbers("amount")).sum() == 144
    assert "143 values" in data.findings[0].message
    assert "row 8, 'pending'" in data.findings[0].message


def test_day_and_month_come_from_the_whole_column_or_are_asked_for(read):
    settled = read("at\n" + "01/02/2024\n" * 5000 + "13/02/2024\n")
    assert column(settled, "at", "time")[0] == "2024-02-01 00:00:00"
    with pytest.raises(AskanceError, match="--day-first or --month-first"):
        column(read("at\n01/02/2024\n"), "at", "time")
    assert column(read("at\n01/02/2024\n"), "at", "time", day_first=False) == ["2024-01-02 00:00:00"]


@pytest.mark.parametrize(
    "cell",
    [
        "Sept 3rd, 2024 1:05 p.m.",
        "2024年9月3日 13:05",
        "20240903130500",
        "03-SEP-24 01:05:00 PM",
        "2024-09-03 15:05:00,000+02:00",
        "1,7253687E+09",
    ],
)
def test_rarer_spellings_of_a_time(cell):
    assert column(read_table(sources_of({"at": [cell]}), schema_of()), "at", "time") == ["2024-09-03 13:05:00"]


@pytest.mark.parametrize("settings", [{}, {"time": "day"}, {"time": "day+hour"}])
@pytest.mark.parametrize("as_workbook", [False, True])
def test_a_date_and_a_time_in_two_columns(read, settings, as_workbook):
    rows = [["day", "hour"], [date(2024, 7, 1), clock(0, 5, 7)], [date(2024, 12, 2), clock(13, 0)]]
    content = forms.workbook(data=rows) if as_workbook else "day,hour\n2024-07-01,12:05:07 AM\n2024-12-02,1:00 pm\n"
    events = training_batch(read(content, **settings), schema_of(timezone="Europe/Paris", **settings)).events
    assert pl.Series(events.times).cast(pl.Datetime("ns")).to_list() == [
        datetime(2024, 6, 30, 22, 5, 7),
        datetime(2024, 12, 2, 12),
    ]


def test_gbk_and_a_late_accent_and_a_named_encoding(read):
    assert column(read("城市,金额\n北京,5\n上海,6\n".encode("gbk")), "城市", "key") == ["北京", "上海"]
    assert (
        column(read(("city,n\n" + "Paris,1\n" * 99_999 + "Zürich,2\n").encode("cp1252")), "city", "key")[-1] == "Zürich"
    )
    assert column(read("city\nМосква\n".encode("cp1251"), encoding="cp1251"), "city", "key") == ["Москва"]  # noqa: RUF001


@pytest.mark.parametrize(
    ("content", "expected", "found"),
    [
        ("a,b,c\n1,x,2\n3,y", [1], ["cut-off"]),
        ('a,b,c\n1,x,2\n3,"y, and', [1], ["cut-off"]),
        ('{"a": 1}\n{"a": 3, "b', [1], ["cut-off"]),
        ("a,b,c\n1,x\n3,y,4\n", [1, 3], ["short-rows"]),
        ("a,b,c\n1,x,\n3,y,4", [1, 3], []),
        ('a,b,c\n1,12" pizza,2\n3,y,4\n', [1, 3], []),
        ('a, b, c\n1, "x, y", 2\n3, z, 4\n', [1, 3], []),
        ("a,b\r1,x\r3,y\r", [1, 3], []),
        ("a,b\n1,x,\n3,y,\n", [1, 3], []),
        ("sep=;\na;b\n1;x\n   \n3;y\n", [1, 3], []),
        ("a,b\n1,x\na,b\n3,y\n", [1, 3], []),
        ("n,a,b\nx,1,u\ny,3,v\nTotal,4,\n", [1, 3], ["total-row"]),
        ("n,a,b\n,kg,\nx,1,u\ny,3,v\n", [1, 3], ["units-row"]),
        ('{"data": [{"a": 1}, {"a": 3}], "next": null}', [1, 3], []),
    ],
)
def test_layouts(read, content, expected, found):
    raw = read(content, "a.txt")
    assert (column(raw, "a", "number"), codes(raw)) == (expected, found)


def test_a_narrow_label_file_with_group_names_exponents_and_a_total(tmp_path):
    log = plain_log(100)
    rows = "".join(f"{name},{fraud:e}\n" for name, fraud in log.select("id", "fraud").iter_rows())
    (tmp_path / "labels.csv").write_text(f"Details,Values\nid,fraud\n{rows}Total,{log['fraud'].sum()}\n")
    data = training_data(log.drop("fraud"), labels=tmp_path / "labels.csv", label="fraud")
    assert data.outcomes.tolist() == log["fraud"].to_list()


def test_a_workbook_with_two_sheets_and_shifted_rows(read, tmp_path):
    log = plain_log(400)
    rows = [[at.date(), at.time(), amount, card, fraud] for _, at, card, amount, _, fraud in log.iter_rows()]
    rows[-12:] = [[datetime.combine(*row[:2]), *row[2:]] for row in rows[-12:]]
    header = ["Dia", "Hora", "Valor", "Cartão", "CBK"]
    book = forms.workbook(May=[header, *rows], June=[header, *rows[:5]])
    with pytest.raises(AskanceError, match=r"'May', 'June'.*--sheet"):
        read(book, "a.xlsx", label="CBK")
    assert read(book, "a.xlsx#June").rows == 5
    data = training_data(tmp_path / "a.xlsx", label="CBK", sheet="May")
    assert "sheet 'May' has 12 rows whose cells are shifted to the left (row 389 to 400)" in data.findings[0].message
    assert data.table.numbers("Valor").tolist() == log["amount"][:388].to_list()
    assert data.times.tolist() == log["at"][:388].dt.epoch("ns").to_list()


def test_the_only_sheet_with_the_named_columns_is_read(read):
    raw = read(
        forms.workbook(Notes=[["About"], ["this"]], Data=[[], [None, "id", "fraud"], [None, 17, 1]]),
        "a.xlsx",
        label="fraud",
    )
    assert (raw.columns["id"].to_list(), codes(raw)) == ([17], ["sheet"])


def test_an_archive_of_several_tables_asks_which(read):
    archive = forms.zipped(**{"x/train.csv": "a\n1\n", "x/test.csv": "a\n2\n", "README": "words"})
    with pytest.raises(AskanceError, match=r"x/train.csv, x/test.csv\. Name one"):
        read(archive, "a.zip")
    assert column(read(archive, "a.zip#test.csv"), "a", "number") == [2]


def test_keys_rounded_by_a_spreadsheet_are_reported(read):
    raw = read("card,n\n4.11111E+15,1\n")
    column(raw, "card", "key")
    assert codes(raw) == ["rounded-values"]


def test_letter_case_parts_tokens_but_not_names():
    keys = {"user": ["a0Xb", "a0xB"] * 150, "shop": ["Acme", "ACME ", "acme"] * 100}
    table = training_data(plain_log(300).with_columns(pl.DataFrame(keys)), label="fraud", keys=[*keys]).table
    assert [len(table[name].values) for name in keys] == [2, 1]


def test_a_placeholder_key_is_named_with_its_remedy():
    log = plain_log().with_columns(
        pl.when(pl.int_range(1500) % 7 == 0).then(pl.lit("empty")).otherwise("card").alias("card")
    )
    found = findings(askance.train(log, label="fraud", keys="card", **QUICK))
    assert 'missing = { card = ["empty"] }' in found["placeholder-key"]
    model = askance.train(log, label="fraud", keys="card", missing={"card": ["empty"]}, **QUICK)
    assert "placeholder-key" not in findings(model)
    assert model.features(log)["card_count_30d"][::7].max() == 0


def far_cell():
    sheets = forms.workbook(data=[["a"], *[[]] * 900_000, [*[None] * 5000, 1]])
    assert len(sheets) < 10_000
    return sheets


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: "", "is empty"),
        (lambda: "\n \n", "is empty"),
        (lambda: "a,b\n1,2\n3,4,5\n", "line 3 has 3 cells"),
        (lambda: "a,a\n1,2\n", "two columns named 'a'"),
        (lambda: 'a,b,c\n1,"x,2\n' + "3,y,4\n" * 100, "line 2: a quote is never closed"),
        (lambda: b"\x89PNG\r\n\x1a\n" + np.random.default_rng(0).bytes(5000), "not a table"),
        (lambda: forms.workbook(data=[["a"], [1]])[:900], "Cannot read"),
        (lambda: forms.PACKINGS[".gz"](b"a\n1\n" * 999)[:30], "Cannot read"),
        (lambda: ",".join(f"c{n}" for n in range(10_001)) + "\n", "over 10,000 columns"),
        (lambda: json.dumps({f"c{n}": 1 for n in range(10_001)}), "over 10,000 columns"),
        (lambda: "a,b\n1," + "x" * 1_000_001 + "\n", "over 1,000,000 bytes"),
        (lambda: '{"a":' * 40 + "1" + "}" * 40, "over 32 levels"),
        (lambda: '{"a":' + "[" * 100_000, "over 32 levels"),
        (far_cell, "over 100,000,000 cells"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(AskanceError, match=message):
        read(content(), "a.txt")


def test_a_workbook_that_unpacks_too_large_is_refused_unread(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "")
        archive.filelist[0].file_size = 2_000_000_001
    with pytest.raises(AskanceError, match="over 2 GB"):
        read((tmp_path / "big.xlsx").read_bytes())


def test_one_class_and_a_misspelt_spec_key(run, tmp_path):
    plain_log(100).with_columns(fraud=0).write_csv("log.csv")
    assert "marks no row as fraud" in run("train", "log.csv", "--label", "fraud", "--out", "m").err
    (tmp_path / "spec.toml").write_text('[trips]\nsped = "x"')
    assert "Did you mean 'speed'" in run("train", "log.csv", "--spec", "spec.toml", "--out", "m").err


def test_ctrl_c_leaves_the_previous_model(saved_model, model, tmp_path):
    model.save(tmp_path / "model")
    before = (tmp_path / "model/model.json").read_bytes()
    start = "import signal, askance.cli.main as cli; signal.signal(2, signal.default_int_handler); cli.main()"
    command = [sys.executable, "-c", start, "train", "-", "--label", "fraud", "--out", tmp_path / "model"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes) as child:
        child.stdin.write(plain_log(200_000).write_csv().encode())  # Returns once the command is reading.
        child.stdin.close()
        time.sleep(1)
        child.send_signal(signal.SIGINT)
        assert (child.stderr.read().decode(), child.wait()) == ("Interrupted. No file was left half written.\n", 130)
    assert (tmp_path / "model/model.json").read_bytes() == before
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(
    ("words", "encoding", "is_read"),
    [
        (["线上", "线下"], "gbk", True),
        (["£5", "£7.20"], "cp1252", True),
        (["Москва", "Казань"], "cp1251", False),
        (["オンライン", "店舗"], "shift_jis", False),
        (["온라인", "매장"], "euc_kr", False),
        (["Łódź", "Kraków"], "cp1250", False),
    ],
)
def test_a_few_words_under_ascii_headers_are_read_or_asked_about(read, words, encoding, is_read):
    content = ("id,word\n" + "".join(f"p{n},{words[n % 2]}\n" for n in range(500))).encode(encoding)
    if not is_read:
        with pytest.raises(AskanceError, match=rf"encoding .* is unclear: .*{words[0]}.*--encoding"):
            read(content)
    assert column(read(content, encoding=None if is_read else encoding), "word", "key")[:2] == words


@pytest.mark.parametrize(
    ("guard", "footer"),
    [
        ("`{}", "总交易单数,订单总金额\n`200,`{total}\n"),
        ("{}\t", "#-----列表结束-----\n#合计:200笔\n"),
        ("{}", "合计金额,,,{total}\n"),
        ("{}", ",,Sum of all payments,{total}\n\nExported by the billing system\n"),
    ],
)
def test_guarded_cells_and_footers_of_payment_bills(tmp_path, guard, footer):
    log = plain_log(200).select(
        pl.col("at").dt.to_string("%F %T"), pl.format("42{}", pl.col("id").str.slice(1).str.zfill(26)), "card", "amount"
    )
    lines = [
        "交易时间,微信订单号,用户标识,订单金额(元)",
        *(",".join(map(guard.format, row)) for row in log.iter_rows()),
    ]
    (file := tmp_path / "bill.csv").write_text(
        "\n".join([*lines, footer.format(total=f"{log['amount'].sum():.2f}")]), "gbk"
    )
    profile = askance.profile(file).data
    assert (profile["events"], [each["code"] for each in profile["findings"]]) == (200, ["total-row"])
    assert [dict(profile["roles"])[role] for role in ("time", "id", "keys", "amount")] == lines[0].split(",")
    assert column(read_table(sources_of(file), schema_of()), "订单金额(元)", "number") == log["amount"].to_list()


@pytest.mark.parametrize("as_workbook", [False, True])
@pytest.mark.parametrize("names", [["id", "at", "amount"], ["amount", "signal", "fraud"]])
def test_a_file_without_a_header_is_refused_or_named(read, names, as_workbook):
    log = plain_log(100).select(names)
    content = forms.workbook(data=log.rows()) if as_workbook else log.write_csv(include_header=False)
    with pytest.raises(AskanceError, match=r"no header.*--columns"):
        read(content)
    assert column(read(content, columns=",".join(names)), "amount", "number") == log["amount"].to_list()


def test_an_object_that_is_null_in_every_row_has_blank_fields():
    rows = [{**row, "card": {"token": row["card"]} if row["amount"] > 5 else None} for row in plain_log().to_dicts()]
    model, new = fitted(rows, label="fraud"), event("e", card=None)
    assert "card.token" in model.metrics["inputs"]
    with model.live() as live:
        assert model.score([new])["score"][0] == pytest.approx(live.score(new)["score"])


@pytest.mark.parametrize("path", ["events", "events/*/*/*.parquet"])
def test_a_partitions_folder_holds_a_column(tmp_path, path):
    log = plain_log(300).with_columns(brand=pl.Series(["a b", "c/d", None] * 100))
    pq.write_to_dataset(log.to_arrow(), tmp_path / "events", partition_cols=["brand", "fraud"])
    data = training_data(str(tmp_path / path), label="fraud")
    assert data.table["brand"].to_series().to_list() == log["brand"].to_list()
    assert data.outcomes.tolist() == log["fraud"].to_list()


def test_periods_and_intervals_of_pandas(tmp_path):
    log = plain_log(300).to_pandas()
    log = log.assign(period=log["at"].dt.to_period("M"), band=pd.cut(log["amount"], [0, 20, 9999]))
    table = training_data(log, label="fraud").table
    assert (table["period"].values, sorted(table["band"].values)) == (["2024-01", "2024-02"], ["(0, 20]", "(20, 9999]"])
    log.drop(columns="band").to_parquet(tmp_path / "log.parquet")
    with pytest.raises(AskanceError, match=r"'period' as a pandas\.period"):
        training_data(tmp_path / "log.parquet", label="fraud")


@pytest.mark.parametrize("error", ["#NAME?", "#DIV/0!", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#N/A"])
def test_an_error_in_a_workbook_is_one_missing_value(tmp_path, error):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["amount", 0.123456789012, None, 3])
        sheet.write_column(0, 1, ["id", "a", "b", "c"])
        sheet.write_formula(2, 0, "=price*2", None, error)
    assert column(read_table(sources_of(tmp_path / "a.xlsx"), schema_of()), "amount", "number") == [
        0.123456789012,
        None,
        3,
    ]


def test_a_misspelt_flag_is_not_passed_over_as_a_recipes_column():
    with pytest.raises(AskanceError, match="no column 'signl'"):
        askance.init(plain_log(), recipe="clicks", label="fraud", id="id", time="at", drop="signl")
