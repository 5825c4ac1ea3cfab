"""Which scans a run reads, and what it calls their results."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from mien.asset.formats.dispatch import READERS
from mien.errors import InputError, OutputError
from mien.io.files import PathLike, as_paths, files_under
from mien.io.outputs.writing import check_free
from mien.shape.data.meshes import file_ids


class Task(NamedTuple):
    """The files of one scan. Paths are absolute, because a cluster's workers may have other working folders."""

    scan: Path
    output: str  # the result's name within the output folder
    landmarks: Path | None


def scan_files(assets: PathLike | Iterable[PathLike], folder: Path) -> list[Path]:
    """Each scan once. Results in a `folder` that lies within a folder of scans are not scans."""
    found: dict[Path, Path] = {}
    for given in as_paths(assets):
        if given.resolve() == folder.resolve():
            raise OutputError(f"{folder}: holds the scans, which the results would mix with; choose another folder")
        around = given.is_dir() and folder.resolve().is_relative_to(given.resolve())
        for file in files_under(given, READERS):
            if not (around and file.parent.resolve().is_relative_to(folder.resolve())):
                found.setdefault(_absolute(file), file)
    if not found:
        raise InputError("there are no scans to register; name files, or folders of them")
    return list(found.values())


def tasks_of(files: list[Path], folder: Path, ending: str, landmarks: PathLike | None) -> dict[Path, Task]:
    """A task for each file. Refuses a name that cannot be written, or that a scan has."""
    names, scans = _names(files), {file.resolve(): file for file in files}
    marks = _landmark_files(files, names, landmarks)
    tasks = {}
    for file, name, mark in zip(files, names, marks, strict=True):
        output = folder / f"{name}{ending}"
        check_free(output, [file, scans.get(output.resolve(), file)])
        tasks[file] = Task(file.absolute(), f"{name}{ending}", mark and mark.absolute())
    return tasks


def _absolute(file: Path) -> Path:
    """The absolute path without `..`. Symbolic links are not resolved."""
    return Path(os.path.abspath(file))  # noqa: PTH100


def _names(files: list[Path]) -> list[str]:
    """A name for each file: its stem, with enough of its folders and ending to be unique even if case is ignored."""
    whole = list(map(_absolute, files))
    stems = Counter(str(file.with_suffix("")).casefold() for file in whole)
    distinct = [
        file.with_stem(f"{file.stem}-{file.suffix[1:]}") if stems[str(file.with_suffix("")).casefold()] > 1 else file
        for file in whole
    ]
    names: dict[str, str] = {}
    for each in file_ids(distinct):
        # A leading dot would hide the result from the commands that read the folder.
        name = "/".join(part.lstrip(".") or "_" for part in Path(each).parts if part != Path(each).anchor)
        while name.casefold() in names:
            name += "+"
        names[name.casefold()] = name
    return list(names.values())


def _landmark_files(files: list[Path], names: list[str], given: PathLike | None) -> list[Path | None]:
    if given is None:
        return [None] * len(files)
    if not (place := Path(given)).is_dir():
        if len(files) > 1:
            raise InputError(f"{place}: landmarks belong to one scan; for several, name a folder of NAME.json files")
        return [place]
    stems = Counter(file.stem for file in files)
    found = []
    for file, name in zip(files, names, strict=True):
        keys = [name, file.stem] if stems[file.stem] == 1 else [name]
        tried = (place / f"{key}{ending}" for key in keys for ending in (".json", ".landmarks.json"))
        found.append(next(filter(Path.is_file, tried), None))
    if not any(found):
        raise InputError(f"{place}: holds landmarks for none of the scans; name them as in {names[0]}.json")
    return found
