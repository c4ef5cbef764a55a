"""The log in a Redis or Valkey stream, which several replicas share. Each write is one script, and so is atomic."""

import hashlib
import os
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pydantic_core import from_json, to_json

from askance.basics.errors import AskanceError, logger
from askance.basics.extras import library
from askance.stores.log import END, FORMAT, PAGE, Case, Change, Entry, Kind, RewoundError, Store, StoreError

_PASSWORD = "ASKANCE_REDIS_PASSWORD"
_SEQUENCE = 2**20  # A position is a stream id: its milliseconds times this, plus its sequence number.
_PRELUDE = """
if redis.call('HGET', 'askance:notes', 'log') ~= table.remove(ARGV, 1) then return redis.error_reply('EMPTIED') end
-- While the log is being rewritten, its first entries are in another stream.
local function range(first, last, count)
  local found = {}
  for _, stream in ipairs({'askance:moved', 'askance:log'}) do
    if #found == count then break end
    for _, entry in ipairs(redis.call('XRANGE', stream, first, last, 'COUNT', count - #found)) do
      local own, answer = entry[2], redis.call('HGET', 'askance:answers', entry[1])
      table.insert(found, {entry[1], own[2], own[4], own[6], own[8], own[10], answer})
    end
  end
  return found
end
local function read(place) return range(place, place, 1)[1] end
-- A full Redis lets a script go on once it has begun to write.
local function even_if_full() redis.call('HDEL', 'askance:notes', '') end
-- The places of a subject's labels, each after a space. Format 1 knew only the latest.
local function label_places(id)
  local latest = redis.call('HGET', 'askance:label', id)
  return redis.call('HGET', 'askance:labels', id) or (latest and ' ' .. latest) or ''
end
local function close(subject)
  redis.call('ZREM', 'askance:review', subject)
  redis.call('ZREM', 'askance:block', subject)
  redis.call('HDEL', 'askance:cases', subject)
end
local function queue_of(subject)
  for _, queue in ipairs({'review', 'block'}) do
    local priority = redis.call('ZSCORE', 'askance:' .. queue, subject)
    if priority then return queue, priority end
  end
end
local function open(subject, event, queue, priority)
  if queue == 'allow' then queue = queue_of(subject) end
  if not queue then return end
  close(subject)
  redis.call('HSET', 'askance:cases', subject, event)
  redis.call('HSET', 'askance:subjects', event, subject)
  redis.call('ZADD', 'askance:' .. queue, priority, subject)
end
local function add(kind, id, body, received, key, timeline)
  local place = redis.call('XADD', 'askance:log', '*', 'kind', kind, 'id', id, 'body', body, 'at', received, 'key', key)
  if kind == 'label' then
    redis.call('HSET', 'askance:labels', id, label_places(id) .. ' ' .. place)
    close(id)
  end
  redis.call('HSET', 'askance:' .. kind, id, place)
  if key ~= '' then
    redis.call('LPUSH', timeline, place)
    redis.call('LTRIM', timeline, 0, 49)
  end
  return place
end
"""
_SCRIPTS = {
    "append": """
local taken, places = {}, {}
for i = 1, #ARGV, 6 do
  local place = ARGV[i] == 'event' and redis.call('HGET', 'askance:event', ARGV[i + 1])
  if place then table.insert(taken, read(place)) end
end
if #taken > 0 then return {taken, places} end
for i = 1, #ARGV, 6 do table.insert(places, add(unpack(ARGV, i, i + 5))) end
return {taken, places}""",
    "change": """
local seen_labels, seen_notes, entries, cases, notes = unpack(cjson.decode(ARGV[1]))
for id, place in pairs(seen_labels) do
  if (redis.call('HGET', 'askance:label', id) or '0-0') ~= place then return false end
end
for name, value in pairs(seen_notes) do
  if (redis.call('HGET', 'askance:notes', name) or cjson.null) ~= value then return false end
end
local places = {}
for _, entry in ipairs(entries) do table.insert(places, add(unpack(entry))) end
for _, case in ipairs(cases) do open(unpack(case)) end
for name, value in pairs(notes) do redis.call('HSET', 'askance:notes', name, value) end
return places""",
    "at": """
local found = {}
for _, place in ipairs(ARGV) do found[#found + 1] = read(place) end
return cjson.encode(found)""",
    "page": "return cjson.encode(range(ARGV[1], ARGV[2], tonumber(ARGV[3])))",
    "settle": """
local place, answer, features, subject, event, decision, priority = unpack(ARGV)
redis.call('HSETNX', 'askance:features', place, features)
if redis.call('HSETNX', 'askance:answers', place, answer) == 1 and subject then
  open(subject, event, decision, priority)
end
return redis.call('HGET', 'askance:answers', place)""",
    "find": "local place = redis.call('HGET', 'askance:' .. ARGV[1], ARGV[2]) return place and read(place)",
    "labels_of": """
local found = {}
for place in label_places(ARGV[1]):gmatch('%S+') do found[#found + 1] = read(place) end
return found""",
    "features_of": "return redis.call('HGET', 'askance:features', ARGV[1])",
    "add_shadow_answers": """
for i = 2, #ARGV, 2 do
  local earlier = redis.call('HGET', 'askance:shadows', ARGV[i]) or ''
  if not earlier:find(ARGV[1], 1, true) and read(ARGV[i]) then
    redis.call('HSET', 'askance:shadows', ARGV[i], earlier .. ARGV[i + 1] .. '\\n')
  end
end""",
    "shadow_answers": "return #ARGV > 0 and redis.call('HMGET', 'askance:shadows', unpack(ARGV)) or {}",
    "latest_of": "local place = redis.call('LINDEX', ARGV[1], 0) return place and read(place)",
    "cases_of": """
local found = {}
for _, subject in ipairs(ARGV) do
  local event = redis.call('HGET', 'askance:cases', subject)
  if event then table.insert(found, {subject, event, queue_of(subject)}) end
end
return found""",
    "count_review": "return redis.call('HINCRBY', 'askance:reviews', ARGV[1], 1)",
    "erase": """
for i = 1, #ARGV, 4 do
  local place, kind, id, timeline = unpack(ARGV, i, i + 3)
  local subject = kind == 'event' and redis.call('HGET', 'askance:subjects', id)
  if subject then redis.call('HDEL', 'askance:subjects', id) end
  if subject and redis.call('HGET', 'askance:cases', subject) == id then close(subject) end
  if redis.call('HGET', 'askance:' .. kind, id) == place then
    redis.call('HDEL', 'askance:' .. kind, id)
    if kind == 'label' then redis.call('HDEL', 'askance:labels', id) end
  end
  redis.call('XDEL', 'askance:log', place)
  redis.call('XDEL', 'askance:moved', place)
  for _, hash in ipairs({'answers', 'features', 'shadows'}) do redis.call('HDEL', 'askance:' .. hash, place) end
  redis.call('LREM', timeline, 0, place)
end""",
    "rewrite": f"""
even_if_full()
if ARGV[1] == 'finish' and redis.call('EXISTS', 'askance:moved') == 0 then return 0 end
local entries = redis.call('XRANGE', 'askance:log', '-', '+', 'COUNT', {PAGE})
for _, entry in ipairs(entries) do
  redis.call('XADD', 'askance:moved', entry[1], unpack(entry[2]))
  redis.call('XDEL', 'askance:log', entry[1])
end
if #entries == {PAGE} then return 1 end
if redis.call('EXISTS', 'askance:moved') == 1 then redis.call('RENAME', 'askance:moved', 'askance:log') end
return 0""",
    "replace_note": "even_if_full() redis.call('HSET', 'askance:notes', ARGV[1], ARGV[2])",
    "note_names": "return redis.call('HKEYS', 'askance:notes')",
    "note": """
if ARGV[2] then redis.call('HSET', 'askance:notes', ARGV[1], ARGV[2]) end
return redis.call('HGET', 'askance:notes', ARGV[1])""",
}


