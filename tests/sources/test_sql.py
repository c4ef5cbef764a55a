"""Databases as sources and for results, against a real PostgreSQL server and SQLite files."""

import sqlite3
import threading
import uuid
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from helpers import QUICK, only, plain_log
from polars.testing import assert_frame_equal
from servers import Postgres, wait_for

import askance
from askance import AskanceError
from askance.sources.inputs import sources_of
from askance.sources.output import write_parts

pytestmark = pytest.mark.xdist_group("sql")
LOG = plain_log().with_columns(
    pl.col("at").dt.replace_time_zone("UTC"),
    card=pl.col("card").map_elements(lambda name: str(uuid.uuid5(uuid.NAMESPACE_OID, name)), pl.String),
    ip="10.0.0." + (pl.int_range(pl.len()) % 90).cast(str),
    kind=pl.when(pl.col("signal") > 1).then(pl.lit("web")).otherwise(pl.lit("shop")),
)
FEATURES = only("signal", "amount") | only("kind", stat="category")
FEATURES |= {
    "spent": {"stat": "sum", "by": ["card"], "of": "amount", "window": "7d"},
    "hour": {"stat": "value", "of": "hour(at)"},
}
FEATURES |= {"visits": {"stat": "count", "by": ["ip"], "window": "7d"}}
SETTINGS = {"label": "fraud", "features": FEATURES, **QUICK}
PAST, NEW = ("SELECT * FROM log WHERE " + test for test in ("at < '2024-02-20 00:00Z'", "at >= '2024-02-20 00:00Z'"))


@pytest.fixture(scope="module")
def postgres():
    server = Postgres()
    columns = (
        "id text, at timestamptz, card uuid, amount numeric(12, 2), signal real, fraud boolean, ip inet, kind kind"
    )
    server.run(f"CREATE TYPE kind AS ENUM ('web', 'shop'); CREATE TABLE log ({columns})")
    server.run("COPY log FROM STDIN (FORMAT csv, HEADER)", LOG.sample(fraction=1, shuffle=True, seed=0).write_csv())
    yield server
    server.stop()


@pytest.fixture(params=["postgresql", "sqlite"])
def database(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").url
    rows = LOG.with_columns(pl.col("at").dt.strftime("%F %TZ")).reverse().rows()
    with closing(sqlite3.connect(tmp_path / "log.db")) as connection, connection:
        connection.execute("CREATE TABLE log (id, at, card, amount NUMERIC, signal, fraud, ip, kind)")
        connection.executemany(
            "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [(*row[:2], uuid.UUID(row[2]).bytes, *row[3:]) for row in rows],
        )
    return f"sqlite:///{tmp_path}/log.db"


@pytest.fixture(scope="module")
def from_files(tmp_path_factory):
    folder, is_new = tmp_path_factory.mktemp("files"), pl.col("at").dt.strftime("%F") >= "2024-02-20"
    LOG.filter(~is_new).write_csv(folder / "past.csv")
    LOG.filter(is_new).write_csv(folder / "new.csv")
    model = askance.train(folder / "past.csv", **SETTINGS)
    return model, model.score(folder / "new.csv")


def read(address):
    return sources_of(address)[0]._fetched()


def test_unordered_rows_of_any_type_give_the_model_and_scores_of_a_file(database, from_files):
    model = askance.train(database, query=PAST, **SETTINGS)
    assert model.version == from_files[0].version
    assert_frame_equal(model.score(database, query=NEW), from_files[1])
    assert_frame_equal(model.score(f"{database}#{NEW} ORDER BY at DESC; "), from_files[1].reverse())
    tied = "SELECT kind, amount, row_number() OVER (ORDER BY id) AS number FROM (SELECT * FROM log ORDER BY {}) AS own"
    assert_frame_equal(read(f"{database}#{tied.format('signal')}"), read(f"{database}#{tied.format('ip')}"))


def test_labels_joins_and_entities_come_from_tables_and_no_password_is_shown_or_stored(run, postgres):
    url = postgres.url
    postgres.run("""CREATE SCHEMA "My risk"; CREATE TABLE "My risk".frauds AS SELECT id FROM log WHERE fraud""")
    sources = "--labels", f"{url}#My risk.frauds", "--join", f"{url}#SELECT id, signal FROM log"
    events = url, "--query", "SELECT id, at, card, amount FROM log"
    outcomes = [
        run("train", *events, *sources, "--learner", "logistic", "--out", "model"),
        run("init", *events, *sources),
    ]
    outcomes.append(run("score", "model", *events, *sources[2:], "--out", f"{url}#by_command", "--cluster", "local"))
    outcomes.append(run("monitor", "model", *events, *sources[2:]))
    assert [each.status for each in outcomes] == [0] * 4, outcomes
    assert askance.load("model").metrics["rows"]["positive"] == LOG["fraud"].sum()
    assert "signal" in askance.load("model").metrics["inputs"]
    assert postgres.run("SELECT count(*) FROM by_command") == "1500"
    stored = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert postgres.PASSWORD.encode() not in stored + str(outcomes).encode()

    cards = f"{url}#SELECT card, avg(signal) > 0.3 AS bad FROM log GROUP BY card"
    model = askance.train(
        f"{url}#SELECT card, at, signal FROM log", cards, entity="card", label="bad", learner="logistic"
    )
    some = f"{url}#SELECT DISTINCT card FROM log ORDER BY card LIMIT 3"
    assert model.score(f"{url}#log", entities=some)["card"].to_list() == sorted(set(LOG["card"]))[:3]


def test_a_table_is_written_in_one_step_and_never_replaced_unasked(run, database, from_files):
    model, scores = from_files
    out = f"""{database}#scores; DROP TABLE "log" --"""
    askance.write(scores, out)
    assert_frame_equal(read(out), scores)
    with pytest.raises(AskanceError, match="already has a table"):
        askance.write(scores[:1], out)
    askance.write(scores[:2], out, if_exists="append")
    for if_exists in ("append", "replace"):
        with pytest.raises(AskanceError, match="Nothing was written"):
            write_parts([scores, scores.rename({"score": "other"})], out, if_exists)
        assert read(out).height == scores.height + 2
    askance.write(scores[:3], out, if_exists="replace")
    assert (read(out).height, read(f"{database}#log").height) == (3, 1500)
    model.save("model")
    refusal = run("score", "model", database, "--query", NEW, "--out", f"{database}#log", "--if-exists", "replace")
    assert "one of the inputs" in refusal.err


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * FROM log WHERE amount < 0", "no rows"),
        ("absent", "absent"),
        ("SELECT id, id FROM log", "two columns named 'id'"),
        ("WITH gone AS (DELETE FROM log RETURNING *) SELECT * FROM gone", "Cannot read"),
        (None, "give --query"),
    ],
)
def test_a_bad_query_is_named_and_changes_nothing(database, query, message):
    with pytest.raises(AskanceError, match=message):
        askance.train(database, query=query, label="fraud")
    assert read(f"{database}#log").height == 1500


