"""The artifact, which is all that training produces, and how it maps to the files of a folder."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import polars as pl

from askance.basics.files import Stored, checksum_of
from askance.decisions.policy import Policy, with_defaults
from askance.events.history import History, parquet_bytes
from askance.features.feature_set import FeatureSet
from askance.features.wording import Usual
from askance.learners.calibration import Calibration
from askance.learners.protocol import Fitted
from askance.learners.storage import restore, store
from askance.metrics.results import TrainingResult
from askance.model.baseline import Baseline
from askance.model.folder import Contents, Facts
from askance.model.kept_policy import policy_checksums
from askance.spec import LISTS, Schema, Spec, private_settings
from askance.tasks.task import Task


@dataclass(repr=False, eq=False)
class Artifact:
    settings: Spec  # What the user asked for. `spec` adds what training inferred.
    feature_set: FeatureSet
    metrics: TrainingResult  # Without labels it has only the keys of a `ModelDescription`.
    learner: Fitted
    calibration: Calibration
    history: History
    baseline: Baseline

    @property
    def task(self) -> Task:
        return self.feature_set.task

    @property
    def schema(self) -> Schema:
        return self.feature_set.task.schema

    @property
    def spec(self) -> Spec:
        """Return the settings with every role and feature spelled out. Training with them gives this model again."""
        settings = self.settings.replace(decisions=with_defaults(self.settings.decisions, self.task))
        return self.schema.as_spec(settings, self.feature_set.named)

    @property
    def name(self) -> str:
        """Return a name for the learner, whatever its policy and history."""
        return checksum_of(b"".join([*store(self.learner).values(), repr(self.calibration).encode()]))[:12]

    @property
    def version(self) -> str:
        """Return what answers give as their `model`. It changes with the learner, and with any part of the policy."""
        return self.version_with(policy_checksums(self.spec))

    def version_with(self, policy: Mapping[str, str]) -> str:
        return f"{self.name}-{checksum_of(json.dumps(policy).encode())[:8]}"

    def policy(self) -> Policy:
        return Policy.of(self.settings, self.task, self.baseline.curve, self.baseline.typical_amount)

    def spec_in(self, folder: Path) -> Spec:
        """Return the spec with its paths relative to a folder."""
        return self.spec.with_paths(lambda file: file if file == "-" else os.path.relpath(file, folder))

    def to_contents(self, folder: Path) -> Contents:
        spec = self.spec_in(folder)
        secrets = private_settings(spec)
        others = {name: value for name, value in secrets.items() if name not in LISTS}
        saved = self.feature_set.saved()
        private = self.history.to_files() | self.baseline.to_files() | {"settings.json": json.dumps(others).encode()}
        private["lists.json"] = json.dumps({name: secrets[name] for name in LISTS if name in secrets}).encode()
        private["usual.json"] = json.dumps(self.feature_set.usual).encode()
        private |= {f"table{number}.parquet": parquet_bytes(table) for number, (table, _) in enumerate(saved)}
        files: dict[str, Stored] = {f"learner/{name}": data for name, data in store(self.learner).items()}
        files |= {f"history/{name}": data for name, data in private.items()}
        facts: Facts = {
            "spec": {name: value for name, value in spec.settings().items() if name not in secrets},
            "metrics": self.metrics,
            "calibration": asdict(self.calibration),
            "tables": [values for _, values in saved],
            "longest_quiet": self.history.longest_quiet,
            "remembered": self.history.remembered,
        }
        return Contents(facts, files)

    @classmethod
    def from_contents(cls, contents: Contents, folder: Path, with_lists: bool = True) -> Self:
        """Long lists are slow to read, so they can be left out where the folder's notes replace them."""
        facts, private = contents.facts, contents.subfolder("history")
        lists = json.loads(private["lists.json"]) if with_lists and "lists.json" in private else {}
        spec = Spec.of({**facts["spec"], **json.loads(private["settings.json"]), **lists}, str(folder))
        spec = spec.with_paths(lambda file: os.path.normpath(folder / file))
        saved = [(pl.read_parquet(private[f"table{n}.parquet"]), values) for n, values in enumerate(facts["tables"])]
        usual = {name: Usual(*each) for name, each in json.loads(private.get("usual.json", "{}")).items()}
        features = FeatureSet(Task.of(Schema.stated_in(spec)), spec.features, usual=usual).restored(saved)
        learner = restore(contents.subfolder("learner"))
        calibration = Calibration(**facts["calibration"])
        history = History.from_files(private, facts["longest_quiet"], facts["remembered"])
        return cls(spec, features, facts["metrics"], learner, calibration, history, Baseline.from_files(private))
