"""A trained model, as users hold it."""

import json
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from askance.api.keywords import Data, Options, PolicyParts, with_keywords
from askance.basics.errors import AskanceError, suggestion
from askance.basics.numbers import read_share
from askance.decisions.policy import check_policy
from askance.decisions.rules import policy_inputs
from askance.model.artifact import Artifact
from askance.model.folder import (
    Contents,
    locked,
    read_folder,
    read_previous,
    require_replaceable,
    stored_facts,
    write_folder,
)
from askance.model.kept_policy import SPEC_FILE, policy_checksums, unfit, with_kept_policy, written_checksums
from askance.model.mirror import Mirror
from askance.model.promotion import keeping, promoted, restored, without_keys
from askance.report.evaluation import Evaluation, RuleBacktest
from askance.report.page import framed
from askance.report.results import Monitoring
from askance.report.rules import SuggestedRules
from askance.report.text import training_summary
from askance.report.training import training_page
from askance.scoring.evaluation import evaluate_model
from askance.scoring.monitoring import monitor_model
from askance.scoring.pipeline import changing_history, for_features, for_scores, run_request, shap_values
from askance.scoring.request import Request
from askance.scoring.suggestion import suggest_rules
from askance.sources.inputs import listed
from askance.sources.objects import Remote
from askance.spec import POLICY, Spec, private_text, read_spec, spec_text

if TYPE_CHECKING:
    from askance.live.live import Live

_PRIVATE_SPEC = "history/private.toml"


