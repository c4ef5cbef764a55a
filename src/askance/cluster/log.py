"""The whole log on the workers: the model's history, then the given rows, typed, numbered and merged by id."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from askance.basics.columns import NO_TIME
from askance.basics.errors import Finding
from askance.basics.files import Stored
from askance.basics.matching import grouped
from askance.basics.text import canonical_series
from askance.checks.misreading import rows_to_check
from askance.cluster import frames
from askance.cluster.connection import Connection
from askance.cluster.frames import RAW, buckets_of, dealt, draws_of, events_of, packed, stored_names, unpacked
from askance.cluster.shuffle import Bundles, received, shuffled
from askance.cluster.spellings import Evidence, Spellings
from askance.events.batch import Batch, scoring_batch
from askance.events.history import PREFIX, History, scan_part, stored_columns
from askance.events.identity import Identity
from askance.events.joins import read_joined
from askance.events.labels.files import read_label_file
from askance.events.labels.log import NO_LABELS, LabelLog
from askance.events.labels.tables import LabelCount
from askance.events.merging import Merge
from askance.events.strays import ALWAYS, Span, within
from askance.sources.frames import Frame
from askance.sources.inputs import Inputs, Parts
from askance.sources.source import Source
from askance.sources.table import RawTable
from askance.spec import Schema

ROWS_PER_BUCKET = 1_000_000
_MOST_CHECKED = 20_000
Joins = Sequence[Sequence[Source]]


class PartFacts(NamedTuple):
    name: str
    rows: int
    findings: Sequence[Finding] = ()
    entity_type: Any = None
    evidence: Evidence = Evidence()
    sample: bytes = b""  # Some of its typed rows, packed, for the check against training.
    unmatched: Sequence[str] = ()


class Repeats(NamedTuple):
    """A repeat is a given row that copies an earlier event. These are the ones that concern one part of the log."""

    askers: np.ndarray  # The numbers of this part's rows that are repeats.
    questions: np.ndarray  # Row 0 has this part's events that are repeated, and row 1 the rows that repeat them.


@dataclass(frozen=True)
class Numbering:
    names: list[str]
    starts: np.ndarray  # The number of each part's first row, and then the total.
    old_parts: int

    @property
    def past(self) -> int:
        return int(self.starts[self.old_parts])

    def part_of(self, numbers: Any) -> Any:
        return np.searchsorted(self.starts, numbers, "right") - 1

    def where(self, number: int) -> str:
        part = self.part_of(number)
        return f"{self.names[part]}, row {number - self.starts[part] + 1:,}"


@dataclass
class Log:
    cluster: Connection
    schema: Schema
    parts: list[Any]  # Each is a task that gives a packed frame.
    numbering: Numbering
    findings: list[Finding]
    entity_type: Any
    sample: pl.DataFrame  # Of the given rows.
    unmatched: set[str]
    label_counts: list[LabelCount] = field(default_factory=list)
    repeats: list[Any] = field(default_factory=list)
    labels: LabelLog = NO_LABELS

    @property
    def buckets(self) -> int:
        return max(int(self.numbering.starts[-1]) // ROWS_PER_BUCKET + 1, 4)

    @property
    def new_parts(self) -> range:
        return range(self.numbering.old_parts, len(self.parts))

    @cached_property
    def shared_schema(self) -> Any:
        return self.cluster.shared(self.schema)

    def merge(self, history: History, labels: Sequence[Source]) -> None:
        """Find the rows that repeat an event, and each label's event. All copies of an event meet in one bucket."""
        cluster, schema = self.cluster, self.shared_schema
        count = -(-self.buckets // 2)  # Matching ids takes less memory than computing features.
        numbering = cluster.shared(self.numbering)
        known = cluster.shared(history.labels)
        identity = cluster.shared(Identity.of(self.schema, history.logged))
        met = shuffled(cluster, _by_identity, [(*each, identity, schema, count) for each in self.started()], count)
        listings = [None] * count
        if labels and self.schema.delay is not None:
            listings = cluster.task(_labels_by_id, cluster.shared(labels), schema, count, outputs=count)
        calls = [(bundles, listing, known, numbering, schema) for bundles, listing in zip(met, listings, strict=True)]
        *merged, last = shuffled(cluster, _merge, calls, len(self.parts) + 1)
        self.repeats = [cluster.task(_gathered, bundles) for bundles in merged]
        del met, listings, calls, merged  # Workers keep whatever is still referred to.
        told = received(list(cluster.results(last, "Matching ids")))
        records = sum((log for log, *_ in told), NO_LABELS)
        self.labels = records[np.argsort(records.events, kind="stable")]  # Every bucket looks its own up among these.
        self.findings += summed_up(finding for _, findings, _ in told for finding in findings)
        alike = grouped((count for *_, counts in told for count in counts), itemgetter("value", "meaning"))
        self.label_counts = [own[0] | {"rows": sum(count["rows"] for count in own)} for own in alike.values()]

    def events(self, names: Iterable[str], also: Sequence[str] = (), parts: range | None = None) -> list[Any]:
        """Return a task for each part that gives its events, without repeats, as a packed frame."""
        columns = [*stored_names(names, self.schema), *also]
        calls = [(*each, repeats, columns) for each, repeats in zip(self.started(), self.repeats, strict=True)]
        return [self.cluster.task(_events, *calls[number]) for number in parts or range(len(calls))]

    def started(self) -> Iterable[tuple[Any, int]]:
        return zip(self.parts, self.numbering.starts.tolist(), strict=False)


def read_log(
    cluster: Connection,
    history: History,
    given: Parts,
    schema: Schema,
    names: list[str],
    joins: Joins,
    span: Span | None = None,
) -> Log:
    """Type every part on the workers.

    Training gives the `span` outside which times are strays. There, a column that a part lacks is read as blank.
    """
    reading = cluster.shared(schema), names, cluster.shared(joins), span, len(given)
    typed = [cluster.task(_old_part, cluster.shared(part), outputs=2) for part in history.parts]

    def new_part(pieces: list[Source], spellings: Any = None) -> list[Any]:
        return cluster.task(_new_part, cluster.shared(pieces), *reading, spellings, outputs=2)

    typed += map(new_part, given)
    facts = list(cluster.results([facts for _, facts in typed], "Reading"))
    spellings = cluster.shared(Spellings((each.evidence for each in facts), schema))
    for number in (again := [number for number, each in enumerate(facts) if each.evidence.is_in_doubt]):
        typed[number] = new_part(given[number - len(history.parts)], spellings)
    for number, each in zip(again, cluster.results([typed[number][1] for number in again], "Reading"), strict=True):
        facts[number] = each
    types = {each.entity_type for each in facts[len(history.parts) :]}
    numbering = Numbering([f.name for f in facts], np.cumsum([0, *(f.rows for f in facts)]), len(history.parts))
    entity_type = types.pop() if len(types) == 1 else pl.String()
    new = facts[len(history.parts) :]
    sample = pl.concat([unpacked(each.sample) for each in new], how="diagonal_relaxed")
    unmatched = set.intersection(*(set(each.unmatched) for each in new))
    parts = [part for part, _ in typed]
    return Log(
        cluster,
        schema,
        parts,
        numbering,
        findings_of_parts([each.findings for each in new]),
        entity_type,
        sample,
        unmatched,
    )


def findings_of_parts(parts: Sequence[Sequence[Finding]]) -> list[Finding]:
    """A join is empty only if it is so in every part."""
    is_empty = all(any(finding.code == "empty-join" for finding in part) for part in parts)
    return summed_up(finding for part in parts for finding in part if is_empty or finding.code != "empty-join")


def summed_up(findings: Iterable[Finding]) -> list[Finding]:
    """Keep the first finding of each code, and say in it how many more there are."""
    summaries = []
    for first, *others in grouped(findings, attrgetter("code")).values():
        more = f" There are {len(others):,} more like this, in other parts or columns." if others else ""
        summaries.append(replace(first, message=first.message + more))
    return summaries


def events_in(part: bytes, start: int, repeats: Repeats, columns: Sequence[str]) -> pl.DataFrame:
    frame = _numbered(unpacked(part, columns), start)
    return frame.filter(~np.isin(frame["number"].to_numpy(), repeats.askers)) if len(repeats.askers) else frame


def batch_of(frame: pl.DataFrame, schema: Schema, where: Any = str, entity_type: Any = None) -> Batch:
    columns = {each.name.removeprefix(RAW): each for each in frame if each.name.startswith(RAW)}
    return Batch(schema, RawTable("the data", columns, frame.height, where), events_of(frame, schema), entity_type)


def plain_frame(raw: RawTable) -> pl.DataFrame:
    """Return the table with text for categories, since each file's own categories would not stack."""
    return pl.DataFrame(raw.columns).cast({pl.selectors.categorical(): pl.String})


def _events(part: bytes, start: int, repeats: Repeats, columns: Sequence[str]) -> bytes:
    return packed(events_in(part, start, repeats, columns))


def _numbered(frame: pl.DataFrame, start: int) -> pl.DataFrame:
    return frame.with_columns(number=np.arange(start, start + frame.height))


def _old_part(part: Stored) -> tuple[bytes, PartFacts]:
    frame = scan_part(part).collect()
    return packed(frame), PartFacts("the model's history", frame.height)


def _new_part(
    pieces: list[Source],
    schema: Schema,
    inputs: list[str],
    joins: Joins,
    span: Span | None,
    parts: int,
    spellings: Spellings | None,
) -> tuple[bytes, PartFacts]:
    raw = read_joined(Inputs(pieces, joins), schema)
    raw.respell(schema.types)
    evidence = Evidence() if spellings else Evidence.of(raw, schema)
    if evidence.is_in_doubt:
        return b"", PartFacts(raw.name, raw.rows, evidence=evidence)
    if spellings:
        schema = schema.settled(**spellings.order)
        raw.decimals = raw.decimals | spellings.decimals
    if span:
        blank = pl.Series(dtype=pl.String).extend_constant(None, raw.rows)
        raw.columns = dict.fromkeys(set(schema.types) - set(schema.attributes), blank) | raw.columns
    batch = scoring_batch(raw, schema, inputs)
    typed = stored_columns({n: column for n, column in batch.events.table.columns.items() if n != schema.time})
    untyped = schema.id, schema.label, schema.label_time, schema.as_of
    raw.columns = {RAW + name: raw.columns[name] for name in untyped if name in raw.columns}
    ids = {} if batch.events.ids is None else {"id": batch.events.ids}
    times = np.where(within(batch.events.times, span or ALWAYS), batch.events.times, NO_TIME)
    frame = pl.DataFrame({"time": times, **ids, **typed, **plain_frame(raw).to_dict()})
    checked = rows_to_check(times)
    checked = checked[:0] if span else checked[:: len(checked) * parts // _MOST_CHECKED + 1]
    sample = packed(frame[checked].select("time", pl.selectors.starts_with(PREFIX)))
    return packed(frame), PartFacts(
        raw.name, raw.rows, raw.findings, batch.entity_type, evidence, sample, raw.unmatched
    )


def _by_identity(part: bytes, start: int, identity: Identity, schema: Schema, count: int) -> list[bytes]:
    labels = [RAW + str(name) for name in (schema.label, schema.label_time) if schema.delay is not None]
    frame = _numbered(unpacked(part, ["id", *stored_names(identity.columns, schema), *labels]), start)
    name = "id" if schema.id else PREFIX + identity.entity if identity.entity else "time" if schema.time else "number"
    return dealt(frame, buckets_of(draws_of(frame[name]), count), count)


def _labels_by_id(sources: Sequence[Source], schema: Schema, count: int) -> list[Source]:
    raw = read_label_file(sources, schema)
    frame = plain_frame(raw)
    buckets = buckets_of(draws_of(canonical_series(raw.columns[str(schema.id)])), count)
    return [Frame(raw.name, frame[rows], is_excerpt=True) for rows in frames.rows_in_each(buckets, count)]


def _merge(
    bundles: Bundles[bytes], listing: Source | None, known: LabelLog, numbering: Numbering, schema: Schema
) -> list[Any]:
    """Merge one bucket's events. Return each part's `Repeats`, and then the label records with the findings."""
    frame = frames.stacked_frames(received(bundles))
    past = int(frame["number"].search_sorted(numbering.past))
    old, new = frame["number"][:past].to_numpy(), frame["number"][past:].to_numpy()
    batch = batch_of(frame[past:], schema, lambda row: numbering.where(int(new[row])))
    merge = Merge.of(History((frame[:past],), known.among(old)), batch, [listing] if listing else [])
    numbers = np.r_[old, new[merge.new_rows]]
    questions = np.stack([numbers[merge.places], new])
    questions = questions[:, questions[0] != questions[1]]
    of_events, of_askers = (frames.rows_in_each(numbering.part_of(side), len(numbering.names)) for side in questions)
    sides = zip(of_events, of_askers, strict=True)
    repeats = [Repeats(questions[1, asking], questions[:, asked]) for asked, asking in sides]
    return [*repeats, (merge.events.labels.renumbered(numbers), batch.raw.findings, merge.label_counts)]


def _gathered(bundles: Bundles[Repeats]) -> Repeats:
    pieces = received(bundles)
    return Repeats(np.concatenate([each.askers for each in pieces]), np.hstack([each.questions for each in pieces]))
