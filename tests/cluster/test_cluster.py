"""A real Dask scheduler with two worker processes, against one process."""

import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import Client
from helpers import figure, only, plain_log, schema_of
from polars.testing import assert_frame_equal
from servers import free_port, wait_for

import askance
from askance import AskanceError
from askance.basics.files import OnDisk
from askance.cluster.connection import Connection, connected
from askance.cluster.shuffle import received, shuffled
from askance.sources.inputs import cut_into_parts, sources_of
from askance.sources.table import read_table

pytestmark = pytest.mark.xdist_group("cluster")


class Scheduler:
    def __init__(self, folder):
        self.folder, self.processes, port = folder, [], free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.start("scheduler", "--port", port)

    def start(self, *words):
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        line = [sys.executable, "-m", "dask", *map(str, words), *local]
        self.processes.append(subprocess.Popen(line, cwd=self.folder, stderr=subprocess.DEVNULL))

    def add_worker(self):
        self.start("worker", self.address, "--nthreads", 1, "--no-nanny")


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    running = Scheduler(tmp_path_factory.mktemp("dask"))
    try:
        running.add_worker()
        running.add_worker()
        with Client(running.address, timeout=60, set_as_default=False) as running.client:
            running.client.wait_for_workers(2, 60)
            yield running
    finally:
        for process in running.processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(scheduler):
    with askance.Cluster(scheduler.address) as own:
        yield own


