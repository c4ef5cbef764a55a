"""A past decision as `askance why` prints it."""

import json

from askance.basics.numbers import number, significant
from askance.metrics.results import DecisionRecord
from askance.report.text import sections_text

_NOT_KEPT = "not kept by the release that answered"
_LONGEST_LINE = 200


def decision_text(record: DecisionRecord) -> str:
    chance = record["let_through"]
    answer = {
        "event": record["id"],
        "received": record["received"],
        "model": record["model"],
        "score": significant(record["score"], 4),
        "decision": record["decision"],
        "rule": record["rule"] or "none; the score decided",
        "let through": chance
        and f"{'yes' if record['decision'] == 'allow' else 'no'}, with a chance of {chance * 100:g}%",
        "reasons": record["reasons"],
        "warnings": "; ".join(record["warnings"]),
    }
    policy = _NOT_KEPT if record["policy"] is None else record["policy"].strip() or "the default: review at the best F1"
    features = record["features"]
    labels = [
        [
            each["posted"],
            each["meaning"],
            f"known at {each['known_at']}" * bool(each["known_at"]),
            _printable(": ".join(filter(None, [each["by"], each["note"]]))),
        ]
        for each in record["labels"]
    ]
    return sections_text(
        {
            "Decision": [[name, _printable(text)] for name, text in answer.items() if text],
            "Labels since": labels or [["none"]],
            "Shadows": [[each["model"], significant(each["score"], 4), each["decision"]] for each in record["shadows"]],
            "Policy": [[line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE)] for line in policy.splitlines()],
            "Input": [
                [_printable(name), json.dumps(value, ensure_ascii=False)] for name, value in record["input"].items()
            ],
            "Features": [[_NOT_KEPT]]
            if features is None
            else [[n, "missing" if v is None else number(v)] for n, v in features.items()],
        }
    )


def _printable(text: str) -> str:
    """A caller's text must not steer the terminal."""
    return text if text.isprintable() else json.dumps(text, ensure_ascii=False)
