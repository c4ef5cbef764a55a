"""Every kind of feature gives the same values in batch, live and on a cluster, for events and entities."""

from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from helpers import QUICK, START, plain_log
from polars.testing import assert_frame_equal

import askance
from askance import AskanceError
from askance.features.graph.entity_kind import AccountKind
from askance.features.graph.event_kind import GraphKind
from askance.features.kind import FeatureKind, Proposal
from askance.features.registry import KINDS
from askance.spec.feature import Feature
from askance.tasks.per_entity import PerEntity
from askance.tasks.per_event import PerEvent

PAST, NEW = 600, 12
PARTS = {"by": ["shop"], "of": "amount", "window": "1h", "at": "2"}
TRIPS = {"latitude": "lat", "longitude": "lon", "heading": "turn", "height": "turn", "phone": "amount > 30"}
CASES = [(kind, unit) for kind in KINDS for unit in kind.units]


def name_of(case):
    return getattr(case, "__name__", type(case).__name__)


def some_kind(unit):
    """The first that reads other events."""
    return next(kind for kind in KINDS if kind.units == (unit,))


def simulated_log(has_ids):
    """Its times have ties, its keys and amounts have blanks, and a card is bad or good throughout."""
    random = np.random.default_rng(0)
    rows = PAST + NEW
    cards = random.integers(0, 60, rows)
    log = pl.DataFrame(
        {
            "id": [f"t{number}" for number in range(rows)],
            "at": START + 60 * np.sort(random.integers(0, 400, rows)),
            "card": [f"c{number}" for number in cards],
            "shop": [f"s{number}" if number else None for number in random.integers(0, 9, rows)],
            "amount": [float(number) or None for number in random.integers(0, 50, rows)],
            "payee": [f"c{number}" if number else None for number in np.random.default_rng(1).integers(0, 70, rows)],
            "lat": 50 + random.random(rows) / 100,
            "lon": 8 + random.random(rows) / 100,
            "turn": random.integers(0, 360, rows),
            "fraud": cards % 4 == 0,
            "memo": [" ".join(random.choice(["rent", "May 5", "午饭", "gift!"], size)) or None for size in cards % 5],
        }
    )
    return log if has_ids else log.drop("id")


def settings_for(kind, unit, log):
    """One feature of each of the kind's forms, and nothing else."""
    features = {
        f"{series}_{stat}": {"stat": stat, "series": series, **{part: PARTS[part] for part in parts}}
        for (series, stat), parts in kind.forms.items()
    }
    for feature in features.values():
        feature |= {"of": "memo"} if feature["stat"].startswith("text_") else {}
    two_sided = isinstance(kind, GraphKind | AccountKind)
    for feature in features.values():
        if two_sided:
            feature |= {part: own for part, own in (("by", ["card"]), ("of", "shop")) if part in feature}
    roles = {
        "parties": ["card", "payee"] * two_sided,
        "id": "id" if "id" in log else "",
        "time": "at",
        "amount": "amount",
        "label": "fraud",
        "keys": ["shop"],
    }
    settings = {**roles, "features": features, "learner": "logistic"}
    if unit is PerEvent:
        return settings | {"label_delay": "10m"}
    labels = log.unique("card", keep="first", maintain_order=True).select(
        "card", "fraud", home="shop", limit="amount", note="memo"
    )
    own_columns = {"shop": "home", "amount": "limit", "memo": "note"} if PerEvent in kind.units else {}
    for feature in features.values():
        feature["by"] = [own_columns.get(name, name) for name in feature.get("by", [])]
        feature["of"] = own_columns.get(feature.get("of"), feature.get("of"))
    return settings | {"entity": "card", "labels": labels, "trips": TRIPS}


def as_scored(features, model):
    """The learner takes 32-bit floats."""
    return features.select(*model.spec.features).cast(pl.Float64).to_numpy().astype(np.float32)


