"""Stores observers, their trials and their answers in one SQLite file. Each task defines its own trial content."""

import hashlib
import json
import os
import secrets
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from mien.errors import InputError, OutputError, about

Json = dict[str, Any]

FORMAT = 1
APPLICATION = int.from_bytes(b"mien")
SCHEMA = (
    "CREATE TABLE design (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE observers (id INTEGER PRIMARY KEY, key_hash BLOB NOT NULL UNIQUE, joined TEXT NOT NULL)",
    """CREATE TABLE trials (
        observer INTEGER NOT NULL REFERENCES observers, number INTEGER NOT NULL, training INTEGER NOT NULL,
        ticket TEXT NOT NULL UNIQUE, content TEXT NOT NULL, answer INTEGER, milliseconds INTEGER, time TEXT,
        PRIMARY KEY (observer, number))""",
    f"PRAGMA application_id = {APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


class Trial(NamedTuple):
    observer: int
    number: int  # from 0, in the order shown
    training: bool
    ticket: str  # a random id, which is all that the page knows of the trial
    content: Json
    answer: int | None
    milliseconds: int | None
    time: str | None


class Store:
    """Threads may share it, and other processes may open the same file. A change is on disk when its call returns."""

    schema: tuple[str, ...] = SCHEMA

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path, self._lock = path, threading.RLock()
        with self._failures():
            # `as_uri` would make the server of a network drive the URI's authority, which SQLite refuses.
            address = f"file:{quote(os.fsencode(path.resolve()), safe='')}?mode={'rwc' if create else 'rw'}"
            self._db = sqlite3.connect(address, 30, uri=True, isolation_level=None, check_same_thread=False)
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

    def _prepare(self, create: bool) -> None:
        if create:
            with self.transaction():
                for statement in () if self._run("SELECT 1 FROM sqlite_master") else self.schema:
                    self._run(statement)
        with about(self.path):
            if self._run("PRAGMA application_id") != [(APPLICATION,)]:
                raise InputError("is not a store of answers; move it away")
            if (version := self._run("PRAGMA user_version")[0][0]) != FORMAT:
                raise InputError(f"has format {version}, and this mien reads format {FORMAT}; update mien")
        # Not WAL: after a crash, a copy of the main file alone would lack acknowledged answers.
        self._run("PRAGMA journal_mode = TRUNCATE")
        self._run("PRAGMA synchronous = FULL")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make all of the block's changes or none, and lock other writers out meanwhile."""
        with self._lock, self._failures():
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    def design(self) -> Json:
        """Return the stored description of the study that the answers belong to."""
        return {name: json.loads(value) for name, value in self._run("SELECT name, value FROM design")}

    def adopt(self, design: Mapping[str, Any]) -> bool:
        """Store a design.

        If there are answers to a different one, change nothing and return False. Practice answers do not count.
        """
        with self.transaction():
            if self.design() == json.loads(json.dumps(design)):
                return True
            if self._run("SELECT 1 FROM trials WHERE answer IS NOT NULL AND NOT training LIMIT 1"):
                return False
            for statement in ("DELETE FROM trials", "DELETE FROM observers", "DELETE FROM design"):
                self._run(statement)
            for name, value in design.items():
                self._run("INSERT INTO design VALUES (?, ?)", name, json.dumps(value))
            return True

    def observer(self, key: str) -> int | None:
        """Return the number of the observer who has this secret key, or None."""
        return next((row[0] for row in self._run("SELECT id FROM observers WHERE key_hash = ?", hashed(key))), None)

    def join(self, key: str) -> int:
        """Add an observer, and return their number."""
        with self._lock:
            self._run("INSERT INTO observers (key_hash, joined) VALUES (?, ?)", hashed(key), _now())
            return int(self._run("SELECT last_insert_rowid()")[0][0])

    def assign(self, observer: int, contents: Iterable[Json], *, training: bool = False) -> None:
        """Append trials to an observer's queue."""
        with self._lock:
            first = self._run("SELECT coalesce(max(number) + 1, 0) FROM trials WHERE observer = ?", observer)[0][0]
            for number, content in enumerate(contents, first):
                row = observer, number, training, new_ticket(), json.dumps(content)
                self._run("INSERT INTO trials VALUES (?, ?, ?, ?, ?, NULL, NULL, NULL)", *row)

    def answer(self, ticket: str, answer: int, milliseconds: int) -> None:
        """Record an answer, unless the trial already has one."""
        statement = "UPDATE trials SET answer = ?, milliseconds = ?, time = ? WHERE ticket = ? AND answer IS NULL"
        self._run(statement, answer, milliseconds, _now(), ticket)

    def trial(self, ticket: str) -> Trial | None:
        return next(iter(self._trials("ticket = ?", ticket)), None)

    def trials(self, observer: int) -> list[Trial]:
        return self._trials("observer = ?", observer)

    def waiting(self, observer: int) -> list[Trial]:
        return self._trials("observer = ? AND answer IS NULL", observer)

    def answered(self, *, training: bool = False) -> list[Trial]:
        return self._trials("answer IS NOT NULL AND training = ?", training)

    def _trials(self, where: str, value: object, order: str = "observer, number") -> list[Trial]:
        rows = self._run(f"SELECT * FROM trials WHERE {where} ORDER BY {order}", value)
        return [Trial(row[0], row[1], bool(row[2]), row[3], json.loads(row[4]), *row[5:]) for row in rows]

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self._failures():
            return self._db.execute(statement, values).fetchall()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        with about(self.path):
            try:
                yield
            except sqlite3.OperationalError as error:
                raise OutputError(f"cannot be used ({error}); check the disk and the folder's permissions") from error
            except sqlite3.DatabaseError as error:
                raise InputError(f"is damaged, or not a store of answers ({error}); move it away") from error


def new_ticket() -> str:
    return secrets.token_hex(16)


def hashed(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
