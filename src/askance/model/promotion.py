"""Replacing a folder's model by another, and going back. The policy and remembered history stay with the folder."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from askance.basics.columns import NO_TIME
from askance.basics.errors import AskanceError, logger
from askance.basics.files import checksum_of
from askance.events.history import FORGOT
from askance.events.union import lacking_columns, united
from askance.model.artifact import Artifact
from askance.model.folder import Contents, Previous
from askance.model.forgetting import forget_in_model, trace_of
from askance.model.kept_policy import policy_checksums
from askance.spec import LISTS, POLICY

Some = TypeVar("Some", bound=Artifact)
_CHOICES = tuple(name for name in POLICY if name not in LISTS)


def promoted(new: Some, current: Artifact, takes_policy: bool, discards_history: bool) -> Some:
    """Return the new model with the folder's history and policy. It may bring its own decisions and rules."""
    ours, theirs = policy_checksums(new.settings), policy_checksums(current.settings)
    carried = LISTS if takes_policy else POLICY
    if differing := [name for name in carried if ours[name] != theirs[name] and name in new.settings.settings()]:
        remedy = "" if takes_policy else " With --take-policy, its decisions and rules are taken."
        logger.warning(
            "The new model's own policy differs (%s), and the one in force stays.%s", ", ".join(differing), remedy
        )
    if any(token.startswith(FORGOT) for token in set(current.history.remembered) - set(new.history.remembered)):
        logger.warning("Keys were forgotten in this folder. If the new model's data held them, forget them again.")
    return _succeeding(new, current, carried, discards_history)


def restored(kept: Some, current: Artifact, previous: Previous, discards_history: bool) -> Some:
    """Return the kept model. It gets its own decisions and rules back, unless those were edited since the promotion."""
    now = policy_checksums(current.spec)
    edited = [name for name in _CHOICES if now[name] != previous["promoted_policy"][name]]
    return _succeeding(kept, current, (*LISTS, *edited), discards_history)


def _succeeding(model: Some, current: Artifact, carried: tuple[str, ...], discards_history: bool) -> Some:
    settings = model.settings.replace(**{name: getattr(current.settings, name) for name in carried})
    history, theirs = model.history, current.history
    tokens = [token for token in theirs.remembered if token not in history.remembered and not token.startswith(FORGOT)]
    if tokens and not discards_history:
        if lacking := lacking_columns(history, model.schema, theirs, current.schema):
            problem = f"The history that was added with --remember lacks {', '.join(lacking)}, which that model needs."
            remedy = "Use --discard-history, and then score those files again with --remember."
            raise AskanceError(f"{problem} {remedy}")
        # The model was trained without anything earlier.
        first = int(history.times[history.times != NO_TIME].min(initial=2**62))
        history = replace(united(history, model.schema, theirs, first), remembered=(*history.remembered, *tokens))
    return replace(model, settings=settings, history=replace(history, reviews=theirs.reviews))


def keeping(contents: Contents, previous: Artifact, path: Path, promoted_policy: Mapping[str, str]) -> Contents:
    """Add a model to roll back to. It needs no lists, as those always stay with the folder."""
    kept = replace(previous, settings=previous.settings.replace(block={}, allow={})).to_contents(path)
    files = {name: checksum_of(data) for name, data in kept.files.items()}
    contents.facts["previous"] = Previous(facts=kept.facts, files=files, promoted_policy=promoted_policy)
    return replace(contents, previous=kept)


def without_keys(kept: Artifact, keys: Iterable[tuple[str, Any]]) -> Artifact:
    """Forget some values in the kept model. A rule of its own that spells one out no longer does."""
    for column, value in keys:
        forget_in_model(kept, trace := trace_of(kept, column, value))
        rules = [rule.model_copy(update={"when": trace.unquoted(rule.when)}) for rule in kept.settings.rules]
        kept.settings = kept.settings.replace(rules=rules)
    return kept
