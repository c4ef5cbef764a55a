"""A first spec for some data, without training."""

from typing import Any

from askance.basics.errors import Finding
from askance.model.preparation import prepare
from askance.spec.spec import Spec
from askance.tables.joins import read_joined
from askance.tables.label_words import label_words, looks_like_labels
from askance.tables.names import hints_at
from askance.tables.raw import RawTable
from askance.tables.roles import settle_roles


def with_likely_label(raw: RawTable, spec: Spec) -> Spec:
    likely = [
        name for name in raw.columns if hints_at(name, "label") and looks_like_labels(label_words(raw.columns[name]))
    ]
    return spec.replace(label=likely[0]) if len(likely) == 1 else spec


def guess_spec(data: Any, spec: Spec, join: Any, labels: Any) -> tuple[Spec, dict[str, str], list[Finding]]:
    """The spec, why each dropped column was dropped, and the findings."""
    if not spec.label and labels is None:
        raw = read_joined(data, join, spec)
        if not (spec := with_likely_label(raw, spec)).label:
            finding = Finding("no-label", "No one column looks like the label. Set `label` before training.")
            return settle_roles(raw, spec), {}, [*raw.findings, finding]
    prepared = prepare(data, spec, join, labels)
    return prepared.data.spec, {each.column: each.reason for each in prepared.exclusions}, prepared.data.findings
