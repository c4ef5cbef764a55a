"""Reading and writing tables in PostgreSQL and SQLite. Each read and each write is one transaction."""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qs, unquote, urlsplit

import polars as pl

from askance.basics.errors import AskanceError
from askance.basics.extras import library
from askance.basics.masking import without_credentials
from askance.sources.formats.values import cell_text

IfExists = Literal["fail", "append", "replace"]
_ROWS_AT_ONCE = 100_000
# These PostgreSQL types arrive exactly. Any other is read as the text that an export to CSV would hold.
_EXACT = re.compile(r"(small|big)?int(eger)?|double precision|boolean|text|character varying|date|timestamp.*|bytea")
_AS_TEXT = {"money": "{}::numeric::text", "inet": "abbrev({})"}
_LONGEST_NAME = 63  # Bytes. PostgreSQL would cut a longer one, and so might reach another table.


def quoted(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


class Database(ABC):
    def __init__(self, address: str) -> None:
        self.address = address
        self.name = re.sub("://[^/]*@", "://", without_credentials(address)).partition("?")[0]

    @abstractmethod
    def read(self, query: str) -> pl.DataFrame: ...

    @abstractmethod
    def has_table(self, table: Sequence[str]) -> bool: ...

    @abstractmethod
    def write(self, table: Sequence[str], frames: Iterable[pl.DataFrame], if_exists: IfExists) -> int:
        """Return how many rows were written."""

    def _require_distinct(self, names: Sequence[str]) -> None:
        if repeated := [name for name in names if names.count(name) > 1]:
            raise AskanceError(f"The query on {self.name} has two columns named '{repeated[0]}'. Rename one with AS.")


class Postgres(Database):
    def __init__(self, address: str) -> None:
        """An address that is misread could show its password as a host or a table, so it is refused unquoted."""
        try:
            parts = urlsplit(address)
            is_sound = (parts.port or 1) and parts.path and "@" not in parts.path and parts.netloc.count("@") < 2
        except ValueError:
            is_sound = False
        if not is_sound:
            raise AskanceError("Write the address as postgresql://HOST/DATABASE, and put any password in PGPASSWORD.")
        super().__init__(address)
        self._secrets = [*filter(None, [parts.password]), *parse_qs(parts.query).get("password", [])]

    def read(self, query: str) -> pl.DataFrame:
        with self._cursor("read from", "Check the address, PGPASSWORD and the query, and try again.") as cursor:

            def fetched(statement: str) -> pl.DataFrame:
                cursor.execute(statement)
                return pl.DataFrame(cursor.fetch_arrow())

            cursor.execute("SET TRANSACTION READ ONLY")
            none = f"(SELECT * FROM ({query}\n) AS given LIMIT 0) AS given"
            blank_row = f"(SELECT) AS one LEFT JOIN {none} ON true"
            keys = f"SELECT json_object_keys(row_to_json(whole)) FROM (SELECT given.* FROM {blank_row}) AS whole"
            self._require_distinct(names := fetched(keys).to_series().to_list())
            asked = ", ".join(f"pg_typeof({quoted(name)})::text AS {quoted(name)}" for name in names)
            types = fetched(f"SELECT {asked} FROM {blank_row}").row(0, named=True)
            forms = {
                name: "{}" if _EXACT.fullmatch(kind) else _AS_TEXT.get(kind, "{}::text") for name, kind in types.items()
            }
            columns = ", ".join(f"{form.format(quoted(name))} AS {quoted(name)}" for name, form in forms.items())
            return fetched(f"SELECT {columns} FROM ({query}\n) AS given")

    def has_table(self, table: Sequence[str]) -> bool:
        if any(len(name.encode()) > _LONGEST_NAME for name in table):
            raise AskanceError(f"PostgreSQL allows names of up to {_LONGEST_NAME} bytes. Shorten the table's.")
        with self._cursor("reach", "Check the address and PGPASSWORD.") as cursor:
            cursor.execute("SELECT to_regclass($1) IS NOT NULL", pl.DataFrame({"name": [quoted(*table)]}))
            return pl.DataFrame(cursor.fetch_arrow()).item()

    def write(self, table: Sequence[str], frames: Iterable[pl.DataFrame], if_exists: IfExists) -> int:
        with self._cursor("write to", "Nothing was written.") as cursor:
            rows, mode = 0, {"fail": "create", "append": "create_append", "replace": "replace"}[if_exists]
            for frame in frames:
                signed = frame.cast({pl.selectors.integer(): pl.Int64, pl.Null: pl.String})
                cursor.adbc_ingest(table[-1], signed, mode, db_schema_name=table[0] if table[1:] else None)
                rows, mode = rows + frame.height, "append"
            cursor.connection.commit()
        return rows

    @contextmanager
    def _cursor(self, doing: str, remedy: str) -> Iterator[Any]:
        driver = library("adbc_driver_postgresql.dbapi")
        try:
            with driver.connect(self.address) as connection, connection.cursor() as cursor:
                yield cursor
        except (driver.Error, pl.exceptions.PolarsError) as error:
            cause = " ".join(
                re.sub(r"^[A-Z_]+: |\[libpq\] |(?s:(Query was|LINE \d|\. SQLSTATE).*)", "", str(error)).split()
            )
            for secret in self._secrets:
                cause = cause.replace(secret, "***").replace(unquote(secret), "***")
            raise AskanceError(f"Cannot {doing} {self.name}: {cause.rstrip('.')}. {remedy}") from None


class Sqlite(Database):
    """Any cell of SQLite may hold any type. Python's own driver gives each as it is, where Arrow's would convert it."""

    def read(self, query: str) -> pl.DataFrame:
        with self._connection("ro", "read from", "Check the file and the query.") as connection:
            cursor = connection.execute(query)
            self._require_distinct(names := [name for name, *_ in cursor.description or ()])
            parts: list[list[pl.Series]] = [[pl.Series(dtype=pl.Null)] for _ in names]
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                for own, cells in zip(parts, zip(*rows, strict=True), strict=True):
                    own.append(_series(cells))
            columns = (pl.concat([each.to_frame("") for each in own], how="vertical_relaxed")[""] for own in parts)
            return pl.DataFrame(dict(zip(names, columns, strict=True)))

    def has_table(self, table: Sequence[str]) -> bool:
        if not self._file.exists():
            return False
        with self._connection("ro", "read from", "Check the file.") as connection:
            return bool(connection.execute(f"PRAGMA table_info({quoted(table[-1])})").fetchall())

    def write(self, table: Sequence[str], frames: Iterable[pl.DataFrame], if_exists: IfExists) -> int:
        name, rows = quoted(*table), 0
        with self._connection("rwc", "write to", "Nothing was written.") as connection, connection:
            connection.execute("BEGIN")
            if if_exists == "replace":
                connection.execute(f"DROP TABLE IF EXISTS {name}")
            for number, frame in enumerate(frames):
                types = (f"{quoted(each.name)} {_sqlite_type(each.dtype)}" for each in frame)
                unless = "IF NOT EXISTS" if number or if_exists == "append" else ""
                connection.execute(f"CREATE TABLE {unless} {name} ({', '.join(types)})")
                places = f"({', '.join(map(quoted, frame.columns))}) VALUES ({', '.join('?' * frame.width)})"
                plain = frame.cast({pl.selectors.temporal() | pl.selectors.decimal(): pl.String})
                connection.executemany(f"INSERT INTO {name} {places}", plain.iter_rows())
                rows += frame.height
        return rows

    @property
    def _file(self) -> Path:
        return Path(self.address.removeprefix("sqlite:///")).expanduser().absolute()

    @contextmanager
    def _connection(self, mode: str, doing: str, remedy: str) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(f"{self._file.as_uri()}?mode={mode}", uri=True, isolation_level=None)) as own:
                yield own
        except (sqlite3.Error, OverflowError) as error:
            raise AskanceError(f"Cannot {doing} {self.name}: {str(error).rstrip('.')}. {remedy}") from None


def database_at(address: str) -> Database | None:
    if address.startswith(("postgresql://", "postgres://")):
        return Postgres(address)
    return Sqlite(address) if address.startswith("sqlite:///") else None


def _series(cells: Sequence) -> pl.Series:
    types = set(map(type, cells)) - {type(None)}
    if len(types) < 2 or types == {int, float}:
        return pl.Series(cells, dtype=pl.Float64 if float in types else None)
    return pl.Series([None if cell is None else cell_text(cell) for cell in cells], dtype=pl.String)


def _sqlite_type(kind: pl.DataType) -> str:
    return "INTEGER" if kind.is_integer() else "REAL" if kind.is_float() else "TEXT"
