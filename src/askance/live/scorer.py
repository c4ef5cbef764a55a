"""One model on a live log: from an event's features to its score, decision and reasons."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from askance.basics.durations import DAY
from askance.basics.masking import masked
from askance.decisions.costs import ACTIONS
from askance.decisions.policy import Admit
from askance.decisions.rules import policy_inputs
from askance.live.entity_follower import EntityFollower
from askance.live.event_follower import EventFollower
from askance.live.follower import Featured, Follower, snapshot_name
from askance.live.reader import Event, Reader
from askance.live.watch import Watch
from askance.metrics.results import Answer
from askance.model.artifact import Artifact
from askance.scoring.predictions import FeaturedRows
from askance.stores.log import END, Entry, Store
from askance.tasks.per_entity import PerEntity
from askance.tasks.per_event import PerEvent
from askance.tasks.unit import Unit

_FOLLOWERS: dict[type[Unit], type[Follower]] = {PerEvent: EventFollower, PerEntity: EntityFollower}


class Scorer:
    def __init__(self, model: Artifact, store: Store, folder: Path | None, others: Iterable["Scorer"]) -> None:
        """Catch up with the log. A scorer that differs from another only in its policy shares that one's follower."""
        schema, settings = model.schema, model.settings
        self.model = model
        self.name = model.version
        self.policy = model.policy()
        columns, named = policy_inputs(settings, model.feature_set)
        self.features = model.feature_set.plus(named)
        self.places = {name: self.features.places[each] for name, each in self.features.named.items()}
        self._for_learner = np.array([self.places[name] for name in model.feature_set.named])
        self._for_policy = schema.stored(columns), named
        self._for_reasons = schema.stored([*columns, *model.feature_set.inputs, schema.amount])
        self._by_threshold = not (settings.rules or settings.allow or settings.block or settings.decisions.has_costs)
        self.reader = Reader(model)
        wanted = snapshot_name(model, self.features, store)
        existing = next((other.follower for other in others if other.follower.name == wanted), None)
        self.follower: Follower = existing or _FOLLOWERS[type(model.task.unit)](model, self.features, store, folder)
        self._shares_follower = existing is not None
        if not existing:
            self.follower.start()
        self.watch = Watch(model, self.reader, self.follower.past)

    def answer(self, event: Event, featured: Featured, explain: bool | None, admit: Admit) -> tuple[Answer, float]:
        """Return the answer and its expected loss. `admit` says whether a review fits into the day's capacity.

        With `explain` set to None, not even a flagged event gets reasons. A block that may be let through has that
        chance in its answer.
        """
        model = self.model
        score = float(model.calibration(model.learner.raw(featured.row.take(self._for_learner)[None])[0]))
        answer = Answer(id=event.shown_id, score=score, decision="allow", reasons=None, model=self.name)
        if warnings := event.warnings + featured.warnings:
            answer["warnings"] = [str(warning) for warning in warnings]
        if self._by_threshold and score < self.policy.threshold and not explain:
            return answer, 0
        scores = np.array([score])
        columns = dict(zip(self.features.kinds, featured.row[:, None], strict=True))
        own, named = self._for_policy
        table = FeaturedRows(model.feature_set, featured.table(own), columns).with_scores(scores, named)
        verdicts = self.policy.decide(table, admit=admit)
        answer["decision"] = ACTIONS[verdicts.actions[0]]
        if verdicts.causes[0] >= 0:
            answer["rule"] = masked(verdicts.hits[verdicts.causes[0]].name)
        if explain is None or not (explain or verdicts.actions[0] or "rule" in answer):
            return answer, 0
        if (share := model.settings.decisions.let_through) and self.policy.may_let_through(table, verdicts)[0]:
            answer["let_through"] = share
        rows = FeaturedRows(model.feature_set, featured.table(self._for_reasons), columns)
        answer["reasons"] = rows.explained(model.learner, verdicts, explain)[0]
        costs = self.policy.costs(table)
        stake = costs.missed if costs else model.task.target.stakes(None, self.policy.amounts(rows.table))
        return answer, score * (1 if stake is None else stake.item())

    def admit(
        self,
        count_review: Callable[[int], int],
        entry: Entry,
        priorities: np.ndarray,
        days: np.ndarray,
        rows: np.ndarray,
    ) -> np.ndarray:
        """Admit reviews first come, first served. They count on the event's own day if it has a time."""
        days = days if self.model.schema.row_time else np.full(len(days), entry.received // DAY)
        return np.array([count_review(int(day)) for day in days]) <= (self.model.settings.decisions.capacity or 0)

    def warm_up(self, example: Mapping) -> None:
        """Answer an example in full, and keep nothing of it. Only a follower that is in use needs the log's lock."""
        event = self.reader.read(example)
        with self.follower.store.lock if self._shares_follower else nullcontext():
            featured = self.follower.features_at(event, END)
        self.answer(event, featured, True, lambda priorities, *_: np.ones(len(priorities), bool))

    def named_features(self, featured: Featured) -> dict[str, float | None]:
        values = featured.row.tolist()
        return {name: None if values[at] != values[at] else values[at] for name, at in self.places.items()}
