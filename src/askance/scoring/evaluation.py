"""How a model does on rows that have been labelled since it was trained."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from askance.basics.errors import AskanceError, announce
from askance.checks.registry import run_checks
from askance.checks.subjects import Measurement, SinceTraining
from askance.decisions.backtest import backtest, caught_by, performance
from askance.decisions.costs import ALLOW
from askance.expressions.syntax import parse
from askance.metrics.by_group import rates_by_group
from askance.metrics.results import Backtest, BaselineComparison, EvaluationResult, RuleEvaluation
from askance.metrics.selection import ORDER_METRICS
from askance.model.artifact import Artifact
from askance.scoring.cases import notable_cases
from askance.scoring.challenge import compare_models, with_same_history
from askance.scoring.judging import Judged, judge, rows_from
from askance.scoring.request import Request
from askance.spec import Decisions


def evaluate_model(
    request: Request, baseline: str | None, rival: Request | None, by: Sequence[str], start: object
) -> EvaluationResult | RuleEvaluation:
    """Judge the rows from `start` on that neither the model nor its `rival` has learnt from."""
    if rival:
        request, rival = with_same_history(request, rival)
    own = judge(request, [*filter(None, [baseline]), *by])
    other = rival and judge(rival, [], own)
    model = request.model
    is_due = rows_from(own, start) & own.truth.is_first
    is_new = own.is_new & (other.is_new if other else True)
    rows = np.flatnonzero(is_due & is_new)
    cases = replace(own.cases.take(rows), groups=own.groups(rows))
    counts = {"given": len(is_new), "history_only": int((~is_due).sum()), "trained_on": int((is_due & ~is_new).sum())}
    counts |= {"unlabelled": int((cases.known == 0).sum()), "judged": int((cases.known > 0).sum())}
    counts["positive"] = int((cases.is_fraud & (cases.known > 0)).sum())
    read = list(map(asdict, own.computed.batch.raw.findings))
    if counts["positive"] in (0, counts["judged"]):
        has_more = baseline or rival or by
        if has_more or not (rules := _rules_alone(own, np.flatnonzero(is_due))):
            raise _too_few(model, counts, bool(rival))
        findings = [*read, *announce(own.findings)]
        about = request.subject(own.times(np.flatnonzero(is_due)))
        return RuleEvaluation(**about, rows=counts, labels=own.truth.label_counts, findings=findings, decisions=rules)

    known = rows[cases.known > 0]
    scored = own.scored(known)
    measured, flags = performance(scored, own.policy, own.measured(scored, scored.scores), cases)
    featured, folds = own.computed.rows.take(rows), np.zeros(len(rows), np.int64)
    measured["charts"] |= notable_cases(
        featured, [model.learner], folds, cases, flags, lambda some: own.names(rows[some])
    )
    checked = run_checks(Measurement(model.task, measured["figures"], counts["positive"], counts["positive"]))
    checked += run_checks(SinceTraining(model.task, model.metrics, measured))
    result = EvaluationResult(
        **request.subject(own.times(rows)),
        rows=counts,
        labels=own.truth.label_counts,
        figures_in_training=model.metrics["figures"],
        decisions_in_training=model.metrics["decisions"],
        findings=[*read, *announce([*own.findings, *checked])],
        **measured,
    )
    if baseline:
        result["baseline"] = _against_column(own, known, baseline)
    if other:
        result["against"] = compare_models(own, other, rows, known)
    if by:
        keys, exposure, is_chance = own.groups(rows), own.truth.exposure[rows], model.task.target.is_chance
        result["by"] = {n: rates_by_group(own.column(n)[rows], cases, flags, exposure, keys, is_chance) for n in by}
    if rules := _rules_alone(own, np.flatnonzero(is_due & ~is_new)):
        result["rules_in_training"] = rules
    return result


def _against_column(own: Judged, known: np.ndarray, name: str) -> BaselineComparison:
    scored = own.scored(known)
    theirs = np.asarray(own.column(name, "number"), np.float64)[known]
    alerts = float(scored.counts[own.policy.decide(scored.table, scored.counts).actions != ALLOW].sum())
    metrics = own.measured(scored, np.nan_to_num(theirs, nan=-1e300))["figures"]
    return {
        "column": name,
        "alerts": alerts,
        "model": caught_by(scored.scores, scored, alerts),
        "baseline": caught_by(theirs, scored, alerts),
        "figures": {name: estimate for name, estimate in metrics.items() if name in ORDER_METRICS},
    }


def _rules_alone(own: Judged, rows: np.ndarray) -> Backtest | None:
    """Backtest the lists, and the rules that do not read the score. Training on a row cannot flatter them."""
    settings = own.policy.settings
    rules = [rule for rule in settings.rules if "score" not in parse(rule.when).columns]
    if not len(rows) or not (rules or own.policy.lists):
        return None
    settings = settings.model_copy(update={"rules": rules, "decisions": Decisions(threshold=1)})
    return backtest(own.cases.take(rows), replace(own.policy, settings=settings, threshold=np.inf))


def _too_few(model: Artifact, counts: dict[str, int], has_rival: bool) -> AskanceError:
    who = "one of the models" if has_rival else "the model"
    early = f" {counts['history_only']:,} are repeats or before --from," if counts["history_only"] else ""
    return AskanceError(
        f"Of {counts['given']:,} {model.task.nouns[0]},{early} {who} was trained on {counts['trained_on']:,} and "
        f"{counts['unlabelled']:,} have no mature label. The rest lack one class. Give newer labelled data."
    )
