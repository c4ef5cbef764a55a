from pathlib import Path

import numpy as np
import polars as pl

import askance
from askance.events.batch import training_batch
from askance.events.entities import Activity
from askance.features.feature_set import FeatureSet
from askance.features.kind import Scope
from askance.learners.protocol import Examples
from askance.sources.inputs import Inputs, sources_of
from askance.sources.table import read_table
from askance.spec.feature import named
from askance.spec.schema import Schema
from askance.spec.spec import Spec
from askance.tasks.task import Task, read_training_data

FORMATS = Path(__file__).parent / "formats"
DAY = 86_400
START = 1_704_067_200  # 2024-01-01
QUICK = {"parameters": {"rounds": 40}}  # For tests that are not about the learner.


def plain_log(rows=1500, seed=0, rate=0.1, days=60):
    """Events whose label depends on `signal` alone."""
    random = np.random.default_rng(seed)
    fraud = random.random(rows) < rate
    return pl.DataFrame(
        {
            "id": [f"t{number}" for number in range(rows)],
            "at": instants(np.sort(random.integers(0, days * DAY, rows))),
            "card": [f"c{number}" for number in random.integers(0, rows // 15, rows)],
            "amount": random.lognormal(3, 1, rows).round(2),
            "signal": (random.normal(size=rows) + 1.5 * fraud).round(3),
            "fraud": fraud.astype(int),
        }
    )


def instants(seconds):
    return pl.Series((START + np.asarray(seconds, np.int64)) * 1000).cast(pl.Datetime("ms"))


def event(id, second=0, card="new", **more):
    """One that follows on from `plain_log`."""
    return {"id": id, "at": START + 60 * DAY + second, "card": card, "amount": 10, "signal": -3, **more}


def findings(model):
    return {finding["code"]: finding["message"] for finding in model.metrics["findings"]}


def figure(model, name="roc_auc"):
    return model.metrics["figures"][name]["value"]


def inputs(model):
    return {name for feature in model.spec.features.values() for name in feature.inputs}


def only(*columns, stat="value"):
    """Fixed features, which spare a test the planner."""
    return {name: {"stat": stat, **({"of": name} if stat == "value" else {"by": [name]})} for name in columns}


def count_is(live, number, second=500, card="new"):
    return f"exactly {number}" in (live.score(event("probe", second, card), record=False)["reasons"] or "")


def examples(seed, rows=3000, signal=1):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(rows, 6)).astype(np.float32)
    matrix[:, 4], matrix[:, 5] = random.integers(0, 64, rows), random.integers(0, 3, rows)
    margin = matrix[:, 0] * matrix[:, 1] + matrix[:, 2] + 2 * (matrix[:, 4] % 7 == 0) + matrix[:, 5] - 3
    outcomes = random.random(rows) < 1 / (1 + np.exp(-signal * margin))
    matrix[:, [1, 4]] = np.where(random.random((rows, 2)) < 0.1, np.nan, matrix[:, [1, 4]])
    return Examples(matrix, outcomes.astype(float), np.ones(rows), [4, 5])


def training_data(data, labels=None, **settings):
    return read_training_data(Inputs.of(data, labels=labels), Spec.of(settings))


def schema_of(**settings):
    return Schema.stated_in(Spec.of(settings))


def profiles_of(events, schema, features, roster, rows):
    """The features of the first few entities, at full precision."""
    batch = training_batch(read_table(sources_of(events), schema), schema)
    activity = Activity.of_roster(batch.events.table, batch.events.times, roster, batch.schema)
    scope = Scope(batch.schema, activity, np.arange(rows), np.float64)
    return FeatureSet(Task.of(batch.schema), named(features, {})).run(scope)


def fitted(data, **settings):
    """A model that takes a moment to train, for tests that are about reading."""
    return askance.train(data, **{"learner": "logistic", "inputs": "raw", **settings})


def saved_csv(frame, path, encoding="utf-8"):
    path.write_bytes(frame.write_csv(datetime_format="%F %T").encode(encoding))
    return path
