"""A trained model: score, explain, save and load."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError, Finding, logger
from askance.basics.progress import step
from askance.decisions.policy import Policy
from askance.features.frozen import Frozen
from askance.features.history.engine import Events, compute_history
from askance.features.matrix import is_history, row_columns, stacked
from askance.features.standalone import feature_series
from askance.learners.calibration import Calibration
from askance.learners.protocol import Fitted
from askance.learners.trees import Trees
from askance.model.folder import Contents, read_folder, write_folder
from askance.model.history import History, logged_columns, parquet_bytes
from askance.model.merging import Merge
from askance.model.reasons import reasons_for
from askance.model.summary import summary_text
from askance.planning.history_candidates import standard_features
from askance.spec.feature import Feature, named
from askance.spec.spec import Spec
from askance.spec.toml_file import spec_text
from askance.tables.scoring_data import ScoringData, read_scoring_data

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
        self, data: Any, *, join: Any = None, labels: Any = None, remember: bool = False, allow_gap: bool = False
    ) -> pl.DataFrame:
        """One row per input row, in order: the id, `score`, `decision` and, for flagged rows, `reasons`.

        With `remember`, the rows and their labels join this object's history; `save` writes it.
        """
        if remember and not self.spec.time:
            raise AskanceError("This model has no time column, so it has no history to add to. Leave out --remember.")
        features = self.spec.features
        batch, columns, merge = self._compute(data, features, np.float32, join, labels, allow_gap, remember)
        scores, reasons = np.empty(batch.table.rows), np.full(batch.table.rows, None, object)
        size = _CELLS_AT_ONCE // len(features)
        with step("Scoring", -(-len(scores) // size)) as advance:
            for start in range(0, len(scores), size):
                part = slice(start, start + size)
                matrix = stacked([column[part] for column in columns], len(scores[part]))
                scores[part] = self.calibration(self.learner.raw(matrix))
                if len(flagged := np.flatnonzero(self.policy.flags(scores[part]))):
                    shares = self.learner.contributions(matrix[flagged])
                    reasons[start + flagged] = reasons_for(
                        self.spec, batch.table, start + flagged, matrix[flagged], shares
                    )
                advance()
        if remember and merge:
            self.history = merge.remembered(self.history, batch, self.spec)
        decisions = pl.Series(["allow", "review"]).gather(self.policy.flags(scores).astype(np.uint32))
        answers = {"score": scores, "decision": decisions, "reasons": pl.Series(reasons.tolist(), dtype=pl.String)}
        return pl.DataFrame({**self._id_column(batch), **answers})

    def features(self, data: Any, *, join: Any = None, labels: Any = None, allow_gap: bool = False) -> pl.DataFrame:
        """The id, the features that the model uses, and the standard history of each key."""
        chosen = self.spec.features
        others = [feature for feature in standard_features(self.spec) if feature not in chosen.values()]
        features = chosen | named(others, {}, [*chosen, self.spec.id or ""])
        batch, columns, _ = self._compute(data, features, np.float64, join, labels, allow_gap, False)
        results = {name: feature_series(features[name], column) for name, column in zip(features, columns, strict=True)}
        return pl.DataFrame({**self._id_column(batch), **results})

    def _compute(
        self,
        data: Any,
        features: Mapping[str, Feature],
        dtype: type,
        join: Any,
        labels: Any,
        allow_gap: bool,
        remember: bool,
    ) -> tuple[ScoringData, list[np.ndarray], Merge | None]:
        spec, wanted = self.spec, list(features.values())
        from_history = list(filter(is_history, wanted))
        merges = bool(from_history) or remember
        inputs = [*(name for feature in wanted for name in feature.inputs), *(logged_columns(spec) if merges else [])]
        with step("Reading"):
            batch = read_scoring_data(data, spec, inputs, join)
        if labels is not None and spec.delay is None:
            message = "The labels change nothing: the model was trained without --label-delay or --label-time."
            batch.raw.findings.append(Finding("unused-labels", message))
        with step("Computing features"):
            own = Events(batch.table, batch.times)
            columns = row_columns(own, wanted, np.arange(batch.table.rows), self.tables, dtype=dtype)
            merge = Merge.of(self.history, batch, spec, labels) if merges else None
            if merge and from_history:
                merge.check_gap(self.history, batch, spec, allow_gap)
                columns |= compute_history(merge.events, from_history, merge.places, dtype)
        for finding in batch.raw.findings:
            logger.warning("%s", finding)
        return batch, [columns[feature] for feature in wanted], merge

    def _id_column(self, batch: ScoringData) -> dict[str, pl.Series]:
        return {self.spec.id: batch.raw.columns[self.spec.id]} if self.spec.id else {}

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
            Trees.from_files(contents.room("learner")),
            Calibration(**facts["calibration"]),
            Policy(**facts["policy"]),
            {table.feature: table for table in tables},
            History.from_files(private, facts["longest_quiet"], facts["remembered"]),
        )
        model._loaded_from = path.resolve()
        return model
