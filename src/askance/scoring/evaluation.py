"""How a model does on rows that have been labelled since it was trained."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from askance.basics.columns import NO_TIME, codes_of
from askance.basics.errors import AskanceError, Finding, logger
from askance.basics.names import require_column
from askance.checks.trust import doubts
from askance.decisions.backtest import against_baseline, backtest
from askance.metrics.binary import measure
from askance.metrics.curves import Scored, curves
from askance.metrics.groups import own_groups
from askance.metrics.losses import loss_curves, measure_losses
from askance.model.artifact import Artifact
from askance.model.baseline import has_identity, row_fingerprints
from askance.schema.column_types import read_column
from askance.scoring.output import Answered, answer
from askance.scoring.pipeline import Request
from askance.sources.source import Source
from askance.spec.spec import Spec
from askance.tasks.truth import entity_truth, entity_values, event_truth


def evaluate_model(model: Artifact, request: Request, baseline: str | None) -> dict[str, Any]:
    spec, labels = model.spec.for_new_files(request.reading), request.inputs.labels
    if spec.is_unlabelled:
        raise AskanceError("This model was trained without labels. Train it with --label to measure it.")
    wanted = [name for name in (spec.amount, baseline) if name and name in spec.types and not spec.entity]
    request = replace(request, if_present=wanted, columns=[*filter(None, [spec.unobserved])], merges=bool(spec.time))
    if spec.entity:  # These labels are the test, so links must not see them.
        request = replace(
            request, inputs=replace(request.inputs, labels=(), entities=request.inputs.entities or labels)
        )
    answered = answer(model, request)
    batch, findings = answered.computed.batch, list[Finding]()
    if spec.entity:
        truth = entity_truth(batch, answered.table.text((spec.entity,)), labels, spec)
    else:
        truth = event_truth(batch, labels, spec, findings)
    was_learnt, is_labelled = _was_learnt(model, answered), ~np.isnan(truth.outcomes)
    rows = np.flatnonzero(is_labelled & ~was_learnt)
    counts = {
        "given": len(was_learnt),
        "trained_on": int(was_learnt.sum()),
        "unlabelled": int((~is_labelled & ~was_learnt).sum()),
    }
    counts |= {"judged": len(rows), "positive": int((truth.outcomes[rows] > 0).sum())}
    if counts["positive"] in (0, len(rows)):
        raise AskanceError(
            f"Of {counts['given']:,} {spec.nouns[0]}, the model was trained on {counts['trained_on']:,} and "
            f"{counts['unlabelled']:,} have no mature label. The rest lack one class. Give newer labelled data."
        )
    table, (keys, is_new) = answered.table.take(rows), _keys(model, answered, rows)
    outcomes, weights = truth.rates[rows], truth.exposure[rows]
    amounts = outcomes * weights if spec.target == "loss" else answered.policy.amounts(table)
    scored = Scored(
        table,
        outcomes,
        weights,
        np.ones(len(rows)),
        amounts,
        batch.times[rows] if spec.row_time else None,
        keys,
        is_new,
    )
    result = {
        "rows": counts,
        "figures": _figures(scored, scored.scores, spec),
        "figures_in_training": model.metrics["figures"],
    }
    if spec.target == "loss":
        result |= loss_curves(outcomes, scored.scores, scored.scores, weights)
    result["decisions"] = backtest(scored, answered.policy, answered.policy.decide(table))
    if baseline:
        theirs = _baseline(answered, baseline, labels, spec)[rows]
        result["baseline"] = {
            "column": baseline,
            **against_baseline(scored, theirs, result["decisions"]["flagged"]["rows"]),
        }
        result["baseline"]["figures"] = dict(
            list(_figures(scored, np.nan_to_num(theirs, nan=-1e300), spec).items())[: 1 if spec.target == "loss" else 3]
        )
    findings += doubts(spec, result["figures"], counts["positive"], counts["positive"])
    for finding in findings:
        logger.warning("%s", finding)
    return {
        **result,
        "findings": [asdict(each) for each in (*answered.computed.findings, *findings)],
        "charts": curves(scored, answered.policy),
    }


def _figures(scored: Scored, ranking: np.ndarray, spec: Spec) -> dict[str, Any]:
    groups = np.arange(len(ranking)) if scored.keys is None else scored.keys
    return (measure_losses if spec.target == "loss" else measure)(
        scored.outcomes, scored.scores, ranking, scored.weights, groups, spec.seed
    )


def _was_learnt(model: Artifact, answered: Answered) -> np.ndarray:
    spec, computed = model.spec, answered.computed
    if spec.entity and model.history.roster:
        named = answered.table.text((spec.entity,))
        return model.baseline.has_learnt(named.spread(model.history.roster.places(named.values), -1, np.int64))
    if has_identity(spec) and computed.merge:
        return model.baseline.has_learnt(computed.merge.places)
    return model.baseline.has_learnt(row_fingerprints(computed.batch.table, computed.batch.ids, spec))


def _keys(model: Artifact, answered: Answered, rows: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    spec, merge = model.spec, answered.computed.merge
    if not (spec.row_time and spec.keys and merge):
        return None, None
    codes, trained = (
        codes_of([merge.events.table[part] for part in spec.key_columns()[0]]),
        model.metrics["rows"]["rows"],
    )
    own = codes[merge.places[rows]]
    return own_groups(own), ~np.isin(own, codes[:trained][merge.events.times[:trained] != NO_TIME])


def _baseline(answered: Answered, name: str, labels: Sequence[Source], spec: Spec) -> np.ndarray:
    batch = answered.computed.batch
    if spec.entity:
        return entity_values(batch, answered.table.text((spec.entity,)), labels, spec, name)
    if name in batch.table.columns:
        return batch.table.numbers(name)
    return np.asarray(
        read_column(batch.raw, require_column(name, batch.raw.columns, batch.raw.name, "the baseline"), "number", spec)
    )
