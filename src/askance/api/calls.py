"""The public calls."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from askance.basics.errors import AskanceError, announce
from askance.basics.files import replacing
from askance.basics.masking import masked
from askance.sources.files import is_path
from askance.sources.inputs import Inputs, listed
from askance.spec import Schema, Spec, read_spec, spec_text

if TYPE_CHECKING:  # Each call imports what it needs, so that `history` does not wait for LightGBM.
    from askance.api.model import Model
    from askance.metrics.results import DecisionRecord
    from askance.report.comparison import Comparison
    from askance.report.results import Profile
    from askance.stores.log import Store

Place = str | os.PathLike  # A path, or a Redis address where it names a service's state.
SpecLike = Spec | Place | None
Address = str | None  # A Dask scheduler's address, or "local".


def train(
    data: Any, *, spec: SpecLike = None, join: Any = None, labels: Any = None, cluster: Address = None, **settings: Any
) -> "Model":
    """Learn from events. `data`, `join` and `labels` are paths, globs or frames, or lists of them.

    `settings` are the keys of askance.toml, such as `label`, `time`, `keys` and `label_delay`. They override `spec`.
    What neither gives is guessed. `cluster` is a Dask scheduler's address, or "local".
    """
    from askance.api.model import Model
    from askance.learners.choice import learner_for
    from askance.training.pipeline import train_model

    given = _spec(spec, join, labels, settings)
    learner = learner_for(given, given.seed)  # A wrong method fails before any source is opened.
    inputs = _inputs(data, join, labels, given)
    if cluster:
        from askance.cluster.connection import connected
        from askance.cluster.training import train_on_cluster

        with connected(cluster) as connection:
            trained = train_on_cluster(connection, inputs, given, learner)
    else:
        trained = train_model(inputs, given, learner)
    trained.metrics["data"] = masked(inputs.name)
    return Model(**vars(trained))


def compare(
    data: Any,
    *,
    learners: str | Sequence[str] = (),
    resamplings: str | Sequence[str] = (),
    holdouts: float | Sequence[float] = (),
    curves: bool = True,
    spec: SpecLike = None,
    join: Any = None,
    labels: Any = None,
    **settings: Any,
) -> "Comparison":
    """Judge each learner with each resampling on the same rows, for each share of rows held out.

    Without `learners` or `resamplings`, the methods are the spec's `contenders`. The rest is as for `train`.
    """
    from askance.report.comparison import Comparison
    from askance.training.comparison import compare_methods, contenders_of

    given = _spec(spec, join, labels, settings)
    if given.is_unlabelled:
        raise AskanceError("Comparing needs labels. Say which column holds them, with --label COL.")
    contenders = contenders_of(given, listed(learners), listed(resamplings))
    return Comparison(*compare_methods(_inputs(data, join, labels, given), given, contenders, listed(holdouts), curves))


def load(path: Place) -> "Model":
    """Open a model folder, and check every stored file against its checksum."""
    from askance.api.model import Model

    return Model.load(path)


def init(
    data: Any, *, out: Place | None = None, spec: SpecLike = None, join: Any = None, labels: Any = None, **settings: Any
) -> Spec:
    """Guess each column's role. With `out`, write them as a commented TOML file, which must be new."""
    from askance.training.inspection import guess_spec

    if out is not None and Path(out).exists():
        raise AskanceError(f"{out} exists, and may hold your edits. Remove it, or choose another name with --out.")
    given = _spec(spec, join, labels, settings)
    guessed, reasons, findings = guess_spec(_inputs(data, join, labels, given), given)
    announce(findings)
    if out is not None:
        text = spec_text(guessed.with_paths(lambda file: os.path.relpath(file, Path(out).parent)), reasons)
        with replacing(Path(out)) as file:
            file.write(text.encode())
    return guessed