def assert_parity(model, new):
    features = model.features(new)
    scores = model.score(new, explain=True)
    with askance.Cluster("local") as cluster:
        assert_frame_equal(cluster.features(model, new), features, check_exact=True)
        assert_frame_equal(cluster.score(model, new, explain=True), scores, check_exact=True)
    with model.live() as live:
        for number, event in enumerate(new.to_dicts()):
            tried = live.features(event)
            answer = live.score(event, explain=True, features=True)
            row = pl.int_range(pl.len()) == number
            if entity := model.spec.entity:  # An entity's live answer covers its events so far.
                row = pl.col(entity) == event[entity]
                features = model.features(new[: number + 1])
                scores = model.score(new[: number + 1], explain=True)
            assert tried == answer["features"]
            found = np.array([tried[name] for name in model.spec.features], np.float32)
            np.testing.assert_array_equal(found, as_scored(features.filter(row), model)[0], f"row {number}")
            assert answer["score"] == pytest.approx(scores.filter(row)["score"].item(), abs=1e-12)
            assert (answer["decision"], answer["reasons"]) == scores.filter(row)["decision", "reasons"].row(0)


def new_rows(log):
    """With copies of old events and of new ones."""
    past, later = log[:PAST], log[PAST:]
    return pl.concat([past[7:8], *[past[-1:]] * 3, later, later[-1:]])


@pytest.mark.parametrize("has_ids", [True, False], ids=["ids", "no ids"])
@pytest.mark.parametrize(("kind", "unit"), CASES, ids=name_of)
def test_batch_live_and_cluster_agree(kind, unit, has_ids):
    log = simulated_log(has_ids)
    settings = settings_for(kind, unit, log[:PAST])
    model = askance.train(log[:PAST], **settings)
    varied = model.features(log).select(pl.col(*model.spec.features).n_unique() > 2)
    assert varied.mean_horizontal().item() > 0.5
    assert_parity(model, new_rows(log))
    on_cluster = askance.train(log[:PAST], cluster="local", **settings)
    assert_frame_equal(on_cluster.score(new_rows(log)), model.score(new_rows(log)), check_exact=True)


@pytest.mark.parametrize("kind", [kind for kind, unit in CASES if unit is PerEvent], ids=name_of)
def test_the_default_way_of_scoring_live_serves_every_kind(kind, monkeypatch):
    monkeypatch.setattr(type(kind), "online", FeatureKind.online)
    log = simulated_log(True)
    assert_parity(askance.train(log[:560], **settings_for(kind, PerEvent, log)), log[555:])


def test_copies_without_an_id_count_up_across_a_restart(tmp_path):
    log = simulated_log(False)
    log = pl.concat([log, log[-1:].with_columns(shop=pl.lit("alone"))])
    model = askance.train(log, **settings_for(some_kind(PerEvent), PerEvent, log))
    counts = []
    for _ in range(3):
        with model.live(tmp_path) as live:
            counts.append(live.score(log.row(-1, named=True), features=True)["features"]["None_count"])
    assert counts == model.features(pl.concat([log[-1:]] * 3))["None_count"].to_list() == [0, 1, 2]


def test_an_id_that_the_history_holds_twice_is_found_live():
    log = simulated_log(True)
    model = askance.train(log[:PAST], **settings_for(some_kind(PerEvent), PerEvent, log))
    model.score(log[PAST : PAST + 1].with_columns(id=pl.lit("t300"), shop=pl.lit("other")), remember=True)
    assert_parity(model, pl.concat([log[300:301], log[PAST + 1 :]]))


def test_a_model_refuses_the_same_gaps_wherever_it_was_trained(monkeypatch):
    monkeypatch.setattr("askance.cluster.sampling.MOST_OTHERS", 15)
    place = pl.int_range(pl.len())
    log = simulated_log(True).with_columns(fraud=place % 60 == 0, at=START + 600 * place + 60 * (place > 333))
    late = log[-1:].with_columns(id=pl.lit("late"), at=pl.col("at") + 4 * 3600)
    for cluster in (None, "local"):
        model = askance.train(log, cluster=cluster, **settings_for(some_kind(PerEvent), PerEvent, log))
        assert (model.history.rows, model.history.longest_quiet) == (len(log), 660 * 10**9)
        with pytest.raises(AskanceError, match="4h later"):
            model.score(late)


