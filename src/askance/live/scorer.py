"""One model on a live log: from an event's features to its score, decision and reasons."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from askance.basics.durations import DAY
from askance.basics.masking import masked
from askance.decisions.costs import ACTIONS
from askance.decisions.policy import Admit
from askance.decisions.rules import policy_inputs
from askance.expressions.table import Table
from askance.live.entity_follower import EntityFollower
from askance.live.event_follower import EventFollower
from askance.live.follower import Featured, Follower, snapshot_name
from askance.live.reader import Event, Reader
from askance.live.watch import Watch
from askance.metrics.results import Answer
from askance.model.artifact import Artifact
from askance.scoring.predictions import FeaturedRows, with_cause
from askance.scoring.reasons import Reasons
from askance.stores.log import END, Entry, Store
from askance.tasks.per_entity import PerEntity
from askance.tasks.per_event import PerEvent
from askance.tasks.unit import Unit

_FOLLOWERS: dict[type[Unit], type[Follower]] = {PerEvent: EventFollower, PerEntity: EntityFollower}


class Scorer:
    def __init__(self, model: Artifact, store: Store, folder: Path | None, previous: "Scorer | None" = None) -> None:
        """Catch up with the log. A scorer that differs from the previous one only in its policy keeps its follower."""
        schema, settings = model.schema, model.settings
        self.model = model
        self.name = model.version
        self.policy = model.policy()
        columns, named = policy_inputs(settings, model.feature_set)
        self.features = model.feature_set.plus(named)
        self.places = {name: self.features.places[each] for name, each in self.features.named.items()}
        self._for_learner = np.array([self.places[name] for name in model.feature_set.named])
        self._for_policy = schema.stored([*columns, schema.amount]), named
        self._for_reasons = schema.stored(model.feature_set.inputs)
        self._reasons = Reasons(model.feature_set)
        self._by_threshold = self.policy.is_plain_threshold
        self.reader = Reader(model)
        wanted = snapshot_name(model, self.features, store)
        existing = previous.follower if previous and previous.follower.name == wanted else None
        self.follower: Follower = existing or _FOLLOWERS[type(model.task.unit)](model, self.features, store, folder)
        self._shares_follower = existing is not None
        if not existing:
            self.follower.start()
        self.watch = Watch(model, self.reader, self.follower.past)

    def answer(self, event: Event, featured: Featured, explain: bool | None, admit: Admit) -> Answer:
        """`admit` says whether a review fits into the day's capacity.

        With `explain` set to None, not even a flagged event gets reasons. A block that may be let through has that
        chance in its answer.
        """
        model = self.model
        score = float(model.calibration(model.learner.raw(featured.row.take(self._for_learner)[None])[0]))
        answer = Answer(id=event.shown_id, score=score, decision="allow", reasons=None, model=self.name)
        if warnings := event.warnings + featured.warnings:
            answer["warnings"] = [str(warning) for warning in warnings]
        listed = self.follower.listings.hits(event)
        if self._by_threshold and not listed:
            answer["decision"] = "allow" if score < self.policy.threshold else model.settings.decisions.flagged
        else:
            table = self._policy_table(featured, score)
            verdicts = self.policy.decide(table, admit=admit, listed=listed)
            answer["decision"] = ACTIONS[verdicts.actions[0]]
            if verdicts.causes[0] >= 0:
                answer["rule"] = masked(verdicts.hits[verdicts.causes[0]].name)
            if (share := model.settings.decisions.let_through) and self.policy.may_let_through(table, verdicts)[0]:
                answer["let_through"] = share
        if explain is not None:
            is_flagged = answer["decision"] != "allow"
            raised = self.reasons(featured, is_flagged) if explain or is_flagged else None
            answer["reasons"] = with_cause(answer.get("rule"), raised)
        return answer

    def reasons(self, featured: Featured, is_flagged: bool) -> str:
        matrix, table = featured.row.take(self._for_learner)[None], featured.table(self._for_reasons)
        weights = self._reasons.weights(self.model.learner, matrix, is_flagged)
        return self._reasons.texts(table, np.zeros(1, np.int64), matrix, weights)[0]

    def expected_loss(self, featured: Featured, score: float) -> float:
        """Return what orders the open cases. Without an amount, that is the score."""
        table = self._policy_table(featured, score)
        costs = self.policy.costs(table)
        stake = costs.missed if costs else self.model.task.target.stakes(None, self.policy.amounts(table))
        return score * (1 if stake is None else stake.item())

    def _policy_table(self, featured: Featured, score: float) -> Table:
        own, named = self._for_policy
        columns = {feature: featured.row[self.places[name], None] for name, feature in named.items()}
        return FeaturedRows(self.features, featured.table(own), columns).with_scores(np.array([score]), named)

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
        for is_flagged in (True, False):  # Each has kernels of its own.
            self.reasons(featured, is_flagged)

    def named_features(self, featured: Featured) -> dict[str, float | None]:
        values = featured.row.tolist()
        return {name: None if values[at] != values[at] else values[at] for name, at in self.places.items()}