def profile(data: Any, *, spec: SpecLike = None, join: Any = None, labels: Any = None, **settings: Any) -> "Profile":
    """Describe the data as `train` would read it. A label is optional."""
    from askance.report.results import Profile
    from askance.training.inspection import profile_data

    given = _spec(spec, join, labels, settings)
    task, result = profile_data(inputs := _inputs(data, join, labels, given), given)
    return Profile(task, result | {"data": inputs.name})


def history(
    data: Any,
    *,
    time: str,
    key: str | Sequence[str],
    windows: str | Sequence[str] = ("1h", "1d", "7d"),
    values: str | Sequence[str] = (),
    stats: str | Sequence[str] | None = None,
    distinct: str | Sequence[str] = (),
    **settings: Any,
) -> pl.DataFrame:
    """Return each row's point-in-time aggregates over the earlier events of its key, in the frame's own row order.

    A list of keys gives features for each; "card+shop" is one composite key. Fraud statistics need `label`, and
    `label_delay` or `label_time`.

    >>> frame = {"at": ["2025-01-01 10:00", *["2025-01-01 10:05"] * 2], "card": ["a"] * 3, "usd": [1, 2, 4]}
    >>> history(frame, time="at", key="card", windows="1h", values="usd", stats="sum").to_dict(as_series=False)
    {'card_usd_sum_1h': [0.0, 1.0, 3.0]}
    """
    from askance.features.standalone import history_frame

    spec = Spec.of({"time": time, "keys": listed(key), "windows": listed(windows), **settings})
    usual = ["count", "sum", "mean"] if values else ["count"]
    statistics = usual if stats is None else listed(stats)
    return history_frame(data, Schema.stated_in(spec), statistics, listed(values), listed(distinct))


def serve(
    model: Place,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    state: Place | None = None,
    token: str | None = None,
    score_token: str | None = None,
    retention: str | None = None,
    shadows: Place | Sequence[Place] = (),
    traffic: Iterable[Mapping] = (),
) -> None:
    """Serve a model folder until interrupted. `state` is a folder or a Redis address; by default, MODEL-state.

    The `token` opens everything, and the `score_token` can only score and label.
    `shadows` are other model folders, or policy files for this model. They score every event, and decide nothing.
    """
    from askance.model.folder import switch_watcher
    from askance.service.guard import Tokens
    from askance.service.server import Served, run_service

    loaders = [partial(_load_shadow, model, each) for each in listed(shadows)]
    served = Served(partial(load, model), switch_watcher(Path(model)), loaders)
    run_service(served, host, port, state or _usual_state(model), Tokens(token, score_token), retention, traffic)


def export(
    model: Place, *, state: Place | None = None, only_labels: bool = False, label_delay: str | None = None
) -> pl.DataFrame:
    """Return a service's logged events with their labels and decisions, or the labels alone. It may be running.

    An allowed event without a label is good after the `label_delay`: by default the model's, or else 90 days.
    """
    from askance.live.export import export_events, export_labels

    loaded = load(model)
    with _visiting(model, state) as store:
        return export_labels(loaded, store) if only_labels else export_events(loaded, store, label_delay)


def why(model: Place, id: Any, *, state: Place | None = None) -> "DecisionRecord":
    """Return a past decision as it was made: its input, features, version, policy and reasons, and what came since."""
    from askance.live.why import decision_record

    loaded = load(model)
    with _visiting(model, state) as store:
        return decision_record(loaded, store, id)


def promote(new: Place, model: Place, *, take_policy: bool = False, discard_history: bool = False) -> "Model":
    """Replace the model in a served folder, in one step that a running service picks up. Return the new one.

    The folder's policy and remembered history carry over. With `take_policy`, the new decisions and rules are taken.
    """
    return load(new).promote(model, take_policy=take_policy, discard_history=discard_history)


def rollback(model: Place, *, discard_history: bool = False) -> "Model":
    """Undo the last promotion into a folder, in one step that a running service picks up. Return the model."""
    from askance.api.model import Model

    return Model.roll_back(model, discard_history=discard_history)