@dataclass(repr=False, eq=False)
class Model(Artifact):
    """A model comes from `askance.train` or `askance.load`. `metrics` is what metrics.json holds.

    The methods that take rows also take `join`, `labels`, `entities`, `events` and `query`, as `train` does, and
    `allow_gap` and `trust_input`. They take the spec's settings about reading too, such as `encoding`, `day_first` or
    `positive`, for files that do not settle those. In a notebook, a model shows its report.
    """

    _policy_seen: Spec | None = None  # What its folder held when it was loaded.
    _forgotten: tuple[tuple[str, Any], ...] = ()  # `save` erases these from the folder's previous model too.
    _copy: Mirror | None = None  # A large history stays in this local copy of a remote folder.
    _notes_in: Path | None = field(default=None, init=False)  # The folder whose askance.toml agrees with this object.
    _is_report_stale: bool = field(default=False, init=False)

    @with_keywords
    def score(
        self,
        data: Data,
        *,
        remember: bool = False,
        explain: bool = False,
        submission: bool = False,
        **options: Unpack[Options],
    ) -> pl.DataFrame:
        """Return the id, `score`, `decision` and `reasons` of each row or entity, in the order given.

        Args:
            data: The new rows: a path, a glob, an address or a frame, or a list of them.
            remember: Whether the rows and their labels join this object's history. `save` writes that.
            explain: Whether allowed rows get reasons too.
            submission: Whether to return only the two columns that the spec's contest asks for.
            **options: Further sources and how the data is written. See the class.

        Example:
            >>> import askance
            >>> tables = askance.simulate("cards", rows=3000)
            >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
            >>> model.score(tables["new_payments"]).columns
            ['payment_id', 'score', 'decision', 'reasons']
        """
        return run_request(*for_scores(Request.of(self, data, options, remember=remember), explain, submission))

    @with_keywords
    def features(self, data: Data, *, remember: bool = False, **options: Unpack[Options]) -> pl.DataFrame:
        """Return the id, the model's features, and the standard history of each key or profile of each entity.

        Args:
            data: The new rows: a path, a glob, an address or a frame, or a list of them.
            remember: Whether the rows and their labels join this object's history. `save` writes that.
            **options: Further sources and how the data is written. See the class.

        Example:
            >>> import askance
            >>> tables = askance.simulate("cards", rows=3000)
            >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
            >>> "card_count_1d" in model.features(tables["new_payments"])
            True
        """
        return run_request(*for_features(Request.of(self, data, options, remember=remember)))

    @with_keywords
    def contributions(self, data: Data, **options: Unpack[Options]) -> pl.DataFrame:
        """Return each feature's SHAP value and a `(baseline)`, which sum to the log-odds, or a loss's logarithm.

        Args:
            data: The new rows: a path, a glob, an address or a frame, or a list of them.
            **options: Further sources and how the data is written. See the class.

        Example:
            >>> import askance
            >>> tables = askance.simulate("cards", rows=3000)
            >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
            >>> model.contributions(tables["new_payments"]).columns[-1]
            '(baseline)'
        """
        return run_request(Request.of(self, data, options), shap_values)

    @with_keywords
    def evaluate(
        self,
        data: Data,
        *,
        baseline: str | None = None,
        against: "Model | str | os.PathLike | None" = None,
        by: str | Sequence[str] = (),
        start: Any = None,
        **options: Unpack[Options],
    ) -> Evaluation | RuleBacktest:
        """Measure the model and its policy on newly labelled rows. On training's rows, only rules are backtested.

        Args:
            data: The new rows: a path, a glob, an address or a frame, or a list of them.
            baseline: A column of scores to compare with, such as those of your current system.
            against: Another model or its folder, or a policy file for this one.
            by: The columns whose groups get rates of their own.
            start: A time. Earlier rows are only history.
            **options: Further sources and how the data is written. See the class.

        Example:
            >>> import askance
            >>> tables = askance.simulate("cards", rows=3000)
            >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
            >>> later = askance.simulate("cards", rows=3000, seed=1)
            >>> result = model.evaluate(later["payments"], labels=later["chargebacks"], trust_input=True)
            >>> result.data["figures"]["roc_auc"]["value"] > 0.5
            True
        """
        rival = None
        if against is not None:
            rival = Request.of(against if isinstance(against, Model) else self.challenger(against), data, options)
        result = evaluate_model(Request.of(self, data, options), baseline, rival, listed(by), start)
        return (Evaluation if "figures" in result else RuleBacktest)(self.task, result)  # type: ignore[arg-type]

    @with_keywords
    def suggest_rules(
        self, data: Data, *, alerts: float | str = "1%", max_rules: int = 10, **options: Unpack[Options]
    ) -> SuggestedRules:
        """Suggest short rules from the earlier three quarters of some labelled rows, and measure them on the rest.

        Args:
            data: Labelled rows, such as training's.
            alerts: The largest share of rows that the rules may flag together, as in "1%" or 0.01.
            max_rules: How many rules at most.
            **options: Further sources and how the data is written. See the class.

        Example:
            >>> import askance
            >>> tables = askance.simulate("cards", rows=3000)
            >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
            >>> result = model.suggest_rules(tables["payments"], labels=tables["chargebacks"], alerts="3%")
            >>> with_rules = model.with_policy(rules=result.rules)
        """
        return SuggestedRules(self.task, suggest_rules(Request.of(self, data, options), read_share(alerts), max_rules))

    def challenger(self, path: str | os.PathLike) -> "Model":
        """Open another model's folder, or give this model the draft policy in a TOML file."""
        return self.with_policy(path) if Path(path).is_file() else self.load(path)

    @with_keywords
    def monitor(self, data: Data, **options: Unpack[Options]) -> Monitoring:
        """Measure the drift of inputs and scores since training. It needs no labels.

        Args:
            data: The new rows: a path, a glob, an address or a frame, or a list of them.
            **options: Further sources and how the data is written. See the class.

        Example:
            >>> import askance
            >>> tables = askance.simulate("cards", rows=3000)
            >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
            >>> model.monitor(tables["new_payments"]).data["rows"] == len(tables["new_payments"])
            True
        """
        return Monitoring(self.task, monitor_model(Request.of(self, data, options)))

    def live(self, state: str | os.PathLike | None = None) -> "Live":
        """Return a scorer of single events, which adds each to its history.

        Args:
            state: A folder or a Redis address for its log. Without one, the log ends with the process.

        Example:
            >>> import askance
            >>> tables = askance.simulate("cards", rows=3000)
            >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
            >>> with model.live() as live:
            ...     answer = live.score(tables["new_payments"].row(0, named=True))
            ...     live.label(answer["id"], False)
        """
        from askance.live.live import Live

        return Live(replace(self), state)

    @with_keywords
    def with_policy(self, source: str | os.PathLike | None = None, **settings: Unpack[PolicyParts]) -> "Model":
        """Return a copy of the model with another policy.

        Args:
            source: A TOML file, whose whole policy is taken.
            **settings: Other `decisions`, `rules`, `allow` or `block`, each in place of the model's own.

        Example:
            >>> import askance
            >>> tables = askance.simulate("cards", rows=3000)
            >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
            >>> strict = model.with_policy(decisions={"threshold": 0})
            >>> set(strict.score(tables["new_payments"])["decision"])
            {'review'}
        """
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
            count = forget_in_model(self, trace := read_key(self, column, value))
            self._forgotten += ((trace.columns[0], value),)
        self._is_report_stale = True
        if self.settings is not before:
            self._notes_in = None
        return count

    def summary(self) -> str:
        """Return the roles, split, metrics, decisions and strongest features, as `askance train` prints them."""
        return training_summary(self)

    def _repr_html_(self) -> str:
        return framed(training_page(self))

    def __repr__(self) -> str:
        return f"<askance.Model on {len(self.feature_set.named)} features; see summary()>"

    def save(self, path: str | os.PathLike, *, discard_history: bool = False, discard_policy: bool = False) -> None:
        """Write the model's folder whole or not at all. It may replace a model, but no other folder.

        Args:
            path: The folder, here or in an object store.
            discard_history: Whether to replace a model even though it has remembered rows that this one lacks.
            discard_policy: Whether to drop the replaced model's policy. By default, this model takes over each
                part of it that it does not state itself.

        Example:
            >>> import askance
            >>> tables = askance.simulate("cards", rows=3000)
            >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
            >>> model.save("model")
        """
        if remote := Remote.at(path):
            mirror = Mirror(remote)
            self.save(mirror.path, discard_history=discard_history, discard_policy=discard_policy)
            return mirror.upload()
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
        if remote := Remote.at(path):
            if not (mirror := Mirror(remote)).path.exists():
                raise AskanceError(
                    f"{remote} is not an askance model. Give the place that `askance train --out` wrote."
                )
            return replace(cls.load(mirror.path), _copy=mirror)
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
        """The model that is kept for a rollback stays as long as the folder's learner does."""
        notes, contents = self._to_write(path, keeps_spec)
        facts = None
        with suppress(AskanceError, OSError):  # A damaged model may be replaced.
            facts = stored_facts(path)
        if facts and "previous" in facts and facts["version"].startswith(self.name):
            contents.facts["previous"], contents.facts["switch"] = facts["previous"], facts["switch"]
            if self._forgotten and (stored := read_previous(path)):
                kept = without_keys(Artifact.from_contents(stored, path), self._forgotten)
                contents = keeping(contents, kept, path, facts["previous"]["promoted_policy"])
        write_folder(path, contents, notes, discard_history)

    def _to_write(self, path: Path, keeps_spec: bool) -> tuple[dict[str, str], Contents]:
        notes = self._notes(path, keeps_spec) if not keeps_spec or self._is_report_stale else {}
        contents, policy = self.to_contents(path), policy_checksums(self.spec)
        contents.facts["policy"] = written_checksums(path) if keeps_spec else policy
        contents.facts["version"] = self.version_with(policy)
        return notes, contents

    def _switch_in(self, path: Path, previous: "Model | None", remedy: str) -> "Model":
        """Replace the folder's model in one step, and mark that for a running service."""
        try:
            self._with_settings(self.settings)
        except AskanceError as error:
            raise AskanceError(f"The policy in {path} does not fit that model. {error} {remedy}") from None
        notes, contents = self._to_write(path, False)
        contents.facts["switch"] = secrets.token_hex(8)
        contents = keeping(contents, previous, path, contents.facts["policy"]) if previous else contents
        write_folder(path, contents, notes, discard_history=True)
        return self

    def promote(self, path: str | os.PathLike, *, take_policy: bool = False, discard_history: bool = False) -> "Model":
        """Put this model into a served folder, whose own is kept for a rollback. Return it as it now stands there."""
        with locked(path := Path(path)):
            current = self.load(path)
            successor = promoted(self, current, take_policy, discard_history)
            if successor.version == current.version:
                raise AskanceError(f"{path} already holds {current.version}. Promote another model, or roll back.")
            return successor._switch_in(path, current, "Correct it there, or use --take-policy.")

    @classmethod
    def roll_back(cls, path: str | os.PathLike, *, discard_history: bool = False) -> "Model":
        """Put back the model that the last promotion replaced, and return it."""
        with locked(path := Path(path)):
            current, stored, facts = cls.load(path), read_previous(path), stored_facts(path)
            if not stored or not facts:
                raise AskanceError(
                    f"{path} keeps no earlier model. Only `askance promote` keeps one, for one rollback."
                )
            successor = restored(cls.from_contents(stored, path), current, facts["previous"], discard_history)
            return successor._switch_in(path, None, "Correct it there first.")

    def _notes(self, path: Path, keeps_spec: bool) -> dict[str, str]:
        """Return the files that are for people."""
        metrics = json.dumps(self.metrics, indent=1, ensure_ascii=False) + "\n"
        notes = {"metrics.json": metrics, "report.html": training_page(self)}
        if keeps_spec:
            return notes
        spec = self.spec_in(path)
        public = spec_text(spec, self.metrics["left_out"], _PRIVATE_SPEC)
        return {_PRIVATE_SPEC: private_text(spec), SPEC_FILE: public, **notes}
