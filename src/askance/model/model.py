"""A trained model: score, explain, save and load."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from askance.basics.progress import step
from askance.decisions.policy import Policy
from askance.features.frozen import Frozen
from askance.features.matrix import stacked
from askance.features.standalone import feature_series
from askance.learners.calibration import Calibration
from askance.learners.choice import restore_learner
from askance.learners.protocol import Fitted
from askance.model.computing import Request, compute
from askance.model.folder import Contents, read_folder, write_folder
from askance.model.history import History, parquet_bytes
from askance.model.reasons import reasons_for
from askance.model.summary import summary_text
from askance.planning.standard import standard_features
from askance.spec.feature import Feature, named
from askance.spec.spec import Spec
from askance.spec.toml_file import spec_text

_CELLS_AT_ONCE = 10_000_000


@dataclass(repr=False, eq=False)
class Model:
    """Made by `askance.train` or `askance.load`. `metrics` is what metrics.json holds."""

    spec: Spec
    metrics: dict[str, Any]
    learner: Fitted
    calibration: Calibration
    policy: Policy
    tables: Mapping[Feature, Frozen]
    history: History
    _loaded_from: Path | None = field(default=None, init=False)

    def score(
        self,
        data: Any,
        *,
        join: Any = None,
        labels: Any = None,
        entities: Any = None,
        remember: bool = False,
        allow_gap: bool = False,
        **reading: Any,
    ) -> pl.DataFrame:
        """One row per input row or entity, in order: the id, `score`, `decision` and, if flagged, `reasons`.

        With `remember`, the rows and their labels join this object's history; `save` writes it. `reading` takes
        `sheet`, `encoding`, `decimal` and `day_first`, for files that do not settle those themselves.
        """
        features = list(self.spec.features.values())
        request = Request(data, join, labels, entities, allow_gap, remember)
        computed = compute(request, self.spec.for_new_files(reading), self.history, self.tables, features, np.float32)
        scores, reasons = np.empty(computed.table.rows), np.full(computed.table.rows, None, object)
        size = _CELLS_AT_ONCE // len(features)
        with step("Scoring", -(-len(scores) // size)) as advance:
            for start in range(0, len(scores), size):
                part = slice(start, start + size)
                matrix = stacked([computed.columns[feature][part] for feature in features], len(scores[part]))
                scores[part] = self.calibration(self.learner.raw(matrix))
                if len(flagged := np.flatnonzero(self.policy.flags(scores[part]))):
                    shares = self.learner.contributions(matrix[flagged])
                    reasons[start + flagged] = reasons_for(
                        self.spec, computed.table, start + flagged, matrix[flagged], shares
                    )
                advance()
        if remember:
            self.history = computed.remembered()
        decisions = pl.Series(["allow", "review"]).gather(self.policy.flags(scores).astype(np.uint32))
        answers = {"score": scores, "decision": decisions, "reasons": pl.Series(reasons.tolist(), dtype=pl.String)}
        return pl.DataFrame({**computed.ids, **answers})

    def features(
        self,
        data: Any,
        *,
        join: Any = None,
        labels: Any = None,
        entities: Any = None,
        allow_gap: bool = False,
        **reading: Any,
    ) -> pl.DataFrame:
        """The id, the features that the model uses, and the standard history of each key or profile of each entity."""
        spec = self.spec.for_new_files(reading)
        others = [feature for feature in standard_features(spec) if feature not in spec.features.values()]
        features = spec.features | named(others, {}, [*spec.features, spec.entity or spec.id or ""])
        request = Request(data, join, labels, entities, allow_gap)
        computed = compute(request, spec, self.history, self.tables, list(features.values()), np.float64)
        results = {name: feature_series(feature, computed.columns[feature]) for name, feature in features.items()}
        return pl.DataFrame({**computed.ids, **results})

    def summary(self) -> str:
        """Roles, split, figures, findings and the strongest features, as `askance train` prints them."""
        return summary_text(self.spec, self.metrics)

    def __repr__(self) -> str:
        return f"<askance.Model of '{self.spec.label}' on {len(self.spec.features)} features; see summary()>"

    def save(self, path: str | os.PathLike, *, discard_history: bool = False) -> None:
        """Write the folder whole or not at all. It may replace a model, but no other folder."""
        path = Path(path)
        frozen = [name for name, feature in self.spec.features.items() if feature in self.tables]
        tables = [self.tables[self.spec.features[name]] for name in frozen]
        private = self.history.to_files()
        private |= {
            f"table{number}.parquet": parquet_bytes(table.tally.to_frame()) for number, table in enumerate(tables)
        }
        files = {f"learner/{name}": data for name, data in self.learner.to_files().items()}
        files |= {f"history/{name}": data for name, data in private.items()}
        spec = self.spec.with_paths(lambda file: os.path.relpath(file, path))
        facts = {
            "spec": spec.settings(),
            "metrics": self.metrics,
            "calibration": asdict(self.calibration),
            "policy": asdict(self.policy),
            "tables": [{"feature": name, **table.layout()} for name, table in zip(frozen, tables, strict=True)],
            "longest_quiet": self.history.longest_quiet,
            "remembered": self.history.remembered,
        }
        notes = {}
        if self._loaded_from != path.resolve() or not (path / "askance.toml").exists():  # Else they may hold edits.
            notes["askance.toml"] = spec_text(spec, self.metrics["left_out"])
            notes["metrics.json"] = json.dumps(self.metrics, indent=1, ensure_ascii=False) + "\n"
        write_folder(path, Contents(facts, files), notes, discard_history)

    @classmethod
    def load(cls, path: str | os.PathLike) -> "Model":
        path = Path(path)
        contents = read_folder(path)
        facts, private = contents.facts, contents.room("history")
        spec = Spec.of(facts["spec"], str(path)).with_paths(lambda file: os.path.normpath(path / file))
        tables = [
            Frozen.restore(spec.features[layout["feature"]], pl.read_parquet(private[f"table{number}.parquet"]), layout)
            for number, layout in enumerate(facts["tables"])
        ]
        model = cls(
            spec,
            facts["metrics"],
            restore_learner(spec, contents.room("learner")),
            Calibration(**facts["calibration"]),
            Policy(**facts["policy"]),
            {table.feature: table for table in tables},
            History.from_files(private, facts["longest_quiet"], facts["remembered"]),
        )
        model._loaded_from = path.resolve()
        return model
