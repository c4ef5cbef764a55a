"""Files in S3, Google Cloud Storage and Azure. Credentials come from the environment, and stay out of every name."""

import glob
import io
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from askance.basics.errors import AskanceError
from askance.basics.extras import library

_ADDRESS = re.compile(r"(s3a?|gs|gcs|az|azure|abfss?|adl)://?([^/]+)/?(.*)", re.S)  # A `Path` leaves one slash.
_ENDPOINTS = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT", "AWS_ENDPOINT_URL_S3")


@dataclass(frozen=True)
class Remote:
    """An object, or a prefix of objects. It has those methods of a `Path` that reading a file needs."""

    bucket: str  # With its scheme.
    key: str
    size: int = 0
    tag: str | None = None  # With it, every read gets the same version of the object, or fails.

    @classmethod
    def at(cls, given: Any) -> "Remote | None":
        if not isinstance(given, str | os.PathLike) or not (match := _ADDRESS.fullmatch(os.fspath(given))):
            return None
        if ":" in match[2] or ("@" in match[2] and not match[1].startswith("abfs")):
            raise AskanceError(
                "Leave credentials out of the address, and set them in the environment, as for its own tools."
            )
        return cls(f"{match[1]}://{match[2]}", match[3].rstrip("/"))

    def __str__(self) -> str:
        return f"{self.bucket}/{self.key}"

    def __truediv__(self, name: str) -> "Remote":
        return Remote(self.bucket, f"{self.key}/{name}".lstrip("/"))

    @property
    def name(self) -> str:
        return PurePosixPath(self.key).name

    @property
    def parent(self) -> PurePosixPath:
        return PurePosixPath(self.key).parent

    def listed(self) -> list["Remote"]:
        """Return the objects under this prefix."""
        with self._store("list") as store:
            found = store.list(self.key or None).collect()
        return [Remote(self.bucket, each["path"], each["size"], each["e_tag"]) for each in found]

    def existing(self) -> "Remote | None":
        with self._store("reach") as store:
            try:
                found = store.head(self.key) if self.key else None
            except FileNotFoundError:
                return None
        return found and Remote(self.bucket, self.key, found["size"], found["e_tag"])

    def matching(self) -> list["Remote"]:
        """Return the objects that this glob names. A * stays within one folder, and ** crosses any number."""
        parts = self.key.split("/")
        fixed = next(place for place, part in enumerate(parts) if glob.has_magic(part))
        return [
            each for each in Remote(self.bucket, "/".join(parts[:fixed])).listed() if _fits(each.key.split("/"), parts)
        ]

    def read_bytes(self, start: int = 0, stop: int | None = None) -> bytes:
        options: dict[str, Any] = {"if_match": self.tag} | ({} if stop is None else {"range": (start, stop)})
        with self._store("read") as store:
            return bytes(store.get(self.key, options=options).bytes())

    def open(self, mode: str = "rb") -> io.BufferedReader:
        return io.BufferedReader(_Ranges(self), 2**20)

    def scan_parquet(self) -> pl.LazyFrame:
        return pl.scan_parquet(str(self), glob=False, hive_partitioning=False)

    def put(self, file: Path, mode: Any = "overwrite") -> None:
        """Upload a file. The object appears whole, or not at all."""
        with self._store("write") as store:
            store.put(self.key, file, mode=mode, use_multipart=None if mode == "overwrite" else False)

    def delete(self) -> None:
        with self._store("delete") as store:
            store.delete(self.key)

    @contextmanager
    def _store(self, doing: str) -> Iterator[Any]:
        errors = library("obstore").exceptions
        try:
            yield _store_of(self.bucket, tuple(os.environ.items()))
        except (errors.PreconditionError, errors.AlreadyExistsError):
            raise AskanceError(f"{self} was changed by someone else meanwhile. Run the command again.") from None
        except (errors.BaseError, OSError) as error:  # Its own message may quote a signature or a key's id.
            code = re.search(r"<Code>(\w+)</Code>|(\b[45]\d\d [A-Z][a-z]+( [A-Z][a-z]+)*)", str(error))
            cause = (
                (code[1] or code[2])
                if code
                else "it is not there"
                if isinstance(error, FileNotFoundError)
                else "no whole answer came"
            )
            remedy = "Check the address, the network, and the credentials in the environment."
            raise AskanceError(f"Cannot {doing} {self}: {cause}. {remedy}") from None


@contextmanager
def uploading(place: Remote) -> Iterator[Path]:
    """Yield a local file of the same name, and upload it once the block has written it."""
    with tempfile.TemporaryDirectory(prefix="askance-") as scratch:
        yield (file := Path(scratch, place.name))
        place.put(file)


@lru_cache(maxsize=8)
def _store_of(bucket: str, environment: tuple) -> Any:
    options: dict[str, Any] = {"retry_config": {"max_retries": 3}}
    if bucket.startswith("s3"):
        is_plain = any(os.environ.get(name, "").startswith("http://") for name in _ENDPOINTS)
        options["client_options"] = {"allow_http": is_plain}
        if "AWS_ACCESS_KEY_ID" not in os.environ and (
            "AWS_PROFILE" in os.environ or Path("~/.aws").expanduser().is_dir()
        ):
            session = library("boto3").Session()
            options["credential_provider"] = library("obstore.auth.boto3").Boto3CredentialProvider(session)
    return library("obstore.store").from_url(re.sub("^gcs", "gs", bucket), **options)


def _fits(names: list[str], patterns: list[str]) -> bool:
    if not names or not patterns:
        return names == patterns
    if patterns[0] == "**":
        return len(patterns) == 1 or any(_fits(names[skipped:], patterns[1:]) for skipped in range(len(names)))
    return fnmatchcase(names[0], patterns[0]) and _fits(names[1:], patterns[1:])


class _Ranges(io.RawIOBase):
    def __init__(self, remote: Remote) -> None:
        self._remote, self._position = remote, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = offset + (0, self._position, self._remote.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        stop = min(self._position + len(buffer), self._remote.size)
        content = self._remote.read_bytes(self._position, stop) if stop > self._position else b""
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
