"""The check of new rows against what training saw, which batch, cluster and live scoring share."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from askance.basics.columns import Text, in_new_order
from askance.basics.errors import Finding
from askance.checks.misreading import MISREADINGS, rows_to_check
from askance.checks.registry import run_checks
from askance.checks.subjects import NewColumns
from askance.events.batch import Batch
from askance.expressions.table import Table
from askance.model.artifact import Artifact

InHistory = Callable[[str, Text], np.ndarray | None]
_MOST_FILES = 50


def check_table(
    model: Artifact, name: str, table: Table, in_history: InHistory, unmatched: Collection[str] = ()
) -> list[Finding]:
    references, importance = model.baseline.columns, model.metrics["inputs"]
    return run_checks(NewColumns(name, table, model.schema, references, importance, in_history, unmatched))


def check_batch(model: Artifact, batch: Batch) -> list[Finding]:
    """Check the rows together and, since one file may be misread among good ones, each file by itself."""
    raw, events = batch.raw, batch.events

    def sample(start: int, stop: int) -> Table:
        rows = start + rows_to_check(events.times[start:stop])
        columns = {name: in_new_order(column, rows) for name, column in events.table.columns.items()}
        return Table(columns, len(rows), events.table.derived, events.table.timezone)

    def seen_before(start: int, name: str, text: Text) -> np.ndarray | None:
        """Later files may meet keys that only the earlier ones had. A partition has one value, which proves nothing."""
        if len(text.values) == 1:
            return np.ones(1, bool)
        if (is_known := model.history.holding(name, text)) is None:
            is_known = np.isin(list(text.values), model.baseline.columns[name].get("values", list(text.values)))
        earlier = events.table.text((name,))[:start]
        values = earlier.value_series()[:-1].filter(earlier.counts() > 0)
        return is_known | text.value_series()[:-1].is_in(values.implode()).to_numpy()

    findings = check_table(model, raw.name, sample(0, raw.rows), model.history.holding, raw.unmatched)
    for name, start, stop in raw.files[:: len(raw.files) // _MOST_FILES + 1]:
        if not any(finding.code in MISREADINGS for finding in findings):
            own = check_table(model, name, sample(start, stop), partial(seen_before, start))
            findings += [finding for finding in own if finding.code in MISREADINGS]
    return findings
