"""Each file's finished row, kept beside a command's output, so that a later run can skip it."""

import hashlib
import json
import pickle
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mien.errors import OutputError, about

Row = dict[str, Any]


class Journal:
    """A hidden file of JSON lines: a stamp of the input, its options and our version, and then the row.

    It is a cache, and may be deleted at any time.
    """

    def __init__(self, output: Path | None, options: object, *, resume: bool) -> None:
        self._path = output and output.with_name(f".{output.name}.journal")
        self._recipe, self._resume = hashlib.sha256(version("mien").encode() + pickle.dumps(options)), resume

    def _stamp(self, file: Path) -> str:
        digest = self._recipe.copy()
        try:
            digest.update(
                repr((str(file), (status := file.stat()).st_size, status.st_mtime_ns)).encode(errors="replace")
            )
        except OSError:
            return ""
        return digest.hexdigest()[:24]

    def rows(self, files: list[Path], work: Callable[[list[Path]], Iterator[Row]]) -> Iterator[Row]:
        """A row for each file. `work` gives those of the files that are left, in order. Failures are tried again."""
        if self._path is None:
            yield from work(files)
            return
        with about(self._path):
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                store = self._path.open("a+b" if self._resume else "w+b", buffering=0)
            except OSError as error:
                raise OutputError(f"cannot be written ({error.strerror}); choose another place") from error
        with store, self._path.open("rb") as reader:
            places = {
                line[:24].decode(errors="replace"): reader.tell() - len(line) for line in reader if _is_whole(line)
            }
            store.write(b"\n" * bool(reader.tell()))  # a killed run may have left half a line
            known = [places.get(self._stamp(file)) for file in files] if places else [None] * len(files)
            fresh = work([file for file, place in zip(files, known, strict=True) if place is None])
            for file, place in zip(files, known, strict=True):
                if place is not None:
                    reader.seek(place)
                    yield json.loads(reader.readline()[24:])
                    continue
                if not (row := next(fresh))["error"] and (stamp := self._stamp(file)):
                    store.write(f"{stamp}{json.dumps(row)}\n".encode())
                yield row


def _is_whole(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line[24:]), dict)
    except ValueError:
        return False
