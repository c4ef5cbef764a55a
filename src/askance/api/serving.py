"""The public calls that serve a model folder, or work beside its service."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from askance.api.calls import load
from askance.api.keywords import Place
from askance.sources.inputs import listed

if TYPE_CHECKING:
    from askance.api.model import Model
    from askance.metrics.results import DecisionRecord
    from askance.stores.log import Store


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
    """Score events over HTTP and show the review console, until the process is interrupted.

    Args:
        model: The model's folder.
        host: Where to listen. Any address but loopback needs a `token`.
        port: The port, or 0 for any free one.
        state: The service's log: a folder or a Redis address. The default is the folder MODEL-state.
        token: The secret that opens everything.
        score_token: A second secret, which can only score and label.
        retention: How long logged entries are kept, such as "400d". The default is for ever.
        shadows: Other model folders, or policy files for this model. They score every event, and decide nothing.
        traffic: Events to score at a steady pace, as the demo does.

    Example:
        >>> import askance
        >>> askance.serve("model", port=8000)  # doctest: +SKIP
    """
    from askance.model.folder import require_local, switch_watcher
    from askance.service.guard import Tokens
    from askance.service.server import Served, run_service

    require_local(Path(model))
    loaders = [partial(_load_shadow, model, each) for each in listed(shadows)]
    served = Served(partial(load, model), switch_watcher(Path(model)), loaders)
    run_service(served, host, port, state or _usual_state(model), Tokens(token, score_token), retention, traffic)


def export(
    model: Place, *, state: Place | None = None, only_labels: bool = False, label_delay: str | None = None
) -> pl.DataFrame:
    """Return a service's logged events with their labels and decisions. The service may be running.

    Args:
        model: The model's folder.
        state: The service's log: a folder or a Redis address. The default is the folder MODEL-state.
        only_labels: Whether to return the label records alone.
        label_delay: After how long an allowed event without a label is good. The default is the model's, or 90 days.

    Example:
        >>> import askance
        >>> tables = askance.simulate("cards", rows=3000)
        >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
        >>> model.save("model")
        >>> with model.live("model-state") as live:
        ...     answer = live.score(tables["new_payments"].row(0, named=True))
        >>> len(askance.export("model"))
        1
    """
    from askance.live.export import export_events, export_labels

    loaded = load(model)
    with _visiting(model, state) as store:
        return export_labels(loaded, store) if only_labels else export_events(loaded, store, label_delay)


def why(model: Place, id: Any, *, state: Place | None = None) -> "DecisionRecord":
    """Return a past decision as it was made: its input, features, version, policy and reasons, and what came since.

    Args:
        model: The model's folder.
        id: The event's id, or an entity for its latest event.
        state: The service's log: a folder or a Redis address. The default is the folder MODEL-state.

    Example:
        >>> import askance
        >>> tables = askance.simulate("cards", rows=3000)
        >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
        >>> model.save("model")
        >>> with model.live("model-state") as live:
        ...     answer = live.score(tables["new_payments"].row(0, named=True))
        >>> askance.why("model", answer["id"])["score"] == answer["score"]
        True
    """
    from askance.live.why import decision_record

    loaded = load(model)
    with _visiting(model, state) as store:
        return decision_record(loaded, store, id)


def promote(new: Place, model: Place, *, take_policy: bool = False, discard_history: bool = False) -> "Model":
    """Replace the model in a served folder, in one step that a running service picks up, and return the new one.

    Args:
        new: The folder of the model that takes over.
        model: The served folder. Its policy and its remembered history carry over.
        take_policy: Whether to take the new model's decisions and rules instead.
        discard_history: Whether to drop what the folder's model has remembered.

    Example:
        >>> import askance
        >>> tables = askance.simulate("cards", rows=3000)
        >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
        >>> model.save("model")
        >>> askance.train(tables["payments"], tables["chargebacks"], learner="outlier").save("new")
        >>> askance.promote("new", "model").spec.learner
        'outlier'
    """
    return load(new).promote(model, take_policy=take_policy, discard_history=discard_history)


def rollback(model: Place, *, discard_history: bool = False) -> "Model":
    """Undo the last promotion into a folder, in one step that a running service picks up, and return the model.

    Args:
        model: The served folder.
        discard_history: Whether to drop what has been remembered since the promotion.

    Example:
        >>> import askance
        >>> tables = askance.simulate("cards", rows=3000)
        >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
        >>> model.save("model")
        >>> askance.train(tables["payments"], tables["chargebacks"], learner="outlier").save("new")
        >>> askance.promote("new", "model").spec.learner
        'outlier'
        >>> askance.rollback("model").spec.learner
        'logistic'
    """
    from askance.api.model import Model

    return Model.roll_back(model, discard_history=discard_history)


def forget(
    model: Place, keys: Mapping[str, Any] | Iterable[tuple[str, Any]], *, state: Place | None = None
) -> dict[str, int | None]:
    """Erase some keys from a model folder and its service's log, and return how many events each of the two lost.

    Args:
        model: The model's folder.
        keys: The values to erase, each with its column.
        state: The service's log: a folder or a Redis address. The default is the folder MODEL-state.

    Example:
        >>> import askance
        >>> tables = askance.simulate("cards", rows=3000)
        >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
        >>> model.save("model")
        >>> askance.forget("model", {"card": tables["payments"]["card"][0]})["history"] > 0
        True
    """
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


def _load_shadow(model: Place, other: Place) -> "Model":
    return load(model).challenger(other)


def _visiting(model: Place, state: Place | None) -> "closing[Store]":
    """Open a service's state beside it."""
    from askance.stores.opening import open_store

    return closing(open_store(state or _usual_state(model), must_exist=True, is_guest=True))


def _usual_state(model: Place) -> str:
    """The state lies beside the model rather than in it, so that it outlives a model that is replaced."""
    return f"{os.path.abspath(model)}-state"  # noqa: PTH100
