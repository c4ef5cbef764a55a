"""The public class that scores rows and computes features on a Dask cluster."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from askance.api.model import Model
from askance.cluster.connection import connected
from askance.cluster.scoring import run_on_cluster
from askance.scoring.pipeline import Output, for_features, for_scores
from askance.scoring.request import Request
from askance.sources.output import require_output, write_parts

Out = str | os.PathLike | None


class Cluster:
    """Use it as `with askance.Cluster(address) as cluster:`, where the address is a Dask scheduler's or "local".

    The methods take what the model's own do. With `out`, they write a file or a folder of Parquet parts and return the
    number of rows; without it they return a frame, which must fit in memory.
    """

    def __init__(self, address: str) -> None:
        self.address = address
        self._stack = ExitStack()

    def __enter__(self) -> "Cluster":
        self._connection = self._stack.enter_context(connected(self.address))
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def score(self, model: Model, data: Any, *, out: Out = None, remember: bool = False, **options: Any) -> Any:
        flags = options.pop("explain", False), options.pop("submission", False)
        return self._run(*for_scores(Request.of(model, data, options, remember=remember), *flags), out)

    def features(self, model: Model, data: Any, *, out: Out = None, remember: bool = False, **options: Any) -> Any:
        return self._run(*for_features(Request.of(model, data, options, remember=remember)), out)

    def _run(self, request: Request, output: Output, out: Out) -> Any:
        frames = run_on_cluster(self._connection, request, output)
        if out is None:
            return pl.concat(frames, how="vertical_relaxed")
        require_output(Path(out), may_be_folder=True)
        return write_parts(frames, Path(out))
