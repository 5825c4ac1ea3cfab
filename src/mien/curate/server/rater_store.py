"""A store whose raters are identified by name, from any browser, and may undo answers."""

import unicodedata
from typing import Any

from mien.errors import InputError
from mien.web.server.store import SCHEMA, Store, Trial, hashed, new_ticket

MAX_NAME = 60


def tidy_name(name: str) -> str:
    """A name without surplus spaces."""
    name = " ".join(unicodedata.normalize("NFC", name).split())
    if not 0 < len(name) <= MAX_NAME or not name.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise InputError(f"a name must have 1 to {MAX_NAME} printable characters")
    return name


class RaterStore(Store):
    """A rater is stored under their name, ignoring letter case. Each visit gets a secret key that maps to the name."""

    schema = (
        *SCHEMA,
        "CREATE TABLE names (observer INTEGER PRIMARY KEY REFERENCES observers, name TEXT NOT NULL)",
        "CREATE TABLE visits (key_hash BLOB PRIMARY KEY, observer INTEGER NOT NULL REFERENCES observers)",
    )

    def named(self, name: str) -> int | None:
        return self.observer(name.casefold())

    def names(self) -> dict[int, str]:
        return dict(self._run("SELECT observer, name FROM names"))

    def visitor(self, key: str) -> int | None:
        return next((row[0] for row in self._run("SELECT observer FROM visits WHERE key_hash = ?", hashed(key))), None)

    def admit(self, key: str, name: str) -> int:
        """Link a new key to a name, and return the rater's number. A new name adds a rater."""
        if (observer := self.named(name)) is None:
            observer = self.join(name.casefold())
            self._run("INSERT INTO names VALUES (?, ?)", observer, name)
        self._run("INSERT INTO visits VALUES (?, ?)", hashed(key), observer)
        return observer

    def respell(self, name: str) -> None:
        """Store the name with this letter case, if a rater has it."""
        self._run("UPDATE names SET name = ? WHERE observer = ?", name, self.named(name))

    def latest(self, observer: int) -> Trial | None:
        """An observer's last answer."""
        return next(iter(self._trials("observer = ? AND answer IS NOT NULL", observer, "number DESC LIMIT 1")), None)

    def count(self, observer: int) -> int:
        """Return the number of an observer's answers."""
        return int(self._run("SELECT count(answer) FROM trials WHERE observer = ?", observer)[0][0])

    def fields(self, *names: str) -> list[tuple[Any, ...]]:
        """For every trial in order: its observer, its answer or None, and these fields of its content."""
        columns = ", ".join(["observer", "answer", *("json_extract(content, ?)" for _ in names)])
        return self._run(f"SELECT {columns} FROM trials ORDER BY observer, number", *(f"$.{name}" for name in names))

    def take_back(self, ticket: str) -> None:
        """Undo an answer. The trial gets a new ticket, so that a delayed request with the old one has no effect."""
        statement = "UPDATE trials SET ticket = ?, answer = NULL, milliseconds = NULL, time = NULL WHERE ticket = ?"
        self._run(statement, new_ticket(), ticket)

    def withdraw(self, field: str, value: str) -> None:
        """Drop the unanswered trials whose content has this value."""
        self._run("DELETE FROM trials WHERE answer IS NULL AND json_extract(content, ?) = ?", f"$.{field}", value)
