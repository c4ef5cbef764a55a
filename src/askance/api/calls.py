"""The public calls that start from raw data."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from askance.api.arguments import Job, SpecLike
from askance.api.keywords import Data, Duration, HistorySettings, Names, Place, Settings, with_keywords
from askance.basics.errors import AskanceError, announce
from askance.basics.masking import masked
from askance.sources.databases import IfExists
from askance.sources.inputs import listed
from askance.sources.output import write_table, write_text
from askance.sources.sql import with_query
from askance.spec import Schema, Spec, spec_text

if TYPE_CHECKING:  # Each call imports what it needs, so that `history` does not wait for LightGBM.
    from askance.api.model import Model
    from askance.report.comparison import Comparison
    from askance.report.results import Profile


@with_keywords
def train(
    data: Data, labels: Any = None, *, spec: SpecLike = None, cluster: str | None = None, **settings: Unpack[Settings]
) -> "Model":
    """Learn from events, and measure the result on rows that were set aside.

    Args:
        data: The events: a path, a glob, an address, a frame or an array, or a list of paths or frames.
        labels: A file or frame of labels by id, or an array with a label for each row. Leave it out if the events
            have a column of labels, and name that with `label`.
        spec: An askance.toml, or a `Spec`.
        cluster: A Dask scheduler's address, or "local".
        **settings: The keys of askance.toml, such as `label`, `time`, `keys` and `label_delay`. They override `spec`,
            and what neither gives is guessed. `weight` may be an array too. `query` is the SQL to run where `data` is
            a database, and `events` maps names to further tables of an entity's events.

    Example:
        >>> import askance
        >>> tables = askance.simulate("cards", rows=3000)
        >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
        >>> model.spec.time
        'paid_at'
    """
    from askance.api.model import Model
    from askance.learners.choice import learner_for
    from askance.training.pipeline import train_model

    job = Job(data, labels, spec, settings)
    learner = learner_for(job.spec, job.spec.seed)  # A wrong method fails before any source is opened.
    inputs = job.inputs()
    if cluster:
        from askance.cluster.connection import connected
        from askance.cluster.training import train_on_cluster

        with connected(cluster) as connection:
            trained = train_on_cluster(connection, inputs, job.spec, learner)
    else:
        trained = train_model(inputs, job.spec, learner)
    trained.metrics["data"] = masked(inputs.name)
    return Model(**vars(trained))


@with_keywords
def compare(
    data: Data,
    labels: Any = None,
    *,
    learners: Names = (),
    resamplings: Names = (),
    holdouts: float | Sequence[float] = (),
    curves: bool = True,
    spec: SpecLike = None,
    **settings: Unpack[Settings],
) -> "Comparison":
    """Judge several methods on the same rows, and say whether the winner leads by more than chance.

    Args:
        data: The events, as for `train`.
        labels: Their labels, as for `train`.
        learners: The learners to try. Without these or `resamplings`, the methods are the spec's `contenders`.
        resamplings: The ways of balancing the classes, each of which is tried with each learner.
        holdouts: The shares of rows to set aside. Each gives a comparison of its own.
        curves: Whether to fit on smaller samples too, for learning curves.
        spec: An askance.toml, or a `Spec`.
        **settings: As for `train`.

    Example:
        >>> import askance
        >>> tables = askance.simulate("cards", rows=3000)
        >>> result = askance.compare(tables["payments"], tables["chargebacks"], learners=["logistic", "outlier"])
        >>> result.data["splits"][0]["winner"] in result.summary()
        True
    """
    from askance.report.comparison import Comparison
    from askance.training.comparison import compare_methods, contenders_of

    job = Job(data, labels, spec, settings)
    if job.spec.is_unlabelled:
        raise AskanceError("Comparing needs labels. Say which column holds them, with --label COL.")
    contenders = contenders_of(job.spec, listed(learners), listed(resamplings))
    return Comparison(*compare_methods(job.inputs(), job.spec, contenders, listed(holdouts), curves))


def load(path: Place) -> "Model":
    """Open a saved model, and check every stored file against its checksum.

    Args:
        path: The model's folder, here or in an object store.

    Example:
        >>> import askance
        >>> tables = askance.simulate("cards", rows=3000)
        >>> askance.train(tables["payments"], tables["chargebacks"], learner="logistic").save("model")
        >>> askance.load("model").spec.amount
        'amount'
    """
    from askance.api.model import Model

    return Model.load(path)


@with_keywords
def init(
    data: Data, labels: Any = None, *, out: Place | None = None, spec: SpecLike = None, **settings: Unpack[Settings]
) -> Spec:
    """Guess each column's role without training.

    Args:
        data: The events, as for `train`.
        labels: Their labels, as for `train`.
        out: A new file, to which the guesses are written as commented TOML.
        spec: An askance.toml, or a `Spec`, whose roles are kept.
        **settings: As for `train`.

    Example:
        >>> import askance
        >>> tables = askance.simulate("cards", rows=3000)
        >>> askance.init(tables["payments"], tables["chargebacks"]).id
        'payment_id'
    """
    from askance.training.inspection import guess_spec

    if out is not None and Path(out).exists():
        raise AskanceError(f"{out} exists, and may hold your edits. Remove it, or choose another name with --out.")
    job = Job(data, labels, spec, settings)
    guessed, reasons, findings = guess_spec(job.inputs(), job.spec)
    announce(findings)
    if out is not None:
        write_text(spec_text(guessed.with_paths(lambda file: os.path.relpath(file, Path(out).parent)), reasons), out)
    return guessed


@with_keywords
def profile(data: Data, labels: Any = None, *, spec: SpecLike = None, **settings: Unpack[Settings]) -> "Profile":
    """Describe the data as `train` would read it.

    Args:
        data: The events, as for `train`.
        labels: Their labels, if there are any.
        spec: An askance.toml, or a `Spec`.
        **settings: As for `train`.

    Example:
        >>> import askance
        >>> payments = askance.simulate("cards", rows=3000)["payments"]
        >>> askance.profile(payments).data["events"] == len(payments)
        True
    """
    from askance.report.results import Profile
    from askance.training.inspection import profile_data

    job = Job(data, labels, spec, settings)
    task, result = profile_data(inputs := job.inputs(), job.spec)
    return Profile(task, result | {"data": inputs.name})


@with_keywords
def history(
    data: Data,
    *,
    time: str,
    key: Names,
    windows: Duration | Sequence[Duration] = ("1h", "1d", "7d"),
    values: Names = (),
    stats: Names | None = None,
    distinct: Names = (),
    **settings: Unpack[HistorySettings],
) -> pl.DataFrame:
    """Return each row's point-in-time aggregates over the earlier events of its key, in the data's own row order.

    Args:
        data: The events, as for `train`.
        time: The column that says when each event happened.
        key: The column whose events belong together. A list gives features for each, and "card+shop" is one key.
        windows: How far back each aggregate looks.
        values: The columns of numbers to aggregate.
        stats: The statistics. The default is the count, with the sum and the mean of any `values`.
        distinct: The columns whose different values are counted.
        **settings: How the data is written. Fraud statistics need `label`, and `label_delay` or `label_time`.

    Example:
        >>> import askance
        >>> frame = {"at": ["2025-01-01 10:00", *["2025-01-01 10:05"] * 2], "card": ["a"] * 3, "usd": [1, 2, 4]}
        >>> askance.history(frame, time="at", key="card", windows="1h", values="usd", stats="sum").to_series().to_list()
        [0.0, 1.0, 3.0]
    """
    from askance.features.standalone import history_frame

    data = with_query(data, settings.pop("query", None))
    spec = Spec.of({"time": time, "keys": listed(key), "windows": listed(windows), **settings})
    usual = ["count", "sum", "mean"] if values else ["count"]
    statistics = usual if stats is None else listed(stats)
    return history_frame(data, Schema.stated_in(spec), statistics, listed(values), listed(distinct))


def write(table: pl.DataFrame, out: Place, *, if_exists: IfExists = "fail") -> None:
    """Write scores or features whole or not at all.

    Args:
        table: What `score` or `features` returned.
        out: A file here or in an object store, or a database's table, written as ADDRESS#TABLE.
        if_exists: What to do where the table exists: "fail", "append" or "replace". A file is always replaced.

    Example:
        >>> import askance, polars
        >>> askance.write(polars.DataFrame({"id": ["p1"], "score": [0.2]}), "sqlite:///risk.db#scores")
    """
    write_table(table, out, if_exists=if_exists)


def demo(name: str = "cards", rows: int | None = None, out: Place = "askance-demo") -> "Model":
    """Simulate data, train on it, and score it.

    Args:
        name: Which data to simulate, as for `simulate`.
        rows: How many events.
        out: The folder for the data, the `model` and `scores.csv`.

    Example:
        >>> import askance
        >>> askance.demo(rows=2000).metrics["is_simulated"]
        True
    """
    from askance.model.kept_policy import is_edited
    from askance.recipes.demos import find_demo, write_demo_files

    recipe = find_demo(name)
    folder = Path(out)
    write_demo_files(name, rows, folder)
    model = train(recipe.path(recipe.files[0], folder), **recipe.with_files(recipe.train, folder))
    model.metrics["is_simulated"] = True
    model.save(folder / "model", discard_policy=not is_edited(folder / "model"))
    scores = model.score(recipe.path(recipe.scored, folder), **recipe.with_files(recipe.score, folder))
    write_table(scores, folder / "scores.csv")
    return model
