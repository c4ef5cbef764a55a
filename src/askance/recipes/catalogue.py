"""The five case studies' specs."""

from pathlib import Path

from askance.basics.errors import AskanceError, suggestion
from askance.spec import Spec, read_spec


def recipe_spec(name: str) -> Spec:
    files = {file.stem: file for file in sorted(Path(__file__).parent.glob("specs/*.toml"))}
    if name not in files:
        raise AskanceError(f"There is no recipe '{name}'. {suggestion(name, files)}")
    return read_spec(files[name]).replace(recipe=name)
