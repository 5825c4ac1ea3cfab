"""A folder of outputs. A ledger in it tells the files that mien wrote from the user's, and finished ones from stale."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from mien.errors import OutputError, about
from mien.io.files import PathLike
from mien.io.outputs.lock import locked
from mien.io.outputs.writing import check_free, remove_leftovers, write_files, writing

LEDGER = ".generated"
VERSION = 2  # of the ledger. Version 1 has no first line for it, and the first three fields apart by spaces
DIGEST_LENGTH = 20


class Record(NamedTuple):
    """One line of the ledger."""

    name: str  # the file's path within the folder, with forward slashes
    digest: str
    recipe: str = ""  # stands for all that decided its content
    facts: Mapping[str, Any] | None = None  # what a resumed run needs to know of it


def digest(*pieces: bytes) -> str:
    return hashlib.sha256(b"".join(pieces)).hexdigest()[:DIGEST_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_ledger(folder: Path) -> list[Record]:
    """What mien has written into a folder. A name stands more than once if a run was killed while replacing it."""
    records = []
    with suppress(OSError):
        for line in (folder / LEDGER).read_text("utf-8", errors="replace").splitlines():
            with suppress(ValueError, TypeError):  # a killed run may have left half a line
                if line.startswith("{") and json.loads(line).get("version", 0) > VERSION:
                    raise OutputError(f"{folder}: was written by a later version of mien; upgrade, or choose another")
                records.append(Record(*(json.loads(line) if line.startswith("[") else line.split())))
    return records


@contextmanager
def output_folder(
    path: PathLike, *, inputs: Iterable[Path] = (), earlier: Mapping[str, str] | None = None
) -> Iterator["OutputFolder"]:
    """Own a folder in the block. Raises `OutputError` if it cannot be written, or if another run is writing it.

    `earlier` has the SHA-256 of files by name, from the manifest of a release that kept no ledger there.
    """
    path = Path(path)
    for own in (path, *path.parents):
        with about(own), writing(own):
            if own.exists() and not own.is_dir():
                raise OutputError("exists and is not a folder; choose another name")
    with locked(path / LEDGER, name=path):
        known = [Record(name, str(value)[:DIGEST_LENGTH]) for name, value in (earlier or {}).items()]
        folder = OutputFolder(path, [*known, *read_ledger(path)], inputs)
        is_new = not (path / LEDGER).exists()
        try:
            yield folder
        except BaseException:
            if is_new and not folder.has_written:
                with suppress(OSError):
                    (path / LEDGER).unlink()
            raise
        folder.tidy_ledger()


class OutputFolder:
    """Files go by their names within the folder. Get one from `output_folder`."""

    def __init__(self, path: Path, records: Iterable[Record], inputs: Iterable[Path]) -> None:
        self.path, self.inputs = path, list(inputs)
        self.ours: dict[str, Record] = {}  # the files that mien wrote, and that are unchanged
        self.has_written = False
        versions: dict[str, dict[str, Record]] = {}
        for record in filter(_is_inside, records):
            versions.setdefault(record.name, {})[record.digest] = record
        for name, by_digest in versions.items():
            with suppress(OSError):
                if not (path / name).stat().st_size:  # a power cut lost what was written
                    self.ours[name] = Record(name, digest())
                elif found := by_digest.get(file_digest(path / name)[:DIGEST_LENGTH]):
                    self.ours[name] = found
        for inner in {path, *((path / name).parent for name in versions)}:
            remove_leftovers(inner)

    def named(self, files: Mapping[Path, bytes]) -> dict[str, bytes]:
        """Files that are given by their paths, by their names within the folder."""
        return {path.relative_to(self.path).as_posix(): data for path, data in files.items()}

    def has(self, name: str, recipe: str) -> bool:
        """Whether this file is there, as the `recipe` makes it."""
        return name in self.ours and self.ours[name].recipe == recipe

    def is_users(self, name: str) -> bool:
        """Whether there is a file of this name that mien did not write, or that was changed since."""
        return name not in self.ours and ((self.path / name).is_symlink() or (self.path / name).exists())

    def check(self, names: Iterable[str]) -> None:
        """Refuse names that `write` would refuse, so that long work can do so before it starts."""
        for name in names:
            check_free(self.path / name, self.inputs)
            if self.is_users(name):
                with about(self.path / name):
                    raise OutputError("is your own file or was edited, and would be replaced; choose another folder")

    def write(
        self, files: Mapping[str, bytes], recipe: str | Mapping[str, str] = "", *,
        facts: Mapping[str, Any] | None = None, others: Mapping[Path, bytes] | None = None,
    ) -> None:  # fmt: skip
        """Write `files` and any `others` that lie elsewhere, all or none. There is one `recipe`, or one for each."""
        self.check(files)
        recipes = dict.fromkeys(files, recipe) if isinstance(recipe, str) else recipe
        records = [Record(name, digest(data), recipes[name], facts) for name, data in files.items()]
        # The ledger comes first, so that a killed run leaves no file that seems to be the user's.
        with writing(self.path), (self.path / LEDGER).open("ab") as ledger:
            ledger.write(b"\n" + _lines(records))
        write_files({**(others or {}), **{self.path / name: data for name, data in files.items()}}, inputs=self.inputs)
        self.has_written = True
        self.ours |= {record.name: record for record in records}

    def remove(self, names: Iterable[str]) -> None:
        """Remove those of these files that are mien's own and are not inputs."""
        for name in [name for name in names if name in self.ours]:
            with suppress(OutputError), writing(self.path / name):
                check_free(self.path / name, self.inputs)
                (self.path / name).unlink(missing_ok=True)
                del self.ours[name]

    def tidy_ledger(self) -> None:
        """Write the ledger afresh, with one line for each file, in an order that does not depend on timing."""
        if self.ours:
            write_files({self.path / LEDGER: _lines(record for _, record in sorted(self.ours.items()))})


def _is_inside(record: Record) -> bool:
    """A ledger may come with a downloaded folder, so a name in it must not lead out of that."""
    if not isinstance(record.name, str) or not isinstance(record.digest, str) or "\0" in record.name:
        return False
    return not Path(record.name).anchor and ".." not in Path(record.name).parts


def _lines(records: Iterable[Record]) -> bytes:
    return "".join(f"{json.dumps(line)}\n" for line in ({"version": VERSION}, *records)).encode()
