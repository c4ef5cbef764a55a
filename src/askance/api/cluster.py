"""The public class that scores rows and computes features on a Dask cluster."""

import os
from contextlib import ExitStack
from typing import Any, Unpack

import polars as pl

from askance.api.keywords import Data, Options, with_keywords
from askance.api.model import Model
from askance.cluster.connection import connected
from askance.cluster.scoring import run_on_cluster
from askance.scoring.pipeline import Output, for_features, for_scores
from askance.scoring.request import Request
from askance.sources.databases import IfExists
from askance.sources.output import write_parts

Out = str | os.PathLike | None


class Cluster:
    """A cluster scores rows and computes features in parts. Use it in a `with` block.

    With `out`, its methods write there and return the number of rows. Without it they return a frame, which must fit in
    memory.

    Args:
        address: A Dask scheduler's address, or "local".

    Example:
        >>> import askance
        >>> tables = askance.simulate("cards", rows=3000)
        >>> model = askance.train(tables["payments"], tables["chargebacks"], learner="logistic")
        >>> with askance.Cluster("local") as cluster:
        ...     cluster.score(model, tables["new_payments"], out="scores.parquet") == len(tables["new_payments"])
        True
    """

    def __init__(self, address: str) -> None:
        self.address = address
        self._stack = ExitStack()

    def __enter__(self) -> "Cluster":
        self._connection = self._stack.enter_context(connected(self.address))
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    @with_keywords
    def score(
        self,
        model: Model,
        data: Data,
        *,
        out: Out = None,
        if_exists: IfExists = "fail",
        remember: bool = False,
        explain: bool = False,
        submission: bool = False,
        **options: Unpack[Options],
    ) -> Any:
        """Do what `Model.score` does. `out` and `if_exists` are as for `askance.write`, and `out` may be a folder."""
        return self._run(
            *for_scores(Request.of(model, data, options, remember=remember), explain, submission), out, if_exists
        )

    @with_keywords
    def features(
        self,
        model: Model,
        data: Data,
        *,
        out: Out = None,
        if_exists: IfExists = "fail",
        remember: bool = False,
        **options: Unpack[Options],
    ) -> Any:
        """Do what `Model.features` does, with `out` and `if_exists` as for `score`."""
        return self._run(*for_features(Request.of(model, data, options, remember=remember)), out, if_exists)

    def _run(self, request: Request, output: Output, out: Out, if_exists: IfExists) -> Any:
        frames = run_on_cluster(self._connection, request, output)
        if out is None:
            return pl.concat(frames, how="vertical_relaxed")
        return write_parts(frames, out, if_exists)
