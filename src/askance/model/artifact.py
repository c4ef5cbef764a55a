"""A model's parts to the files of its folder, and back."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from askance.basics.files import Stored
from askance.events.history import History, parquet_bytes
from askance.features.encodings import Encoding
from askance.learners.calibration import Calibration
from askance.learners.protocol import Fitted
from askance.learners.storage import restore, store
from askance.model.baseline import Baseline
from askance.model.folder import Contents
from askance.report.training import training_page
from askance.spec.feature import Feature
from askance.spec.spec import Spec
from askance.spec.toml_file import private_settings, private_text, spec_text

PRIVATE_SPEC = "history/private.toml"


@dataclass(repr=False, eq=False)
class Artifact:
    spec: Spec
    metrics: dict[str, Any]
    learner: Fitted
    calibration: Calibration
    tables: dict[Feature, Encoding]
    history: History
    baseline: Baseline


def to_contents(model: Artifact, path: Path) -> Contents:
    frozen = [name for name, feature in model.spec.features.items() if feature in model.tables]
    tables = [model.tables[model.spec.features[name]] for name in frozen]
    spec = _seen_from(path, model.spec)
    secrets = private_settings(spec)
    private = model.history.to_files() | model.baseline.to_files() | {"settings.json": json.dumps(secrets).encode()}
    private |= {f"table{number}.parquet": parquet_bytes(table.tally.to_frame()) for number, table in enumerate(tables)}
    files: dict[str, Stored] = {f"learner/{name}": data for name, data in store(model.learner).items()}
    files |= {f"history/{name}": data for name, data in private.items()}
    facts = {
        "spec": {name: value for name, value in spec.settings().items() if name not in secrets},
        "metrics": model.metrics,
        "calibration": asdict(model.calibration),
        "tables": [{"feature": name, **table.layout()} for name, table in zip(frozen, tables, strict=True)],
        "longest_quiet": model.history.longest_quiet,
        "remembered": model.history.remembered,
    }
    return Contents(facts, files)


def to_notes(model: Artifact, path: Path, keep_spec: bool) -> dict[str, str]:
    """The files that are for people."""
    spec = _seen_from(path, model.spec)
    settings = {
        PRIVATE_SPEC: private_text(spec),
        "askance.toml": spec_text(spec, model.metrics["left_out"], PRIVATE_SPEC),
    }
    return {
        **({} if keep_spec else settings),
        "metrics.json": json.dumps(model.metrics, indent=1, ensure_ascii=False) + "\n",
        "report.html": training_page(model.spec, model.metrics),
    }


def from_contents(contents: Contents, path: Path) -> Artifact:
    facts, private = contents.facts, contents.room("history")
    spec = Spec.of(facts["spec"] | json.loads(private["settings.json"]), str(path))
    spec = spec.with_paths(lambda file: os.path.normpath(path / file))
    tables = [
        Encoding.restore(spec.features[layout["feature"]], pl.read_parquet(private[f"table{number}.parquet"]), layout)
        for number, layout in enumerate(facts["tables"])
    ]
    return Artifact(
        spec,
        facts["metrics"],
        restore(contents.room("learner")),
        Calibration(**facts["calibration"]),
        {table.feature: table for table in tables},
        History.from_files(private, facts["longest_quiet"], facts["remembered"]),
        Baseline.from_files(private),
    )


def _seen_from(path: Path, spec: Spec) -> Spec:
    return spec.with_paths(lambda file: file if file == "-" else os.path.relpath(file, path))
