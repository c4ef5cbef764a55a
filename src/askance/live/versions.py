"""What the log keeps of each version that has answered: its policy, and the names of its features."""

import json
from collections.abc import Sequence
from typing import Any, TypedDict

from askance.basics.background import json_in_turns
from askance.schema.traces import Trace
from askance.spec import LISTS, POLICY, Spec
from askance.stores.log import Store

_PREFIX = "version "


class Version(TypedDict):
    policy: dict[str, Any]
    features: dict[str, int]  # Each one's place in an event's stored features.


def keep_version(store: Store, name: str, spec: Spec, places: dict[str, int]) -> None:
    if _PREFIX + name not in store.note_names():
        policy = spec.model_dump(mode="json", include=set(POLICY), exclude_defaults=True)
        store.note(_PREFIX + name, json_in_turns(Version(policy=policy, features=places)))


def read_version(store: Store, name: str) -> Version | None:
    return json.loads(note) if (note := store.note(_PREFIX + name)) else None


def versions_without(store: Store, traces: Sequence[Trace]) -> dict[str, str]:
    """Return the notes that mention any of these values, with "(forgotten)" in their place."""
    changed = {}
    for name in (name for name in store.note_names() if name.startswith(_PREFIX)):
        version = json.loads(old := str(store.note(name)))
        policy = version["policy"]
        for trace in traces:
            for lists in filter(None, map(policy.get, LISTS)):
                for column, entries in lists.items():
                    lists[column] = [trace.ALIAS if trace.is_listed_as(each, column) else each for each in entries]
            for rule in policy.get("rules", ()):
                rule.update({part: trace.unquoted(rule[part]) for part in ("when", "name") if part in rule})
        if (new := json.dumps(version)) != old:
            changed[name] = new
    return changed