@pytest.mark.parametrize("method", ["score", "features"])
@pytest.mark.parametrize("unit", [PerEvent, PerEntity], ids=name_of)
def test_remembering_is_the_same_on_a_cluster(method, unit, tmp_path):
    log = simulated_log(True)
    askance.train(log[:PAST], **settings_for(some_kind(unit), unit, log[:PAST])).save(tmp_path / "model")
    local, distributed = askance.load(tmp_path / "model"), askance.load(tmp_path / "model")
    expected = local.features(log[PAST:]).filter(pl.first().is_in(log[-1:]["id", "card"].row(0)))
    getattr(local, method)(log[PAST - 5 : -1], remember=True)
    with askance.Cluster("local") as cluster:
        getattr(cluster, method)(distributed, log[PAST - 5 : -1], remember=True)
    for model in (local, distributed):
        assert (model.history.rows, len(model.history.remembered)) == (PAST + NEW - 1, 1)
        assert_frame_equal(model.features(log[-1:]), expected, check_exact=True)


@pytest.mark.parametrize("method", ["contributions", "evaluate", "monitor"])
def test_what_cannot_remember_says_so(model, cards, method):
    with pytest.raises(AskanceError, match="'remember' is not an option"):
        getattr(model, method)(cards[1], remember=True)


class BigRun(FeatureKind):
    """A toy: whether the key has had an odd number of amounts above training's median."""

    units = (PerEvent,)
    forms: ClassVar = {(None, "odd_big"): ("by", "of")}
    sentences: ClassVar = {"odd_big": ("{value} odd run of big {of} on this {key}", "")}

    def partition_keys(self, feature, schema):
        return feature.by

    def propose(self, survey, ranked):
        features = [Feature("odd_big", key, survey.schema.amount) for key in survey.schema.key_columns()]
        return [] if ranked is None else [Proposal("with the toy", features)]

    def fit(self, features, data, rows, folds):
        return {feature: float(np.median(data.table.numbers(feature.of, rows))) for feature in features}

    def compute(self, features, learnt, scope):
        table, columns = scope.events.table, {}
        for feature in features:
            key, is_big = table.text(feature.by).codes, table.numbers(feature.of) > learnt[feature]
            earlier = (pl.col("big").cum_sum() - pl.col("big")).over("key", order_by="time") * (pl.col("key") >= 0)
            frame = pl.DataFrame({"key": key, "time": scope.events.times, "big": is_big * 1})
            columns[feature] = frame.select(earlier % 2).to_series().to_numpy()[scope.rows]
        return columns

    def save(self, state):
        return pl.DataFrame({"median": [state]}), {}

    def load(self, feature, table, values):
        return table.item()

    def forget(self, state, trace, alias):
        return state


@pytest.mark.parametrize("cluster", [None, "local"])
def test_a_new_kind_is_one_class_and_one_registration(cluster, monkeypatch, tmp_path):
    monkeypatch.setattr("askance.features.registry.KINDS", [*KINDS, BigRun()])
    log = plain_log(1500).drop("signal").with_columns(amount=pl.int_range(pl.len()).shuffle(0) % 5 * 10.0)
    is_big = (pl.col("amount") > log["amount"].median()).cast(int)
    log = log.with_columns(fraud=(is_big.cum_sum() - is_big).over("card") % 2)
    settings = {"label": "fraud", "amount": "amount", "keys": "card", "cluster": cluster, **QUICK}
    askance.train(log[:1470], **settings).save(tmp_path / "model")
    model = askance.load(tmp_path / "model")
    assert min(model.metrics["planning"], key=lambda step: step["loss"])["loss"] < 0.1
    assert "with the toy" in [step["set"] for step in model.metrics["planning"]]
    assert next(iter(model.metrics["importance"])) == "card_amount_odd_big"
    scores = model.score(log[1470:])
    assert (scores["decision"] == "review").cast(int).equals(log["fraud"][1470:])
    assert scores["reasons"].drop_nulls().str.starts_with("1 odd run of big amount on this card").all()
    assert_parity(model, log[1465:])
    assert model.forget("card", "c1") > 0
