"""Prometheus metrics and JSON log lines. Neither holds anything from an event."""

import collections
import json
import logging
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from traceback import extract_tb

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from askance.basics.masking import masked
from askance.decisions.costs import ACTIONS
from askance.metrics.results import DriftReport

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
_SCORES = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 0.9, 1)


class Metrics:
    def __init__(self, waiting: Callable[[], float]) -> None:
        self._registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        answers = Counter("askance_answers", "Events answered, by decision.", ["decision"], registry=own)
        self._answers = {action: answers.labels(action) for action in ACTIONS}
        self._scores = Histogram("askance_score", "Scores given.", buckets=_SCORES, registry=own)
        self._warnings = Counter("askance_warnings", "Warnings in answers, by code.", ["code"], registry=own)
        self._seconds = Histogram("askance_score_seconds", "Time to answer.", buckets=_SECONDS, registry=own)
        self.labels = Counter("askance_labels", "Labels taken.", registry=own)
        self.errors = Counter("askance_errors", "Requests refused or failed, by status.", ["status"], registry=own)
        Gauge("askance_waiting_events", "Events in the queue.", registry=own).set_function(waiting)
        self.shadow_up = Gauge("askance_shadow_up", "Whether each shadow is scoring.", ["shadow"], registry=own)
        self.shadow_answers = Counter(
            "askance_shadow_answers", "Events that each shadow scored.", ["shadow"], registry=own
        )

    def answered(self, answers: list[dict], seconds: float) -> None:
        self._seconds.observe(seconds)
        for answer in answers:
            self._answers[answer["decision"]].inc()
            self._scores.observe(answer["score"])
            for warning in answer.get("warnings", ()):
                self._warnings.labels(warning.partition(":")[0]).inc()

    def text(self, drift: DriftReport | None) -> bytes:
        return generate_latest(self._registry) + (generate_latest(_drift_gauges(drift)) if drift else b"")


def _drift_gauges(drift: DriftReport) -> CollectorRegistry:
    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, label: str, values: Mapping[str, float | None]) -> None:
        own = Gauge(f"askance_{name}", meaning, [label], registry=registry)
        for key, value in values.items():
            if value is not None:
                own.labels(masked(key)).set(value)

    columns, rate = {each["column"]: each for each in (*drift["columns"], drift["score"])}, drift["alert_rate"]
    Gauge("askance_recent_rows", "The answers that drift is measured on.", registry=registry).set(drift["rows"])
    Gauge("askance_drift_ok", "1 while `monitor` would raise no alarm.", registry=registry).set(drift["ok"])
    Gauge("askance_alert_rate", "The share of recent answers that flag.", registry=registry).set(rate["flagged"])
    gauge(
        "high_score_rate", "Scores at the threshold.", "period", {"validation": rate["before"], "recent": rate["now"]}
    )
    gauge("drift_psi", "Population stability index.", "column", {name: each["psi"] for name, each in columns.items()})
    gauge("missing_share", "Recent blanks.", "column", {name: each["missing_now"] for name, each in columns.items()})
    unseen = {name: each.get("unseen_share") for name, each in columns.items()}
    gauge("unseen_share", "Recent values that training never saw.", "column", unseen)
    gauge(
        "drift_alarms", "Alarms of `monitor`.", "code", collections.Counter(each["code"] for each in drift["findings"])
    )
    return registry


class JsonLines(logging.Formatter):
    """Log only an exception's type and place, since its message might quote an event."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
            **getattr(record, "facts", {}),
        }
        if record.exc_info and record.exc_info[0]:
            places = [f"{frame.filename}:{frame.lineno}" for frame in extract_tb(record.exc_info[2])[-5:]]
            line |= {"exception": record.exc_info[0].__name__, "at": places}
        return json.dumps(line)
