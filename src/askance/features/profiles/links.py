"""Other entities that share a value, such as an IP address or an account, and how many of those are known to be bad."""

from dataclasses import dataclass

import numpy as np

from askance.basics.columns import NO_TIME, time_order
from askance.basics.kernels import kernel, read_only
from askance.basics.matching import rows_by_key
from askance.events.entities import Activity
from askance.features.profiles.layout import Layout, Pairs

STATS = ("count", "shared_values", "bad_share", "bad_values")
WITH_LABELS = STATS[2:]
MOST_SHARERS = 200  # A value that more entities use is a network or a default, and links nobody.


@dataclass(frozen=True)
class Links:
    values: np.ndarray  # Each entity's distinct values that anyone else has too.
    value_bounds: np.ndarray
    distinct: np.ndarray
    users: np.ndarray  # Each value's entities, by first use.
    first_used: np.ndarray
    user_bounds: np.ndarray

    @classmethod
    def of(cls, layout: Layout, name: str) -> "Links":
        """Others' events count up to the asking entity's `as_of`, whatever their own."""
        activity, entities = layout.activity, len(layout.bounds) - 1
        if name in layout.spec.attributes:
            text = activity.roster.table(layout.spec).text((name,))
            codes, times, bounds = text.codes, np.full(entities, NO_TIME), np.arange(entities + 1)
        else:
            text, rows, bounds = activity.table.text((name,)), layout.rows, layout.bounds
            if len(rows) < (activity.owners >= 0).sum():
                rows, bounds = rows_by_key(activity.owners, layout.order, entities)
            codes, times = text.codes[rows], layout.times if rows is layout.rows else activity.times[rows]
        pairs = Pairs.of(codes, bounds)
        values, first_used = codes[pairs.first_event], times[pairs.first_event]
        owners = np.repeat(np.arange(entities, dtype=np.int32), np.diff(pairs.bounds))
        return cls.of_uses(values, owners, first_used, activity)

    @classmethod
    def of_uses(cls, values: np.ndarray, owners: np.ndarray, first_used: np.ndarray, activity: Activity) -> "Links":
        """From each entity's first use of each value, entity by entity."""
        entities, in_time = len(activity.roster.names), first_used <= activity.cuts[owners]
        distinct = np.bincount(owners[in_time], minlength=entities)
        shared = np.flatnonzero(np.bincount(values, minlength=1)[values] > 1)
        values, first_used, owners, in_time = values[shared], first_used[shared], owners[shared], in_time[shared]
        by_time = (
            time_order(first_used)
            if not in_time.all() or (activity.roster.as_of != NO_TIME).any()
            else np.arange(len(values))
        )
        users, user_bounds = rows_by_key(values, by_time, int(values.max(initial=0)) + 1)
        value_bounds = np.searchsorted(owners[in_time], np.arange(entities + 1))
        return cls(values[in_time], value_bounds, distinct, owners[users], first_used[users], user_bounds)

    def summarise(
        self, layout: Layout, rows: np.ndarray, labels: np.ndarray, folds: np.ndarray
    ) -> dict[str, np.ndarray]:
        """An entity sees no label of its own fold (-1 is none), nor one from a later `as_of` than its own."""
        activity = layout.activity
        graph = self.values, self.value_bounds, self.users, self.first_used, self.user_bounds
        limits = activity.cuts, activity.labelled_at, read_only(labels), folds
        others, shared, known, bad, tainted = _follow(rows, *graph, *limits)
        with np.errstate(all="ignore"):
            return dict(
                zip(
                    STATS,
                    (others, shared / self.distinct[rows], bad / known, tainted / self.distinct[rows]),
                    strict=True,
                )
            )


@kernel
def _follow(
    rows: np.ndarray,
    values: np.ndarray,
    value_bounds: np.ndarray,
    users: np.ndarray,
    first_used: np.ndarray,
    user_bounds: np.ndarray,
    cuts: np.ndarray,
    labelled_at: np.ndarray,
    labels: np.ndarray,
    folds: np.ndarray,
) -> np.ndarray:
    out, met_by = np.zeros((5, len(rows))), np.full(len(cuts), -1, np.int64)
    for place, entity in enumerate(rows):
        cut, fold = cuts[entity], folds[entity]
        others = shared = known = bad = tainted = 0
        for value in values[value_bounds[entity] : value_bounds[entity + 1]]:
            first, end = user_bounds[value], user_bounds[value + 1]
            if end - first > MOST_SHARERS and first_used[first + MOST_SHARERS] <= cut:
                continue
            is_shared = is_tainted = False
            for use in range(first, end):
                other = users[use]
                if first_used[use] > cut:
                    break
                if other == entity:
                    continue
                is_known = (
                    not np.isnan(labels[other]) and labelled_at[other] <= cut and (fold < 0 or folds[other] != fold)
                )
                is_bad, is_new = is_known and labels[other] > 0, met_by[other] != place
                met_by[other], is_shared, is_tainted = place, True, is_tainted or is_bad
                others, known, bad = others + is_new, known + (is_new and is_known), bad + (is_new and is_bad)
            shared, tainted = shared + is_shared, tainted + is_tainted
        out[0, place], out[1, place], out[2, place], out[3, place], out[4, place] = others, shared, known, bad, tainted
    return out
