"""The policy that a folder holds, when another model is saved over it. Rules and lists are never lost unasked."""

import json
from collections.abc import Mapping
from itertools import compress
from pathlib import Path

from askance.basics.background import json_in_turns
from askance.basics.errors import AskanceError, logger
from askance.basics.files import checksum_of
from askance.model.folder import stored_facts, stored_file
from askance.spec import POLICY, Spec, read_spec

SPEC_FILE = "askance.toml"
_REMEDY = f"Train with --spec and that folder's {SPEC_FILE}, or use --discard-policy (discard_policy=True in Python)."


def policy_checksums(spec: Spec) -> dict[str, str]:
    parts = spec.model_dump(mode="json", include=set(POLICY), exclude_defaults=True)
    return {name: checksum_of(json_in_turns(parts.get(name) or None).encode())[:16] for name in POLICY}


def written_checksums(path: Path) -> Mapping[str, str]:
    """Return the checksums of the folder's policy as it was before anyone edited it."""
    facts = stored_facts(path)
    assert facts is not None
    if "policy" in facts:
        return facts["policy"]
    return policy_checksums(Spec.of({**facts["spec"], **json.loads(stored_file(path, "history/settings.json"))}))


def is_edited(path: Path) -> bool:
    has_spec = (path / SPEC_FILE).exists() and stored_facts(path) is not None
    return has_spec and policy_checksums(read_spec(path / SPEC_FILE)) != written_checksums(path)


def with_kept_policy(settings: Spec, path: Path, seen: Spec | None = None) -> Spec:
    """Add each part of the folder's policy that the settings do not state.

    A part that they do state replaces the folder's, unless that was edited by hand since it was `seen`.
    """
    if not (path / SPEC_FILE).exists() or stored_facts(path) is None:
        return settings
    theirs = read_spec(path / SPEC_FILE)
    unstated = [name for name in POLICY if name not in settings.model_fields_set and name in theirs.settings()]
    others = [getattr(settings, name) != getattr(theirs, name) and name not in unstated for name in POLICY]
    if any(others):
        now, written = policy_checksums(theirs), written_checksums(path)
        for name in compress(POLICY, others):
            if now[name] != written[name] and not (seen and getattr(seen, name) == getattr(theirs, name)):
                raise AskanceError(f"'{name}' was edited in {path / SPEC_FILE}, and that would be lost. {_REMEDY}")
    if unstated:
        logger.warning("The policy in %s is kept (%s). --discard-policy drops it.", path, ", ".join(unstated))
    return settings.replace(**{name: getattr(theirs, name) for name in unstated})


def unfit(error: AskanceError, path: Path) -> AskanceError:
    remedy = f"Correct {path / SPEC_FILE}, choose another folder, or use --discard-policy."
    return AskanceError(f"The policy in {path} does not fit this model. {error} {remedy}")
