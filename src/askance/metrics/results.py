"""The typed results. They are plain dictionaries at run time, so they are exactly what the JSON files hold."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict

from askance.events.labels.tables import LabelCount
from askance.sources.table import Coverage

Curves = dict[str, dict[str, list]]  # Each part of a learner has its `rounds` and its `losses`.
_Span = TypedDict("_Span", {"from": str, "to": str}, total=False)


class Estimate(TypedDict):
    """An estimate is a metric with its 95% interval, and what a constant guess would get."""

    value: float
    low: float
    high: float
    chance: NotRequired[float]


Estimates = dict[str, Estimate]


class Measured(TypedDict):
    figures: Estimates
    lorenz: NotRequired[list[float]]
    deciles: NotRequired[list[dict[str, float]]]


class Catch(TypedDict):
    """`rows` counts all, and the frauds and the precision count known outcomes. Formats 1 and 2 have no others."""

    rows: float
    frauds: float
    precision: float | None
    unknown: NotRequired[float]
    precision_bounds: NotRequired[list[float]]
    recall_bounds: NotRequired[list[float]]
    fraud_money: NotRequired[float]
    good_money: NotRequired[float]


class RuleCatch(Catch):
    name: str
    then: str
    decided: float
    flagged_by_score: float


class Backtest(TypedDict):
    policy: str
    threshold: float | None
    all: Catch
    flagged: Catch
    actions: dict[str, Catch]
    rules: list[RuleCatch]
    intervals: NotRequired[Estimates]  # Of the recall, money_recall, precision and false_alarms, from format 4 on.
    cost: NotRequired[dict[str, float]]


class Quality(_Span):
    rows: float
    frauds: float
    average_precision: float | None
    roc_auc: float | None


class Effect(TypedDict):
    feature: str
    bins: list[str]
    push: list[float]  # The mean SHAP value in each bin.


class TopCase(TypedDict):
    id: str
    score: float
    outcome: float
    reasons: str
    amount: NotRequired[float]


class Segment(TypedDict):
    column: str
    value: str
    frauds: float
    recall: Estimate


class Ranks(TypedDict):
    entities: list[str]
    features: list[str]
    ranks: list[list[int | None]]
    positive: list[bool]


class Charts(TypedDict, total=False):
    thresholds: dict[str, list[float]]
    calibration: list[dict[str, float]]
    over_time: list[Quality]
    by_key: dict[str, Quality]
    top_keys: list[dict[str, float]]
    effects: list[Effect]
    cases: list[TopCase]  # The highest scores.
    missed: list[TopCase]
    false_alarms: list[TopCase]
    segments: list[Segment]
    at_threshold: list[float]  # Its place on the Lorenz curve.
    ranks: Ranks
    routes: dict[str, list[dict[str, list]]]
    training: Curves


class Performance(Measured):
    """This says how scores and decisions did on labelled rows, in training and in an evaluation alike."""

    decisions: Backtest
    charts: Charts


class RowCounts(_Span):
    rows: int
    labelled: int
    positive: int


class SplitSummary(TypedDict):
    kind: str
    folds: int
    gap_seconds: float
    fit: RowCounts
    reported: RowCounts  # The test set.


class SearchTry(TypedDict):
    parameters: Mapping[str, object]
    value: float
    weight: float


class SearchResult(TypedDict):
    metric: str
    value: float
    tried: list[SearchTry]


class PlanningStep(TypedDict):
    set: str
    features: int
    loss: float


class ModelDescription(TypedDict):
    """These are the parts of metrics.json that exist with or without labels."""

    rows: RowCounts
    labels: NotRequired[list[LabelCount]]  # Models before format 3 lack it.
    findings: list[dict[str, str]]
    left_out: dict[str, str]
    inputs: dict[str, float]
    importance: dict[str, float]
    features: NotRequired[dict[str, dict[str, str]]]  # Each one's description and unit, from format 4 on.
    data: NotRequired[str]  # What it was trained on.
    release: NotRequired[str]  # Of askance.
    is_simulated: NotRequired[bool]


class TrainingResult(ModelDescription, Performance):
    split: SplitSummary
    planning: list[PlanningStep]
    search: NotRequired[SearchResult]
    blend: NotRequired[dict[str, float]]


class BaselineComparison(TypedDict):
    column: str
    alerts: float
    model: dict[str, float]
    baseline: dict[str, float]
    figures: Estimates


class Disagreement(TypedDict):
    id: str
    outcome: float | None
    amount: float | None
    scores: list[float]  # This model's, then the other's.
    decisions: list[str]


class ModelComparison(TypedDict):
    """Each difference is this model's figure less the other's, on the same resamples of the same rows."""

    model: str
    figures: Estimates
    decisions: Backtest
    difference: Estimates
    only_this: dict[str, float]  # The rows that this model flags and the other allows.
    only_other: dict[str, float]
    cases: list[Disagreement]
    verdict: str


class GroupResult(TypedDict):
    group: str
    rows: int
    known: int
    rates: dict[str, Estimate | None]
    ratios: dict[str, Estimate | None]  # To the first group, which is the largest.


class Subject(_Span):
    """This says what a result is about. Its rows span the times `from` and `to`, if they have any."""

    model: str
    data: str
    is_simulated: bool  # Whether the model was trained on a demo's data.


class RuleEvaluation(Subject):
    """This is all that an evaluation holds where the model has learnt from every labelled row."""

    rows: dict[str, int]
    labels: list[LabelCount]
    findings: list[dict[str, str]]
    decisions: Backtest


class EvaluationResult(Performance, Subject):
    rows: dict[str, int]
    labels: list[LabelCount]
    figures_in_training: Estimates
    decisions_in_training: Backtest
    findings: list[dict[str, str]]
    baseline: NotRequired[BaselineComparison]
    against: NotRequired[ModelComparison]
    by: NotRequired[dict[str, list[GroupResult]]]
    rules_in_training: NotRequired[Backtest]  # Of the rules and lists alone, on the rows that the model learnt from.


class Drift(TypedDict, total=False):
    column: str
    missing_before: float
    missing_now: float
    psi: float | None
    bins: list[str]
    before: list[float]
    now: list[float]
    unseen_rows: int
    unseen_share: float
    unseen_values: list[str]


class DriftReport(TypedDict):
    ok: bool
    rows: int
    findings: list[dict[str, str]]
    alert_rate: dict[str, float]
    score: Drift
    columns: list[Drift]


class MonitoringResult(DriftReport, Subject):
    notes: list[dict[str, str]]  # What reading the rows found, other than alarms.


class SuggestedRule(TypedDict):
    """A rule's figures are of the later rows. What it adds is beyond the rules before it."""

    name: str
    when: str
    description: str
    hits: float
    frauds: float
    precision: float | None
    fraud_money: float | None
    added_frauds: float