class RedisStore(Store):
    def __init__(self, url: str, must_exist: bool = False) -> None:
        redis = library("redis")
        super().__init__()
        self._errors, self._timeout = redis.RedisError, redis.TimeoutError
        self._demoted = redis.ReadOnlyError
        self._place = _host_of(url)
        self._resting_until = 0.0
        try:
            # One more try mends a connection that has gone stale. Every script but a count may run twice.
            retry = redis.retry.Retry(redis.backoff.NoBackoff(), 1, (redis.ConnectionError,))
            options = {"socket_timeout": 2, "socket_connect_timeout": 1, "retry": retry, "protocol": 2}
            self._client = redis.from_url(url, password=os.environ.get(_PASSWORD), **options)
            if not must_exist:
                self._client.hsetnx("askance:notes", "format", FORMAT)
                self._client.hsetnx("askance:notes", "log", secrets.token_hex(8))
            found, self._log = self._client.hmget("askance:notes", "format", "log")
        except (ValueError, redis.RedisError) as error:
            raise AskanceError(f"Cannot use Redis at {self._place}: {error} Check --state, and that it runs.") from None
        if found is None:
            raise AskanceError(f"The database at {self._place} holds no service state. Give `askance serve`'s --state.")
        self._require_known_format(int(found), f"The state at {self._place}")
        self._scripts = {name: self._client.register_script(_PRELUDE + text) for name, text in _SCRIPTS.items()}
        if int(found) < FORMAT and not must_exist:  # The formats differ only by further keys.
            self._run("replace_note", "format", FORMAT)

    def _run(self, script: str, *arguments: Any) -> Any:
        if time.monotonic() < self._resting_until:
            raise StoreError(f"Redis at {self._place} does not answer. Try again.")
        try:
            try:
                return self._scripts[script](args=[self._log, *arguments])
            except self._demoted:  # After a failover, a new connection reaches the new primary.
                self._client.connection_pool.disconnect()
                return self._scripts[script](args=[self._log, *arguments])
        except self._errors as error:
            if isinstance(error, self._timeout):  # Or each waiting request would sit out a timeout of its own.
                self._resting_until = time.monotonic() + 1
            if "EMPTIED" in str(error):
                raise StoreError(
                    "Redis has lost the log. Restore it, or restart the service on an empty one."
                ) from None
            raise StoreError(f"Redis at {self._place} is away or full ({type(error).__name__}). Try again.") from error

    def append(self, entries: Sequence[Entry]) -> list[Entry]:
        fields = [(e.kind, e.id, e.body, e.received, e.key or "", _timeline(e.key)) for e in entries]
        taken, places = self._run("append", *(field for each in fields for field in each))
        for entry, place in zip(entries, places, strict=False):
            entry.position = _position(place.decode())
        return list(map(_entry, taken))

    def change(self, change: Change) -> bool:
        labels = {id: _place(position) for id, position in change.seen_labels.items()}
        entries = [(each.kind, each.id, each.body, str(each.received), "") for each in change.entries]
        cases = [(each.subject, each.event, each.decision, repr(each.priority)) for each in change.cases]
        places = self._run("change", to_json([labels, change.seen_notes, entries, cases, change.notes]))
        for entry, place in zip(change.entries, places or (), strict=False):
            entry.position = _position(place.decode())
        return places is not None

    def at(self, positions: Sequence[int]) -> list[Entry]:
        return _entries(self._run("at", *map(_place, positions))) if positions else []

    def page(self, after: int, before: int = END) -> list[Entry]:
        """The entry at `after` is read too, to see that Redis has not gone back to an older copy."""
        if after >= before - 1:
            return []
        entries = _entries(self._run("page", _place(after), _place(before - 1), PAGE + bool(after)))
        if after and (not entries or entries.pop(0).position != after):
            raise RewoundError("Redis no longer has the entry that was read last. Try again.")
        return entries

    def settle(self, entry: Entry, answer: bytes, case: Case | None) -> bytes:
        opened = (case.subject, case.event, case.decision, case.priority) if case else ()
        return self._run("settle", _place(entry.position), answer, entry.features or b"", *opened)

    def find(self, kind: Kind, id: str) -> Entry | None:
        return _entry(found) if (found := self._run("find", kind, id)) else None

    def labels_of(self, id: str) -> list[Entry]:
        return list(map(_entry, self._run("labels_of", id)))

    def features_of(self, entry: Entry) -> bytes | None:
        return self._run("features_of", _place(entry.position))

    def add_shadow_answers(self, model: str, answers: Sequence[tuple[int, str]]) -> None:
        self._run("add_shadow_answers", model, *(part for at, answer in answers for part in (_place(at), answer)))

    def shadow_answers(self, positions: Sequence[int]) -> list[list[str]]:
        found = self._run("shadow_answers", *map(_place, positions))
        return [[line.decode() for line in (lines or b"").splitlines()] for lines in found]

    def latest_of(self, entity: str) -> Entry | None:
        return _entry(found) if (found := self._run("latest_of", _timeline(entity))) else None

    def cases_of(self, subjects: Sequence[str]) -> list[Case]:
        found = self._run("cases_of", *subjects)
        return [
            Case(subject.decode(), event.decode(), queue.decode(), float(rank)) for subject, event, queue, rank in found
        ]

    def count_review(self, day: int) -> int:
        return self._run("count_review", day)

    def erase(self, entries: Sequence[Entry]) -> None:
        for start in range(0, len(entries), PAGE):
            fields = [(_place(e.position), e.kind, e.id, _timeline(e.key)) for e in entries[start : start + PAGE]]
            self._run("erase", *(field for each in fields for field in each))

    def forget(self, entries: Sequence[Entry], notes: Mapping[str, str]) -> None:
        """XDEL only marks an entry, so the others move to a new stream, a page at a time."""
        while self._run("rewrite", "finish"):  # What an earlier call left half done.
            pass
        self.erase(entries)
        for name, value in {**notes, "erasures": secrets.token_hex(8)}.items():
            self._run("replace_note", name, value)
        while self._run("rewrite", "start"):
            pass
        try:
            self._rewrite_files()
        except self._errors:
            logger.warning("Redis's own files may hold the erased bytes until it runs BGREWRITEAOF and BGSAVE.")

    def _rewrite_files(self) -> None:
        def wait() -> dict:
            while True:
                facts = self._client.info("persistence")
                if not any(
                    facts[job] for job in ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")
                ):
                    return facts
                time.sleep(0.02)

        if wait()["aof_enabled"]:
            self._client.bgrewriteaof()
            wait()
        if self._client.config_get("save").get("save"):
            self._client.bgsave()
            wait()

    def note(self, name: str, value: str | None = None) -> str | None:
        found = self._run("note", name, *([] if value is None else [value]))
        return found and found.decode()

    def note_names(self) -> list[str]:
        return [name.decode() for name in self._run("note_names")]

    def close(self) -> None:
        self._client.close()


