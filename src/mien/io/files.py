"""Finds and reads the files that users name."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from mien.errors import InputError, OutputError, about, warn

PathLike = str | os.PathLike[str]

MAX_BYTES = 4 << 30
# Whoever reads a kind's usual ending is told of the files of that kind that are not read.
_KINDS = {
    ".obj": ".3dm .3ds .3mf .abc .blend .c4d .dae .drc .ma .max .mb .off .usd .usda .usdc .usdz .vtk .wrl .x3d .ztl",
    ".jpg": ".arw .avif .bmp .cr2 .cr3 .dng .exr .gif .heic .heif .jfif .jp2 .jxl .nef .orf .psd .raf .rw2 .tif .tiff",
    ".mp4": ".avi .flv .m2ts .mkv .mpeg .mpg .mts .mxf .ogv .wmv",
    ".tps": ".dta .fcsv .nts .ods .pts .xls .xlsx",
}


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
    """The named files, and those that `files_in` finds in the named folders, each once."""
    found: dict[tuple[str, str], Path] = {}
    real = cache(os.path.realpath)
    for path in as_paths(given):
        if not (files := files_in(path, endings) if path.is_dir() else [path]):
            raise InputError(f"{path}: holds no files to read; they end in {', '.join(endings)}")
        for file in files:
            found.setdefault((real(file.parent), file.name), file)
    return list(found.values())


def files_in(folder: Path, endings: Collection[str], *, deep: bool = True) -> list[Path]:
    """The files of `walk` that have these endings, sorted. A warning tells of others that may be meant as inputs."""
    files = sorted(walk(folder, deep=deep))
    others = [file for file in files if file.suffix.lower() not in endings]
    alike = {ending for usual, kind in _KINDS.items() if usual in endings for ending in kind.split()}
    if unread := [file for file in others if file.suffix.lower() in alike]:
        formats = ", ".join(sorted({file.suffix.lower() for file in unread}))
        warn(f"{_some(unread)}: left out, as {formats} files are not read here; convert those that you need")
    if broken := [file for file in others if not os.path.exists(file)]:  # noqa: PTH110 (Path.exists may raise)
        warn(f"{_some(broken)}: left out, as the link is broken or its target cannot be reached")
    return [file for file in files if file.suffix.lower() in endings]


def walk(folder: Path, *, deep: bool = True) -> Iterator[Path]:
    """Every file in a folder and, if `deep`, under it. Hidden ones and Excel's lock files do not count.

    Linked folders are followed last, so that a folder with two names is read once, under its own.
    """

    def unreadable(error: OSError) -> None:
        if Path(error.filename) == folder:
            with about(folder):
                raise InputError(f"cannot be read ({error.strerror}); check its name and permissions") from error
        warn(f"{error.filename}: left out, as the folder cannot be read ({error.strerror})")

    tops, seen, above = [folder], set[Path](), folder.resolve().parents
    for top in tops:
        for place, folders, names in os.walk(top, onerror=unreadable):
            if (real := Path(place).resolve()) in above:
                warn(f"{place}: left out, as it links to a folder that holds {folder}")
            if real in seen or real in above:
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if deep and not name.startswith("."))
            tops += filter(os.path.islink, (Path(place, name) for name in folders))
            yield from (
                Path(place, name) for name in names if not name.startswith((".", "~$"))
            )  # ~$ marks Excel's locks


def _some(files: list[Path]) -> str:
    return f"{files[0]} and {len(files) - 1:,} more" if files[1:] else str(files[0])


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
