"""Matching column names that are spelled differently."""

import re
import unicodedata
from collections.abc import Collection

from askance.basics.errors import AskanceError, suggestion


def is_unnamed(name: str) -> bool:
    """The index column that a data frame library leaves in a file."""
    return re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__|__UNNAMED__\d+|_duplicated_\d+", name) is not None


def find_column(name: str, columns: Collection[str]) -> str | None:
    """The column of that name, or else the only one that differs just in case, spaces, - or _."""
    if name in columns:
        return name
    alike = [column for column in columns if header_form(column) == header_form(name)]
    return alike[0] if len(alike) == 1 else None


def require_column(name: str, columns: Collection[str], where: str, purpose: str) -> str:
    if (found := find_column(name, columns)) is None:
        raise AskanceError(f"{where} has no column '{name}' ({purpose}). {suggestion(name, columns)}")
    return found


def respellings(columns: Collection[str], wanted: Collection[str]) -> dict[str, str]:
    """The renaming that gives columns their wanted spelling. Exact matches are never given away."""
    spare = [column for column in columns if column not in wanted]
    found = {name: find_column(name, spare) for name in wanted if name not in columns}
    return {column: name for name, column in found.items() if column is not None}


def header_form(name: str) -> str:
    """What is left of a column name without its case and separators."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name)).casefold()