def as_files(frame, folder, count=5):
    folder.mkdir()
    for number, part in enumerate(frame.iter_slices(-(-frame.height // count))):
        part.write_csv(folder / f"{number}.csv") if number % 2 else part.write_parquet(folder / f"{number}.parquet")
    return folder


def awkward(payments):
    """Ties across files, a hot key, missing keys and times, and no order."""
    place = pl.int_range(pl.len())
    return payments.with_columns(
        pl.when(place % 97 > 0).then(pl.col("paid_at").dt.truncate("1d") + pl.duration(days=1)),
        card=pl.when(place % 2 == 0).then(pl.lit("hot")).when(place % 7 > 0).then("card"),
    ).sample(fraction=1, shuffle=True, seed=0)


@pytest.mark.parametrize(("senders", "receivers"), [(3, 4), (1, 1), (7, 10), (1, 5), (6, 1)])
def test_relays_bring_each_piece_once_and_in_order(scheduler, monkeypatch, senders, receivers):
    monkeypatch.setattr("askance.cluster.shuffle._MOST_PAIRS", 0)
    table = np.arange(senders * receivers).reshape(senders, receivers)
    met = shuffled(Connection(scheduler.client), list, [(row,) for row in table], receivers)
    assert [received(scheduler.client.gather(bundles)) for bundles in met] == table.T.tolist()


def test_features_and_scores_equal_one_processs(cluster, model, cards, tmp_path, monkeypatch):
    monkeypatch.setattr("askance.cluster.shuffle._MOST_PAIRS", 0)
    new = awkward(cards[1])
    files = as_files(pl.concat([new, new[:50], cards[0][-60:]]), tmp_path / "new")  # With repeats, and known events.
    labels = pl.concat([cards[0].filter(fraud=1)[-20:], new[:30]]).select("payment_id", fraud=1 - pl.col("fraud"))
    options = {"labels": labels, "allow_gap": True}
    assert len(cut_into_parts(sources_of(files))) == 5
    assert_frame_equal(cluster.features(model, files, **options), model.features(files, **options), check_exact=True)
    limited = model.with_policy(
        decisions={"fee": 500, "review": 1, "capacity": 7}, rules=[{"when": "card_count_2h > 28", "then": "block"}]
    )
    expected = limited.score(files, **options)
    assert_frame_equal(cluster.score(limited, files, **options), expected, check_exact=True)
    assert expected["decision"].n_unique() == 3


def test_remembering_and_gaps(cluster, saved_model, model, cards, tmp_path, monkeypatch):
    monkeypatch.setattr("askance.model.folder._MOST_HELD", 0)
    on_disk = askance.load(saved_model)
    assert isinstance(on_disk.history.parts[0], OnDisk)
    with pytest.raises(AskanceError, match="--allow-gap"):
        cluster.score(on_disk, cards[1][600:])
    cluster.score(on_disk, as_files(cards[1][:600], tmp_path / "first"), remember=True)
    on_disk.save(tmp_path / "model")
    assert_frame_equal(
        askance.load(tmp_path / "model").score(cards[1][600:]), model.score(cards[1])[600:], check_exact=True
    )


@pytest.mark.parametrize("with_ids", [True, False])
def test_with_equal_samples_training_matches(scheduler, cards, tmp_path, with_ids):
    past, settings = (
        awkward(cards[0][:3000]),
        {"keys": ["card", "merchant"], "label_delay": "3d", "parameters": {"rounds": 20}},
    )
    if with_ids:
        past, settings["labels"] = pl.concat([past, past[:9]]).drop("fraud"), past.filter(fraud=1).select("payment_id")
    else:
        past, settings["label"] = past.drop("payment_id"), "fraud"
    files = as_files(past, tmp_path / "past")
    ours, expected = askance.train(files, cluster=scheduler.address, **settings), askance.train(files, **settings)
    assert ours.spec == expected.spec
    assert ours.metrics["figures"] == expected.metrics["figures"]
    new = cards[0][2800:3400]
    assert_frame_equal(ours.features(new), expected.features(new), check_exact=True)
    assert_frame_equal(ours.score(new), expected.score(new), check_exact=True)


def test_a_sample_has_all_positives_and_weights_that_restore_the_rate(scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr("askance.cluster.sampling.MOST_OTHERS", 2000)
    log = plain_log(20_000, rate=0.02)
    features = only("signal") | {"count": {"stat": "count", "by": ["card"], "window": "all"}}
    settings = {"label": "fraud", "features": features, "learner": "logistic", "cluster": scheduler.address}
    for labels in (None, log.select("id", "fraud")):
        model = askance.train(
            as_files(log.drop("fraud") if labels is not None else log, tmp_path / str(labels is None)),
            labels=labels,
            **settings,
        )
        assert model.metrics["rows"]["positive"] == log["fraud"].sum()
        assert (model.metrics["findings"], model.history.rows) == ([], 20_000)
        assert model.score(log)["score"].mean() == pytest.approx(log["fraud"].mean(), rel=0.2)
        assert model.learner.encoder.centre[1] > 5  # The median count, in the whole log and not in the sample.
        assert figure(model) > 0.8
    with pytest.raises(AskanceError, match="was trained on 20,000"):
        model.evaluate(log)


@pytest.mark.parametrize("demo", ["bids", "driving"])
def test_entities(scheduler, cluster, tmp_path, demo, monkeypatch):
    tables, settings = (
        askance.simulate(demo, 12_000 if demo == "bids" else 20_000),
        {"recipe": demo, "learner": "logistic"},
    )
    if demo == "bids":
        cuts = np.quantile(tables["bids"]["time"], np.linspace(0.3, 1, len(tables["train"]))).astype(np.int64)
        past, new, options = tables["bids"][:9000], tables["bids"][8000:], {"entities": tables["test"]}
        settings["labels"] = tables["train"].with_columns(as_of=cuts)
    else:
        past, new, options = tables["train"], pl.concat([tables["test"], tables["train"][:500].drop("Y")]), {}
    past, new = as_files(past, tmp_path / "past"), as_files(new, tmp_path / "new")
    expected = askance.train(past, **settings)
    assert_frame_equal(cluster.features(expected, new, **options), expected.features(new, **options), check_exact=True)
    assert_frame_equal(cluster.score(expected, new, **options), expected.score(new, **options), check_exact=True)
    monkeypatch.setattr("askance.cluster.sampling.MOST_OTHERS", 2000)  # Profiles come from all events even so.
    ours = askance.train(past, cluster=scheduler.address, **settings, spec=expected.spec)
    assert_frame_equal(ours.score(new, **options), expected.score(new, **options), check_exact=True)


def test_a_worker_killed_mid_job_changes_nothing(scheduler, cluster, model, cards, tmp_path):
    files, killed = as_files(awkward(cards[1]), tmp_path / "new", 12), []

    def kill():
        wait_for(lambda: min(map(len, scheduler.client.has_what().values())) > 8)
        scheduler.processes[1].kill()
        killed.append(time.monotonic())

    wait_for(lambda: not any(scheduler.client.has_what().values()))
    (killer := threading.Thread(target=kill)).start()
    scores, ended = cluster.score(model, files, allow_gap=True), time.monotonic()
    killer.join()
    assert killed[0] < ended
    assert_frame_equal(scores, model.score(files, allow_gap=True), check_exact=True)
    scheduler.add_worker()


def test_the_command_writes_files_and_folders_and_names_mistakes(run, saved_model, model, cards):
    as_files(cards[1], Path("new"))
    for out in ("scores", "scores", "scores.csv", "scores.parquet"):
        outcome = run("score", saved_model, "new", "--cluster", "local", "--out", out)
        assert outcome.out == f"Scored {len(cards[1]):,} rows: {out}\n"
        assert outcome.err == "Labels: '0', {} rows, good; '1', {} rows, fraud\n".format(
            *np.bincount(cards[1]["fraud"])
        )
        written = pl.read_csv(out) if "csv" in out else pl.read_parquet(out)
        assert_frame_equal(written.drop("reasons"), model.score(cards[1]).drop("reasons"))
    assert "left alone" in run("features", saved_model, "new", "--cluster", "local", "--out", "new").err
    cards[1].drop("card").write_csv("bad.csv")
    outcome = run("score", saved_model, "bad.csv", "--cluster", "local", "--out", "more")
    assert (outcome.status, outcome.err.count("\n"), "'card'" in outcome.err) == (2, 1, True)
    assert not [*Path().glob("*more*")]


def test_an_unreachable_scheduler_is_a_quick_clear_error(run, saved_model, monkeypatch):
    monkeypatch.setattr("askance.cluster.connection._PATIENCE", 1)
    outcome = run("score", saved_model, "new.csv", "--cluster", f"127.0.0.1:{free_port()}", "--out", "s.csv")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert "No Dask scheduler" in outcome.err


@pytest.mark.parametrize("name", ["log.csv", "log.parquet", "log.jsonl"])
def test_a_large_file_is_cut_between_rows(tmp_path, monkeypatch, name):
    monkeypatch.setattr("askance.sources.inputs.CELLS_PER_PART", 700)
    log, path, spec = plain_log().with_columns(note=pl.format('a "{}"\nb,\nc', "id")), tmp_path / name, schema_of()
    getattr(log, {"csv": "write_csv", "parquet": "write_parquet", "jsonl": "write_ndjson"}[name[4:]])(path)
    parts = [pl.DataFrame(read_table(part, spec).columns) for part in cut_into_parts(sources_of(path))]
    assert len(parts) > 5
    assert_frame_equal(pl.concat(parts), pl.DataFrame(read_table(sources_of(path), spec).columns))


def test_a_title_as_wide_as_the_table_is_no_header(tmp_path, monkeypatch):
    monkeypatch.setattr("askance.sources.inputs.CELLS_PER_PART", 700)
    (tmp_path / "log.csv").write_text("Report,,,,,page 1\n" + plain_log().write_csv())
    assert len(cut_into_parts(sources_of(tmp_path / "log.csv"))) == 1


@pytest.mark.parametrize("in_one_file", [True, False])
def test_spellings_are_settled_from_the_whole_input(cluster, model, cards, tmp_path, monkeypatch, in_one_file):
    """Some parts have only amounts like 1.250, and only days up to the 12th."""
    monkeypatch.setattr("askance.sources.inputs.CELLS_PER_PART", 700)
    new = cards[1].with_columns(
        pl.col("paid_at").dt.strftime("%d/%m/%Y %H:%M:%S"),
        amount=pl.when(pl.int_range(pl.len()) < 200).then(pl.lit("12,34")).otherwise(pl.lit("1.250")),
    )
    for number, part in enumerate(new.iter_slices(new.height if in_one_file else 100)):
        part.write_csv(tmp_path / f"{number}.csv", separator=";")
    expected = model.features(tmp_path)
    assert expected["amount"][-1] == 1250
    assert_frame_equal(cluster.features(model, tmp_path), expected, check_exact=True)


def test_a_row_exported_again_with_its_label_is_sampled_as_one_fraud(scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr("askance.cluster.sampling.MOST_OTHERS", 1000)
    log = plain_log(3000)
    files = as_files(
        pl.concat([log[:1500].with_columns(pl.col("fraud") * 0), log[1500:], log[:1500]]), tmp_path / "log"
    )
    settings = {"label": "fraud", "id": "id", "features": only("signal"), "learner": "logistic"}
    split = askance.train(files, cluster=scheduler.address, **settings).metrics["split"]
    assert split["fit"]["positive"] + split["reported"]["positive"] == log["fraud"].sum()


def test_a_folder_of_parts_keeps_its_place_and_its_permissions(cluster, model, cards, tmp_path):
    (tmp_path / "disk").mkdir(0o700)
    (tmp_path / "scores.2024-02").symlink_to("disk")
    cluster.score(model, cards[1][:50], out=tmp_path / "scores.2024-02")
    assert pl.read_parquet(tmp_path / "disk").height == 50
    assert ((tmp_path / "disk").stat().st_mode & 0o777, len([*tmp_path.iterdir()])) == (0o700, 2)


def test_a_job_too_large_for_memory_says_so_before_reading(run, monkeypatch):
    monkeypatch.setattr("askance.sources.memory._SMALLEST_CHECKED", 0)
    monkeypatch.setattr("askance.sources.memory.memory_size", lambda: 100_000)
    plain_log().write_csv("log.csv")
    outcome = run("train", "log.csv", "--label", "fraud", "--out", "model")
    assert outcome.status == 2
    assert "--cluster local" in outcome.err


def test_a_label_files_mistakes_name_no_row_that_is_not_its_own(cluster, model, cards, tmp_path, caplog):
    labels = cards[0][:40].select("payment_id", fraud=pl.lit("1"))
    pl.concat([labels, labels[:1].with_columns(payment_id=pl.lit("nobody"))]).write_csv(tmp_path / "labels.csv")
    cluster.score(model, cards[1][:50], labels=tmp_path / "labels.csv")
    assert "labels.csv, 'nobody'" in caplog.text


def test_another_version_a_lost_last_worker_and_a_dead_scheduler_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr("askance.cluster.connection._PATIENCE", 1)
    own = Scheduler(tmp_path)
    try:
        own.add_worker()
        with Client(own.address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(1, 60)
            client.run(exec, "import importlib.metadata as m; m.real = m.distribution; m.distribution = None")
            with pytest.raises(AskanceError, match=r"has no askance. Install askance=="), connected(own.address):
                pass
            client.run(exec, "import importlib.metadata as m; m.distribution = m.real")
        monkeypatch.setattr("askance.cluster.connection._WAIT_FOR_WORKERS", 1)
        with pytest.raises(AskanceError, match="is gone"), connected(own.address) as connection:
            own.processes[1].kill()
            with pytest.raises(AskanceError, match="lost its last worker"):
                connection.result(connection.task(abs, -1))
            own.processes[0].kill()
            connection.result(connection.task(abs, -2))
    finally:
        for process in own.processes:
            process.kill()
            process.wait()
