"""Finds and reads the files that users name."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mien.errors import InputError, OutputError, about

PathLike = str | os.PathLike[str]

MAX_BYTES = 4 << 30


def as_paths(given: PathLike | Iterable[PathLike]) -> list[Path]:
    """One path or several, as a list."""
    return list(map(Path, [given] if isinstance(given, str | os.PathLike) else given))


@contextmanager
def opened_file(path: PathLike, *, any_size: bool = False) -> Iterator[BinaryIO]:
    """A regular, non-empty file of at most 4 GiB, or of `any_size`. Failures in the block name it."""
    path = Path(path)
    with about(path):
        try:
            if not path.is_file():
                raise InputError("is a folder; name a file" if path.is_dir() else "no such file")
            size = path.stat().st_size
            if size == 0:
                raise InputError("the file is empty; export it again")
            if size > MAX_BYTES and not any_size:
                raise InputError("the file is over the limit of 4 GiB; split or reduce it")
            with path.open("rb") as file:
                yield file
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})") from error


def files_under(given: PathLike | Iterable[PathLike], endings: Collection[str]) -> list[Path]:
    """The named files, and those with these endings under the named folders, each once. Hidden ones do not count."""
    found: dict[Path, None] = {}
    for path in as_paths(given):
        inside = [file for file in path.rglob("*") if file.suffix.lower() in endings and _is_plain(file, path)]
        if path.is_dir() and not inside:
            raise InputError(f"{path}: holds no files to read; they end in {', '.join(endings)}")
        found |= dict.fromkeys(sorted(inside) or [path])
    return list(found)


def _is_plain(file: Path, root: Path) -> bool:
    return not any(part.startswith(".") for part in file.parts[len(root.parts) :]) and not file.is_dir()


def read_bytes(path: PathLike) -> bytes:
    with opened_file(path) as file:
        return file.read()


def read_text(path: PathLike) -> str:
    return read_bytes(path).decode("utf-8-sig", errors="replace")


def output_format(path: PathLike, endings: Collection[str]) -> str:
    """The lower-case ending of `path`, which must be one of `endings`."""
    ending = Path(path).suffix.lower()
    if ending not in endings:
        with about(path):
            raise OutputError(f"cannot write this kind of file; end the name in {', '.join(endings)}")
    return ending


def total_bytes(paths: Iterable[Path]) -> int:
    """The size of the files together. One that is no longer there counts for nothing."""
    return sum(path.stat().st_size for path in paths if path.is_file())