class IdleRule(TypedDict):
    name: str
    why: str


class RuleSuggestions(Subject):
    alerts: float  # The budget, as a share of rows.
    earlier: RowCounts
    later: RowCounts
    rules: list[SuggestedRule]
    together: Backtest  # Of the suggested rules alone, on the later rows.
    model_frauds: float | None  # What the score catches with as many alerts, unless it was trained on those rows.
    idle: list[IdleRule]  # The policy's own rules that add nothing.


class ColumnSummary(TypedDict):
    column: str
    kind: str
    missing: float
    distinct: int
    typical: str


class Distribution(TypedDict):
    name: str
    separation: float
    bins: list[str]
    shares: dict[str, list[float]]


class ByClass(TypedDict):
    distributions: list[Distribution]
    correlations: dict[str, list]
    scatter: dict[str, dict[str, list[float | None]]]


class ProfileResult(ByClass):
    data: NotRequired[str]
    roles: list[list[str]]
    events: int
    classes: dict[str, int]
    labels: list[LabelCount]
    coverage: list[Coverage]
    columns: list[ColumnSummary]
    over_time: list[RowCounts]
    findings: list[dict[str, str]]


class LearningCurve(TypedDict):
    metric: str
    rows: list[int]
    own: list[float | None]
    others: list[float | None]
    reading: str | None


class ContenderResult(TypedDict):
    name: str
    features: int
    fit_seconds: float
    score_seconds: float
    search: SearchResult | None
    training: Curves
    learning_curve: LearningCurve | None
    confusion: NotRequired[list[float]]
    figures: Estimates
    difference: Estimates  # Less the winner's.


class SplitComparison(TypedDict):
    holdout: float
    split: SplitSummary
    contenders: list[ContenderResult]
    winner: str
    verdict: str


class ComparisonResult(TypedDict):
    data: NotRequired[str]
    splits: list[SplitComparison]
    findings: list[dict[str, str]]


class Answer(TypedDict):
    """An answer is what live scoring says of one event."""

    id: object
    score: float
    decision: str
    reasons: str | None
    model: str
    rule: NotRequired[str]  # The rule or list that decided.
    let_through: NotRequired[float]  # The chance that this block had of being allowed.
    warnings: NotRequired[list[str]]
    features: NotRequired[dict[str, float | None]]


class ShadowAnswer(TypedDict):
    model: str
    score: float
    decision: str
    rule: NotRequired[str]


class PostedLabel(TypedDict):
    label: float | None  # After an undo, it is the label that stands again.
    meaning: str
    posted: str
    known_at: str | None
    by: str | None  # The analyst, for a verdict.
    note: str | None


class DecisionRecord(TypedDict):
    """This is what `askance why` gives. A decision from before state format 2 has no policy and no features."""

    id: str
    received: str
    input: Mapping[str, object]
    model: str
    policy: str | None
    score: float
    decision: str
    rule: str | None
    let_through: float | None
    reasons: str | None
    warnings: list[str]
    features: dict[str, float | None] | None
    labels: list[PostedLabel]
    shadows: list[ShadowAnswer]
