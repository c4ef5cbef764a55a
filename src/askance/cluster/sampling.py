"""The rows that the learner sees: all positives, and as many others as fit one machine, with weights."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError, Finding
from askance.basics.matching import match_rows
from askance.basics.names import find_column
from askance.basics.text import canonical_series
from askance.cluster.connection import Connection
from askance.cluster.frames import draws_of
from askance.cluster.log import Joins, findings_of_parts, plain_frame
from askance.events.joins import read_joined
from askance.events.labels.files import read_label_file, with_label_id
from askance.events.labels.words import label_words, may_be_positive
from askance.metrics.sampling import uniform_hash
from askance.schema.roles import settle_roles
from askance.sources.frames import Frame
from askance.sources.inputs import Inputs, Parts
from askance.sources.source import Source
from askance.sources.table import RawTable
from askance.spec import Schema

MOST_OTHERS, MOST_POSITIVES = 800_000, 2_000_000
_MOST_CELLS = 100_000_000
_SEED = 99  # It differs from the seed of the buckets.


class _Rule(NamedTuple):
    schema: Schema
    joins: Joins
    reported: pl.Series  # Ids that count as positive, whatever their rows say.
    rate: float
    rate_of_positives: float


class _Taken(NamedTuple):
    piece: Frame
    rows: np.ndarray
    counts: np.ndarray
    part_rows: int
    findings: list[Finding]
    positives: pl.Series  # Their ids.


@dataclass(frozen=True)
class Sampled:
    inputs: Inputs
    settled: dict[str, Any]  # The roles that sampling had to decide, such as the id that rows were drawn by.
    numbers: np.ndarray  # Each row's place in the whole log.
    counts: np.ndarray | None  # How many rows each stands for; None if all were taken, as entities are.
    findings: list[Finding]


def sample_log(cluster: Connection, parts: Parts, inputs: Inputs, schema: Schema) -> Sampled:
    """Rows are drawn by their id, so that all copies of one come along. Entities come with all their events or one."""
    head = read_joined(Inputs(parts[0], inputs.joins), schema)
    schema = schema.settled(joined=head.links or schema.joined)  # Every part is joined as the first one was.
    total = sum(piece.shape()[0] for part in parts for piece in part) + 1
    labels = inputs.labels
    rate = min(MOST_OTHERS, _MOST_CELLS // max(len(head.columns), 1)) / total
    listing = None
    reported = pl.Series(dtype=pl.String)
    if rate < 1 and schema.parties is None:  # A sample of events would hide who sends and also receives.
        schema = schema.settled(parties=_parties_in(head, schema))
    if rate < 1 and not schema.entity:
        schema = schema.settled(id=schema.id if schema.id is not None else settle_roles(head, schema).id)
        if labels:
            listing = read_label_file(labels, schema, head)
            schema = with_label_id(schema, listing)
            ids = canonical_series(listing.columns[str(schema.id)])
            is_reported = _positives(listing, schema, unlabelled=True)
            reported = ids.filter(is_reported)
    del head
    taken = _take_all(cluster, parts, _Rule(schema, inputs.joins, reported, rate, MOST_POSITIVES / total))
    starts = np.cumsum([0, *(each.part_rows for each in taken)])
    numbers = np.concatenate([each.rows + start for each, start in zip(taken, starts, strict=False)])
    if listing is not None:  # Labels of good rows outside the sample would be reported as matching no event.
        frames = [each.piece.frame for each in taken]
        sampled = [canonical_series(frame[str(find_column(str(schema.id), frame.columns))]) for frame in frames]
        is_kept = is_reported | (match_rows([ids], [pl.concat([each.alias("") for each in sampled])]) >= 0)
        frame = plain_frame(listing)
        labels = [Frame(listing.name, frame.filter(is_kept), is_excerpt=True)]
        if (bare := listing.lacking.get(schema.label_name)) is not None:  # It stays a list of frauds.
            sides = frame.filter(is_kept & bare).drop(schema.label_name, strict=False), frame.filter(is_kept & ~bare)
            labels = [Frame(listing.name, side, is_excerpt=True) for side in sides]
    is_weighted = len(numbers) < starts[-1] and not schema.entity
    counts = np.concatenate([each.counts for each in taken]) if is_weighted else None
    findings = findings_of_parts([each.findings for each in taken])
    settled = {name: getattr(schema, name) for name in ("id", "joined", "label_id", "parties")}
    return Sampled(Inputs([each.piece for each in taken], (), labels), settled, numbers, counts, findings)


def _parties_in(head: RawTable, schema: Schema) -> list[str] | None:
    """The roles are settled on a copy, because that may rename and add columns."""
    entity = schema.entity and head.require(schema.entity, "the entity")
    copy = replace(head, columns=dict(head.columns), findings=[])
    return settle_roles(copy, schema.settled(entity=entity)).parties


def _take_all(cluster: Connection, parts: Parts, rule: _Rule) -> list[_Taken]:
    """An id that is positive in one copy is drawn as such in all, so parts with another copy are taken again."""

    def take(numbers: Iterable[int], rule: _Rule) -> list[list[Any]]:
        shared = cluster.shared(rule)
        return [cluster.task(_take, cluster.shared(parts[n]), n, shared, outputs=2) for n in numbers]

    first, others = map(list, zip(*take(range(len(parts)), rule), strict=True))
    taken = list(cluster.results(first, "Sampling"))
    positives = pl.concat([rule.reported, *(each.positives for each in taken)]).drop_nulls()
    wanted = cluster.shared(draws_of(positives, _SEED))
    stale = np.flatnonzero(list(cluster.results([cluster.task(_overlap, each, wanted) for each in others], "Sampling")))
    for number, (task, _) in zip(stale, take(stale.tolist(), rule._replace(reported=positives)), strict=True):
        taken[number] = cluster.result(task)
    return taken


def _overlap(draws: np.ndarray, others: np.ndarray) -> bool:
    return bool(pl.Series(draws).is_in(pl.Series(others).implode()).any())


def _positives(raw: RawTable, schema: Schema, unlabelled: bool) -> np.ndarray:
    if not (label := find_column(schema.label_name, raw.columns)):
        return np.full(raw.rows, unlabelled)
    return may_be_positive(label_words(raw.columns[label]), schema)


def _take(pieces: list[Source], number: int, rule: _Rule) -> tuple[_Taken, np.ndarray]:
    """Sample one part. Also return the draws of the ids that did not count as positive."""
    schema, joins, reported, rate, rate_of_positives = rule
    positives = reported[:0]
    others = np.empty(0)
    raw = read_joined(Inputs(pieces, joins), schema)
    rates = np.ones(raw.rows)
    is_taken = np.ones(raw.rows, bool)
    if rate < 1 and schema.entity:
        is_taken = _of_entities(raw, schema, rate)
    elif rate < 1:
        draws = uniform_hash(np.arange(raw.rows) + (number << 32), _SEED)
        is_positive = _positives(raw, schema, unlabelled=False)
        if schema.id:
            ids = canonical_series(raw.columns[raw.require(schema.id, "the id")])
            draws = np.where(ids.is_null().to_numpy(), draws, draws_of(ids, _SEED))
            is_positive |= ids.is_in(reported.implode()).fill_null(False).to_numpy()
        capacity = max(rate_of_positives * raw.rows, 50_000)
        rates = np.where(is_positive, min(1, capacity / max(is_positive.sum(), 1)), rate)
        is_taken = draws < rates
        if schema.id:
            positives = ids.filter(is_positive & is_taken)
            others = draws[~is_positive]
    rows = np.flatnonzero(is_taken)
    marks = set(raw.decimals.values())
    raw.columns = {name: column.gather(rows) for name, column in raw.columns.items()}
    name = raw.name if rate >= 1 else f"a sample of {raw.name}"
    piece = Frame(name, plain_frame(raw), decimal=marks.pop() if len(marks) == 1 else None)
    return _Taken(piece, rows, 1 / rates[rows], raw.rows, raw.findings, positives), others


def _of_entities(raw: RawTable, schema: Schema, rate: float) -> np.ndarray:
    """Mark every event of a few entities and, for the others, each row that first says something new of them."""
    names = canonical_series(raw.columns[raw.require(str(schema.entity), "the entity")])
    roles = schema.label_name, schema.as_of or "as_of", schema.exposure
    label, as_of, exposure = (name and find_column(name, raw.columns) for name in roles)
    facts = pl.DataFrame({"": names, **{name: raw.columns[name] for name in (label, as_of, exposure) if name}})
    if exposure and facts.select("", exposure).drop_nulls().unique()[""].is_duplicated().any():
        raise AskanceError(f"On a cluster, '{exposure}' must be one value per entity. Add it up in the --labels file.")
    is_new = facts.select(pl.struct(pl.all().to_physical()).is_first_distinct()).to_series().to_numpy()
    for name in filter(None, (find_column(party, raw.columns) for party in schema.parties or [])):
        is_new = is_new | raw.columns[name].to_physical().is_first_distinct().to_numpy()
    return is_new | (draws_of(names, _SEED) < rate)
