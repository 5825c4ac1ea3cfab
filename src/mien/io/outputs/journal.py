"""The finished parts of long work, kept beside its output so that a later run can skip them."""

import hashlib
import json
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path
from types import TracebackType
from typing import Any, BinaryIO, Self

from mien.io.outputs.lock import locked
from mien.io.outputs.writing import writing

Row = dict[str, Any]

_KEY_LENGTH = 24


def recipe_of(*parts: object) -> str:
    """A digest of this release and of `parts`, which must pickle: all that decides a result."""
    return hashlib.sha256(pickle.dumps((version("mien"), *parts))).hexdigest()[:_KEY_LENGTH]


def file_stamp(file: Path) -> str:
    """A text that changes when the file does. It is empty if there is no such file."""
    try:
        status = file.stat()
    except OSError:
        return ""
    return repr((str(file), status.st_size, status.st_mtime_ns))


class Journal:
    """A hidden file of lines, each with a key and a JSON value. Use it in a `with` block that also writes the output.

    The block holds the output's lock. When it ends without an error and nothing has failed, the file is removed.
    Without an output, nothing is kept.
    """

    def __init__(self, output: Path | None, options: object, *, resume: bool) -> None:
        """Entries count only for the same `options`. Without `resume`, those of earlier runs are dropped."""
        self._output, self._resume = output, resume
        self._recipe = recipe_of(options) if output else ""
        self._places: dict[str, int] = {}
        self._file: BinaryIO | None = None
        self._stack = ExitStack()
        self.keep = False  # set if some part failed, so that a later run can try only that again

    def __enter__(self) -> Self:
        if self._output is None:
            return self
        with ExitStack() as stack:
            stack.enter_context(locked(self._output))
            with writing(self._output):
                self._file = stack.enter_context(self._path.open("a+b" if self._resume else "w+b", buffering=0))
                with self._path.open("rb") as reader:
                    self._places = {_key_in(line): reader.tell() - len(line) for line in reader if _is_whole(line)}
                    self._file.write(b"\n" * bool(reader.tell()))  # a killed run may have left half a line
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None) -> None:
        with self._stack:
            if self._file is None:
                return
            self._file.close()
            if not self._places or not (kind or self.keep):
                with suppress(OSError):
                    self._path.unlink()

    @property
    def _path(self) -> Path:
        assert self._output
        return self._output.with_name(f".{self._output.name.lstrip('.')[:200]}.journal")

    def _key(self, stamp: str) -> str:
        return hashlib.sha256((self._recipe + stamp).encode(errors="replace")).hexdigest()[:_KEY_LENGTH]

    def __contains__(self, stamp: str) -> bool:
        return bool(self._places) and self._key(stamp) in self._places

    def __getitem__(self, stamp: str) -> Row:
        with self._path.open("rb") as reader:
            reader.seek(self._places[self._key(stamp)])
            return json.loads(reader.readline()[_KEY_LENGTH:])

    def __setitem__(self, stamp: str, value: Row) -> None:
        if self._output and self._file and stamp:
            with writing(self._output):
                place = self._file.seek(0, 2)
                self._file.write(f"{self._key(stamp)}{json.dumps(value)}\n".encode())
            self._places[self._key(stamp)] = place

    def rows(self, files: Sequence[Path], work: Callable[[list[Path]], Iterator[Row]]) -> Iterator[Row]:
        """A row for each file. `work` gives the rows of the files that are left, in order, each with an `error`."""
        stamps = {file: file_stamp(file) if self._output else "" for file in files}
        known = [stamps[file] in self for file in files]
        fresh = work([file for file, is_known in zip(files, known, strict=True) if not is_known])
        for file, is_known in zip(files, known, strict=True):
            if is_known:
                yield self[stamps[file]]
                continue
            row = next(fresh)
            if row["error"]:
                self.keep = True
            else:
                self[stamps[file]] = row
            yield row


def _key_in(line: bytes) -> str:
    return line[:_KEY_LENGTH].decode(errors="replace")


def _is_whole(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line[_KEY_LENGTH:]), dict)
    except ValueError:
        return False