def _entry(found: list) -> Entry:
    place, kind, id, body, received, key, answer = found
    return Entry(
        kind.decode(), id.decode(), body, int(received), key.decode() or None, _position(place.decode()), answer
    )


def _entries(rows: bytes) -> list[Entry]:
    """Read entries from one string of JSON, which is quicker than a reply of many parts."""
    return [
        Entry(
            kind, id, body.encode(), int(received), key or None, _position(place), answer.encode() if answer else None
        )
        for place, kind, id, body, received, key, answer in from_json(rows)
    ]


def _host_of(url: str) -> str:
    """Return the host and port, for messages. An address that is misread could show its password as either."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if "@" not in parts.path + parts.fragment + re.sub("password=.*", "", parts.query):
            return f"{parts.hostname}:{parts.port or 6379}" if parts.hostname else parts.path
    remedy = f"Leave the password out, and set {_PASSWORD} to it."
    raise AskanceError(f"--state is not a Redis address of the form redis://HOST:PORT/DATABASE. {remedy}")


def _position(place: str) -> int:
    milliseconds, _, sequence = place.partition("-")
    return int(milliseconds) * _SEQUENCE + int(sequence)


def _place(position: int) -> str:
    return "{}-{}".format(*divmod(position, _SEQUENCE))


def _timeline(key: str | None) -> str:
    """Names of Redis keys show in monitoring tools, so they hold no card number."""
    return "askance:timeline:" + hashlib.sha256((key or "").encode()).hexdigest()[:32]
