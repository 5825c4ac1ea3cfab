"""Lists photos with their identities, from a folder for each person or from a `labels.csv`."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mien.errors import InputError, about, warn
from mien.face.photo_fit.photos import photo_files
from mien.io.files import PathLike
from mien.quality.evaluation.naming import parts_of
from mien.quality.evaluation.samples import read_samples

LABELS = "labels.csv"
IDENTITY_COLUMNS = ("identity", "person", "subject", "id", "label")


@dataclass(frozen=True)
class Labelled:
    name: str  # its name in the table of pairs
    identity: str
    path: Path
    reference: bool = False  # whether the person's other photos are to be compared with this one
    neutral: bool = True
    turn: float = math.nan  # degrees from frontal, if known


def labelled_photos(source: PathLike) -> list[Labelled]:
    """`source` is a folder or a table of labels. File names in a table are relative to the table's folder."""
    source = Path(source)
    if not source.is_dir():
        return _from_table(source)
    if (source / LABELS).exists():
        return _from_table(source / LABELS)
    names = [path.relative_to(source) for path in photo_files(source)]
    placed = [Labelled(name.as_posix(), name.parts[0], source / name) for name in names if len(name.parts) > 1]
    advice = f"give each person a folder, or write a {LABELS} with columns file,identity"
    if not placed:
        raise InputError(f"{source}: does not say whose photos these are; {advice}")
    if len(placed) < len(names):
        warn(f"{source}: skipped {len(names) - len(placed):,} photos that are in no person's folder")
    return placed


def _from_table(file: Path) -> list[Labelled]:
    samples = read_samples(file, by_file=True)
    with about(file):
        if not (column := next((name for name in IDENTITY_COLUMNS if samples.has(name)), None)):
            raise InputError("has no column named 'identity'")
        samples.table.filled(column)
        turns = np.full(len(samples.names), np.nan)
        if samples.has("yaw", "pitch"):
            turns = np.hypot(samples.numbers("yaw"), samples.numbers("pitch"))
        columns = samples.table.flags("reference", blank=False), samples.is_neutral(), turns
        return [
            Labelled(name, person, _located(name, file.parent), *rest)
            for name, person, *rest in zip(
                samples.names, samples.table.labels(column, ids=True), *(one.tolist() for one in columns), strict=True
            )
        ]


def _located(name: str, folder: Path) -> Path:
    return folder / name if (folder / name).exists() else folder.joinpath(*parts_of(name))
