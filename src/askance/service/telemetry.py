"""Prometheus metrics and JSON log lines. Neither holds anything from an event."""

import json
import logging
from collections.abc import Callable
from datetime import UTC, datetime
from traceback import extract_tb

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from askance.decisions.costs import ACTIONS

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

    def answered(self, answers: list[dict], seconds: float) -> None:
        self._seconds.observe(seconds)
        for answer in answers:
            self._answers[answer["decision"]].inc()
            self._scores.observe(answer["score"])
            for warning in answer.get("warnings", ()):
                self._warnings.labels(warning.partition(":")[0]).inc()

    def text(self) -> bytes:
        return generate_latest(self._registry)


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
