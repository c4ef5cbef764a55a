"""A trained model, as users hold it."""

import json
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from askance.basics.errors import AskanceError, suggestion
from askance.decisions.policy import check_policy
from askance.decisions.rules import policy_inputs
from askance.model.artifact import Artifact
from askance.model.folder import locked, read_folder, require_replaceable, write_folder
from askance.model.kept_policy import SPEC_FILE, policy_checksums, unfit, with_kept_policy, written_checksums
from askance.report.results import Evaluation, Monitoring
from askance.report.text import training_summary
from askance.report.training import training_page
from askance.scoring.evaluation import evaluate_model
from askance.scoring.monitoring import monitor_model
from askance.scoring.pipeline import changing_history, for_features, for_scores, run_request, shap_values
from askance.scoring.request import Request
from askance.spec import POLICY, Spec, private_text, read_spec, spec_text

if TYPE_CHECKING:
    from askance.live.live import Live

_PRIVATE_SPEC = "history/private.toml"


@dataclass(repr=False, eq=False)
class Model(Artifact):
    """A model comes from `askance.train` or `askance.load`. `metrics` is what metrics.json holds.

    The methods that take rows also take `join`, `labels`, `entities`, `allow_gap` and `trust_input`, and the spec's
    settings about reading, such as `encoding`, `day_first` or `positive`, for files that do not settle those.
    """

    _policy_seen: Spec | None = None  # What its folder held when it was loaded.
    _notes_in: Path | None = field(default=None, init=False)  # The folder whose askance.toml agrees with this object.
    _is_report_stale: bool = field(default=False, init=False)

    def score(
        self, data: Any, *, remember: bool = False, explain: bool = False, submission: bool = False, **options: Any
    ) -> pl.DataFrame:
        """Return one row per input row or entity, in order: the id, `score`, `decision` and `reasons`.

        Flagged rows get reasons, and with `explain` all do. With `remember`, the rows and their labels join this
        object's history; `save` writes it. A `submission` has only the two columns that the spec's contest asks for.
        """
        return run_request(*for_scores(Request.of(self, data, options, remember=remember), explain, submission))

    def features(self, data: Any, *, remember: bool = False, **options: Any) -> pl.DataFrame:
        """Return the id, the model's features, and the standard history of each key or profile of each entity."""
        return run_request(*for_features(Request.of(self, data, options, remember=remember)))

    def contributions(self, data: Any, **options: Any) -> pl.DataFrame:
        """Return each feature's SHAP value and a `(baseline)`, which sum to the log-odds, or a loss's logarithm."""
        return run_request(Request.of(self, data, options), shap_values)

    def evaluate(self, data: Any, *, baseline: str | None = None, **options: Any) -> Evaluation:
        """Return metrics and a backtest on newly labelled rows. `baseline` names a column of scores to compare with."""
        return Evaluation(self.task, evaluate_model(Request.of(self, data, options), baseline))

    def monitor(self, data: Any, **options: Any) -> Monitoring:
        """Measure the drift of inputs and scores, without labels."""
        return Monitoring(self.task, monitor_model(Request.of(self, data, options)))

    def live(self, state: str | os.PathLike | None = None) -> "Live":
        """Return a scorer of single events, which adds each to its history.

        `state` is a folder or a Redis address for its log. Without one, the log ends with the process.
        """
        from askance.live.live import Live

        return Live(replace(self), state)

    def with_policy(self, source: str | os.PathLike | None = None, **settings: Any) -> "Model":
        """Return a copy with a TOML file's whole policy, or with other `decisions`, `rules`, `allow` or `block`."""
        if unknown := [name for name in settings if name not in POLICY]:
            raise AskanceError(f"'{unknown[0]}' is no part of the policy. {suggestion(unknown[0], POLICY)}")
        spec = self.settings
        for given, names in ((source and read_spec(Path(source)), POLICY), (Spec.of(settings), settings)):
            spec = spec.replace(**{name: getattr(given, name) for name in names}) if given else spec
        return self._with_settings(spec)

    def forget(self, column: str, value: Any) -> int:
        """Erase a key's events and its name from this object; `save` writes that. Return how many events went."""
        from askance.model.forgetting import forget_in_model, read_key

        with changing_history:
            before = self.settings
            count = forget_in_model(self, read_key(self, column, value))
        self._is_report_stale = True
        if self.settings is not before:
            self._notes_in = None
        return count

    def summary(self) -> str:
        """Return the roles, split, metrics, decisions and strongest features, as `askance train` prints them."""
        return training_summary(self)

    def __repr__(self) -> str:
        return f"<askance.Model on {len(self.feature_set.named)} features; see summary()>"

    def save(self, path: str | os.PathLike, *, discard_history: bool = False, discard_policy: bool = False) -> None:
        """Write the folder whole or not at all. It may replace a model, but no other folder.

        This model takes over each part of that one's policy that it does not state itself, unless `discard_policy`.
        """
        path = Path(path)
        if not path.is_dir() or not (path / SPEC_FILE).exists():
            return self._write(path, False, discard_history)
        require_replaceable(path, None, discard_history=True)
        with locked(path):
            keeps_spec = self._notes_in == path.resolve() and not discard_policy
            if not keeps_spec and not discard_policy:
                kept = with_kept_policy(self.settings, path, self._policy_seen)
                try:
                    self.settings = self._with_settings(kept).settings
                except AskanceError as error:
                    raise unfit(error, path) from None
            return self._write(path, keeps_spec, discard_history)

    @classmethod
    def load(cls, path: str | os.PathLike) -> "Model":
        """Open a model folder. The policy comes from its askance.toml, where it may have been edited."""
        path = Path(path)
        contents, edited = read_folder(
            path, lambda: read_spec(path / SPEC_FILE) if (path / SPEC_FILE).exists() else None
        )
        model = cls.from_contents(contents, path, with_lists=not edited)
        if edited:
            model = model._with_settings(model.settings.replace(**{name: getattr(edited, name) for name in POLICY}))
        model._notes_in, model._policy_seen = path.resolve(), model.settings
        return model

    def _with_settings(self, spec: Spec) -> "Model":
        check_policy(spec.decisions, self.task)
        policy_inputs(spec, self.feature_set)  # A name that is no column or feature fails here.
        return replace(self, settings=spec)

    def _write(self, path: Path, keeps_spec: bool, discard_history: bool) -> None:
        notes = self._notes(path, keeps_spec) if not keeps_spec or self._is_report_stale else {}
        contents = self.to_contents(path)
        contents.facts["policy"] = written_checksums(path) if keeps_spec else policy_checksums(self.spec)
        write_folder(path, contents, notes, discard_history)

    def _notes(self, path: Path, keeps_spec: bool) -> dict[str, str]:
        """Return the files that are for people."""
        metrics = json.dumps(self.metrics, indent=1, ensure_ascii=False) + "\n"
        notes = {"metrics.json": metrics, "report.html": training_page(self)}
        if keeps_spec:
            return notes
        spec = self.spec_in(path)
        public = spec_text(spec, self.metrics["left_out"], _PRIVATE_SPEC)
        return {_PRIVATE_SPEC: private_text(spec), SPEC_FILE: public, **notes}