def forget(
    model: Place, keys: Mapping[str, Any] | Iterable[tuple[str, Any]], *, state: Place | None = None
) -> dict[str, int | None]:
    """Erase some columns' values from a model folder and its service's state. Return how many events each lost."""
    from askance.live.erasure import forget_in_state, subjects_in_model
    from askance.model.folder import locked
    from askance.model.forgetting import read_key
    from askance.stores.opening import folder_of

    with locked(Path(model)), ExitStack() as stack:
        loaded = load(model)
        pairs = list(keys.items() if isinstance(keys, Mapping) else keys)
        traces = [read_key(loaded, *pair) for pair in pairs]
        subjects = subjects_in_model(loaded, traces)
        place = state or _usual_state(model)
        store = None
        if state or Path(place).exists():
            store = stack.enter_context(_visiting(model, place))
        remembered = sum(loaded.forget(*pair) for pair in pairs)
        loaded.save(model)  # First, because a running service loads it when it sees the erasure in its log.
        logged = forget_in_state(loaded, store, folder_of(place), traces, subjects) if store else None
    return {"history": remembered, "state": logged}


def demo(name: str = "cards", rows: int | None = None, out: Place = "askance-demo") -> "Model":
    """Simulate data into `out`, train on it, and write `model` and `scores.csv` there."""
    from askance.model.kept_policy import is_edited
    from askance.recipes.demos import find_demo, write_demo_files
    from askance.sources.output import write_table

    recipe = find_demo(name)
    folder = Path(out)
    write_demo_files(name, rows, folder)
    model = train(recipe.path(recipe.files[0], folder), **recipe.with_files(recipe.train, folder))
    model.metrics["is_simulated"] = True
    model.save(folder / "model", discard_policy=not is_edited(folder / "model"))
    scores = model.score(recipe.path(recipe.scored, folder), **recipe.with_files(recipe.score, folder))
    write_table(scores, folder / "scores.csv")
    return model


def _load_shadow(model: Place, other: Place) -> "Model":
    return load(model).challenger(other)


def _visiting(model: Place, state: Place | None) -> "closing[Store]":
    """Open a service's state beside it."""
    from askance.stores.opening import open_store

    return closing(open_store(state or _usual_state(model), must_exist=True, is_guest=True))


def _usual_state(model: Place) -> str:
    """The state lies beside the model rather than in it, so that it outlives a model that is replaced."""
    return f"{os.path.abspath(model)}-state"  # noqa: PTH100


def _spec(source: SpecLike, join: Any, labels: Any, settings: Mapping[str, Any]) -> Spec:
    """Combine the recipe, the spec and the keyword arguments into the user's settings, which nothing changes later."""
    base = Spec.of({}) if source is None else source if isinstance(source, Spec) else read_spec(Path(source))
    given = {name: value for name, value in settings.items() if value is not None}
    if "recipe" in given:
        from askance.recipes.catalogue import recipe_spec

        own = base.overridden(given)
        given["insisted"] = [*(own.keys or []), *own.drop, *own.types, *own.missing]
        base = recipe_spec(given["recipe"]).replace(**{name: getattr(base, name) for name in base.settings()})
    if join is not None:
        given["join"] = [os.fspath(each) for each in listed(join) if is_path(each)]
    if labels is not None:
        files = [os.fspath(each) for each in listed(labels) if is_path(each)]
        given["labels"] = files if len(files) > 1 else next(iter(files), None)
    spec = base.overridden(given)
    if spec.needs_no_label and spec.label is None and labels is None and not spec.labels:
        spec = spec.replace(label="")
    if spec.is_unlabelled and (spec.resampling != "none" or spec.search or spec.budget):
        raise AskanceError("Resampling and search need labels. Leave them out, or name the label with --label COL.")
    return spec


def _inputs(data: Any, join: Any, labels: Any, spec: Spec) -> Inputs:
    return Inputs.of(data, spec.join if join is None else join, (spec.labels or None) if labels is None else labels)
