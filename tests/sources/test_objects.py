"""Object storage, against an S3 server on loopback."""

import io
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest
from helpers import QUICK, only, plain_log
from polars.testing import assert_frame_equal
from servers import S3, free_port

import askance
from askance import AskanceError
from askance.sources.formats.sheet import Hints
from askance.sources.inputs import sources_of
from askance.sources.objects import Remote
from askance.sources.output import write_parts

pytestmark = pytest.mark.xdist_group("s3")
LOG = plain_log(3000).with_columns(month=pl.col("at").dt.month().cast(str))
FEATURES = only("signal") | only("month", stat="category") | {"n": {"stat": "count", "by": ["card"], "window": "7d"}}
SETTINGS = {"label": "fraud", "features": FEATURES, "types": {"month": "category"}, **QUICK}


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def read(address):
    return pl.concat(source.read(Hints()).frame for source in sources_of(address))


@pytest.fixture(scope="module")
def server():
    server = S3()
    for (month,), part in LOG[:2500].partition_by("month", as_dict=True, include_key=False).items():
        server.put(f"log/month={month}/part.parquet", parquet(part))
    server.put("log/_SUCCESS", b"")
    for number, part in zip((2, 10), LOG[2500:].iter_slices(250), strict=True):
        server.put(f"new/day{number}.csv", part.write_csv(separator=";").encode("utf-16"))
    server.put("new/old/day1.csv", b"other")
    server.put("whole.csv", LOG.write_csv().encode())
    server.put("whole.parquet", parquet(LOG))
    yield server
    server.stop()


@pytest.fixture(autouse=True)
def s3(server, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    return server


@pytest.fixture(scope="module")
def model():
    return askance.train(LOG[:2500], **SETTINGS)


def test_folders_globs_and_models_there_give_what_local_ones_do(run, s3, model):
    assert askance.train("s3://risk/log", **SETTINGS).version == model.version
    model.with_policy(block={"card": "c1"}).save("s3://risk/models/cards")
    before = s3.keys("models/")
    (other := askance.train("s3://risk/log/**/*.parquet", **SETTINGS, seed=1)).save("s3://risk/models/cards")
    assert len(s3.keys("models/")) == len(before) and s3.keys("models/") != before
    outcomes = [run("score", "s3://risk/models/cards", "s3://risk/new/*.csv", "--out", "s3://risk/out/scores.parquet")]
    outcomes.append(run("evaluate", "s3://risk/models/cards", "s3://risk/new", "--out", "s3://risk/out/evaluation"))
    assert [each.status for each in outcomes] == [0, 0], outcomes
    assert other.spec.block == {"card": ["c1"]}
    assert_frame_equal(read("s3://risk/out/scores.parquet"), other.score(LOG[2500:]))
    assert s3.keys("out/") == ["out/evaluation.html", "out/evaluation.json", "out/scores.parquet"]
    assert not list(Path().iterdir())
    assert all(s3.SECRET.encode() not in each.read_bytes() for each in Remote.at("s3://risk/models").listed())
    assert "local folder" in run("score", "s3://risk/models/cards", "s3://risk/new", "--out", "a.csv", "--remember").err
    assert (
        "one of the inputs"
        in run("score", "s3://risk/models/cards", "s3://risk/whole.csv", "--out", "s3://risk/whole.csv").err
    )


@pytest.mark.parametrize("name", ["whole.csv", "whole.parquet"])
def test_a_cluster_reads_slices_of_an_object_and_writes_a_folder(s3, model, name, monkeypatch):
    monkeypatch.setattr("askance.sources.inputs.CELLS_PER_PART", 7000)
    with askance.Cluster("local") as cluster:
        assert cluster.score(model, f"s3://risk/{name}", out=f"s3://risk/parts/{name[6:]}/") == 3000
        with pytest.raises(AskanceError, match="holds files"):
            cluster.score(model, f"s3://risk/{name}", out="s3://risk/log")
    assert len(s3.keys(f"parts/{name[6:]}/")) > 2
    assert_frame_equal(read(f"s3://risk/parts/{name[6:]}"), model.score(LOG))


def test_failures_are_named_and_leave_nothing_half_written(s3, model, monkeypatch):
    for address, message in (
        ("risk/none", "no data file"),
        ("absent/a.csv", "404"),
        ("key:secret@risk/a", "Leave cred"),
    ):
        with pytest.raises(AskanceError, match=message):
            model.score(f"s3://{address}")
    source = sources_of("s3://risk/new/old/day1.csv")[0]
    askance.write(LOG, "s3://risk/new/old/day1.csv")
    with pytest.raises(AskanceError, match="changed by someone else"):
        source.read(Hints())

    def failing(remote, *arguments, put=Remote.put):
        is_last = remote.name in ("askance-00001.parquet", "model.json")
        put(Remote("s3://absent", "x") if is_last else remote, *arguments)

    with patch.object(Remote, "put", failing):
        for write in (
            lambda: write_parts([LOG, LOG], "s3://risk/failed/parts"),
            lambda: model.save("s3://risk/failed/model"),
        ):
            with pytest.raises(AskanceError, match="Cannot write"):
                write()
    assert s3.keys("failed") == []

    s3.client.post("/moto-api/reset-auth", content=b"0")  # From here on it checks credentials, and knows none.
    with pytest.raises(AskanceError, match=r"403|InvalidAccessKeyId") as refusal:
        model.score("s3://risk/whole.csv")
    s3.client.post("/moto-api/reset-auth", content=b"inf")
    assert s3.SECRET not in str(refusal.value)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(AskanceError, match="no whole answer came"):
        model.score("s3://risk/whole.csv")
