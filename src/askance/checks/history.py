"""Label history that has stopped coming."""

from collections.abc import Iterator

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.durations import DAY, format_duration
from askance.basics.errors import Finding
from askance.events.labels.log import LabelLog
from askance.schema.times import describe_time
from askance.spec.spec import Spec


def stale_labels(labels: LabelLog, times: np.ndarray, spec: Spec) -> Iterator[Finding]:
    """`times` are those of the rows to score."""
    times, known = times[times != NO_TIME], np.sort(labels.known_at[labels.is_fraud & (labels.known_at != NO_TIME)])
    if not len(times) or len(known) < 2:
        return
    silence = int(np.quantile(times, 0.9, method="higher")) - int(known[-1])
    if silence > max(DAY, spec.delay or 0, 2 * int(np.diff(known).max())):
        message = (
            f"The last known fraud was reported at {describe_time(known[-1], spec.time_unit, spec.timezone)}, "
            f"{format_duration(silence)} before the latest rows, so keys look cleaner than they are. "
            "Pass newer labels with --labels."
        )
        yield Finding("stale-labels", message)
