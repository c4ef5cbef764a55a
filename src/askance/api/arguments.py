"""From the arguments of a call that starts with raw data to the user's settings and the sources of the job."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from askance.api.keywords import Data, Place
from askance.basics.errors import AskanceError
from askance.basics.masking import without_credentials
from askance.sources.files import is_path
from askance.sources.frames import read_frame
from askance.sources.inputs import Inputs, listed
from askance.spec import Spec, read_spec

SpecLike = Spec | Place | None


class Job:
    """The settings are checked at once, and the sources are opened only when asked for."""

    def __init__(self, data: Data, labels: Any, spec: SpecLike, settings: Mapping[str, Any]) -> None:
        given = {name: value for name, value in settings.items() if value is not None}
        self._further = given.pop("events", None), given.pop("query", None)
        if _is_array(labels) and not _lists_ids(labels, data):
            data, labels = (
                _with_column(data, given.setdefault("label", _name_of(labels, "label")), labels, "labels"),
                None,
            )
        if _is_array(weights := given.get("weight")):
            data, given["weight"] = _with_column(data, "sample_weight", weights, "weights"), "sample_weight"
        join = given.pop("join", None)
        stated = _spec(spec, join, labels, given)
        self._sources = (
            data,
            stated.join if join is None else join,
            (stated.labels or None) if labels is None else labels,
        )
        self.spec = stated.with_places(without_credentials)  # This one is stored.

    def inputs(self) -> Inputs:
        return Inputs.of(*self._sources, None, *self._further)


def _is_array(given: Any) -> bool:
    is_plain_list = (
        isinstance(given, list | tuple) and bool(given) and isinstance(given[0], bool | int | float | np.number)
    )
    return is_plain_list or isinstance(given, pl.Series) or getattr(given, "ndim", None) == 1


def _lists_ids(labels: Any, data: Data) -> bool:
    """A series that is named like the id, and has not one value for each row, is a list of frauds."""
    name, sources = _name_of(labels, ""), listed(data)
    if not name or len(sources) != 1 or is_path(sources[0]):
        return bool(name)
    frame = read_frame(sources[0])
    return name in frame.columns and len(labels) != frame.height


def _name_of(array: Any, otherwise: str) -> str:
    return name if isinstance(name := getattr(array, "name", None), str) and name else otherwise


def _with_column(data: Data, name: str, array: Any, what: str) -> pl.DataFrame:
    if len(sources := listed(data)) != 1 or is_path(sources[0]):
        raise AskanceError(
            f"An array of {what} goes with one frame or array of rows. For files, name a column instead."
        )
    frame = read_frame(sources[0])
    column = read_frame(
        array.to_frame().reset_index(drop=True) if hasattr(array, "iloc") else {name: array}
    ).to_series()
    if len(column) != frame.height:
        raise AskanceError(f"There are {len(column):,} {what} for {frame.height:,} rows. Give one for each row.")
    return frame.with_columns(column.alias(name))


def _spec(source: SpecLike, join: Any, labels: Any, given: dict[str, Any]) -> Spec:
    """Combine the recipe, the spec and the keyword arguments into the user's settings, which nothing changes later."""
    base = Spec.of({}) if source is None else source if isinstance(source, Spec) else read_spec(Path(source))
    if "recipe" in given:
        from askance.recipes.catalogue import recipe_spec

        own = base.overridden(given)
        given["insisted"] = [*(own.keys or []), *own.drop, *own.types, *own.missing]
        base = recipe_spec(given["recipe"]).replace(**{name: getattr(base, name) for name in base.settings()})
    if join is not None:
        given["join"] = [os.fspath(each) for each in listed(join) if is_path(each)]
    if labels is not None:
        files = [os.fspath(each) for each in listed(labels) if is_path(each)]
        given["labels"] = files if len(files) > 1 else next(iter(files), None)
    spec = base.overridden(given)
    if spec.needs_no_label and spec.label is None and labels is None and not spec.labels:
        spec = spec.replace(label="")
    if spec.is_unlabelled and (spec.resampling != "none" or spec.search or spec.budget):
        raise AskanceError("Resampling and search need labels. Leave them out, or name the label with --label COL.")
    return spec