@pytest.mark.parametrize(
    ("password", "message"),
    [
        ("Wrong1", "password authentication failed"),
        ("Wrong#1", "PGPASSWORD"),
        ("Wrong/1", "PGPASSWORD"),
        ("Wrong%zz", "Cannot read"),
    ],
)
def test_a_wrong_password_is_named_and_not_shown(run, postgres, password, message):
    outcome = run("train", postgres.url.replace(postgres.PASSWORD, password), "--query", "log", "--out", "model")
    assert outcome.status == 2 and message in outcome.err and "Wrong" not in outcome.err
    assert not list(Path().iterdir())


def test_a_lost_connection_gives_no_part_of_a_result_and_no_part_of_a_table(postgres, from_files):
    def cut(sign):
        others = f"FROM pg_stat_activity WHERE pid != pg_backend_pid() AND backend_type = 'client backend' AND {sign}"
        wait_for(lambda: postgres.run(f"SELECT pg_terminate_backend(pid, 5000) {others}"))

    (cutting := threading.Thread(target=cut, args=["wait_event = 'PgSleep'"])).start()
    with pytest.raises(AskanceError, match=r"Cannot read from .*(terminat|closed)"):
        read(f"{postgres.url}#SELECT n, pg_sleep(n / 900000 * 60)::text FROM generate_series(1, 900000) AS n")
    cutting.join()

    def frames():
        yield from_files[1]
        cut("state = 'idle in transaction'")
        yield from_files[1]

    with pytest.raises(AskanceError, match="Nothing was written"):
        write_parts(frames(), f"{postgres.url}#halved")
    assert postgres.run("SELECT to_regclass('halved')") == ""


def test_the_example_notebook_goes_from_a_query_to_a_report(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(Path(__file__).parents[2] / "docs/query-to-report.ipynb", 4)
    (
        running := threading.Thread(target=NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute)
    ).start()
    running.join()  # Playwright may have a loop in this thread.
    shown = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert [output["evalue"] for output in shown if output["output_type"] == "error"] == []
    pages = [output["data"]["text/html"] for output in shown if "srcdoc" in output.get("data", {}).get("text/html", "")]
    assert ["Model card" in pages[0], "Suggested rules" in pages[1]] == [True, True]
    assert read(f"sqlite:///{tmp_path}/risk.db#scores").columns[1] == "score"
