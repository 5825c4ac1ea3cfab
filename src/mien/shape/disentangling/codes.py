"""Each person's code vector, and how to decode it into a shape.

The codes are a trained model's latents, principal components, or the columns of a table.
"""

import re
import zipfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset.formats.dispatch import READERS
from mien.errors import InputError, about, warn
from mien.face.photo_fit.photos import ENDINGS
from mien.io.tables.cells import is_missing, is_number, key_of
from mien.io.tables.reading import read_table
from mien.io.tables.sheets import WORKBOOKS
from mien.io.tables.table import Table
from mien.shape.autoencoder.model import load_model
from mien.shape.data.cohort import Cohort
from mien.shape.data.landmark_tables import holds_landmarks
from mien.shape.data.people import PERSON_COLUMNS
from mien.shape.display.changes import Form
from mien.shape.face_space.modes import principal_modes

MOST_CODES = 200
_NOT_FEATURES = re.compile(r"|index|unnamed:_0|row|no\.?|nr\.?|#|error")


@dataclass(frozen=True, eq=False)
class Codes:
    kind: str  # what the codes are, in words for messages
    ids: list[str]
    named: bool  # if not, the ids only number a table's rows from 1
    values: Array  # (N, K); NaN where a table's cell is empty
    decode: Callable[[Array], Array]  # from (M, K) to M shapes
    form: Form
    sources: list[Path]
    ranked: bool = False  # whether the codes are sorted by importance
    held_out: Array | None = None  # (N,) for a supervised model, the people whose attributes it was not trained on
    baseline: Array | None = None  # (N, K) PCA's codes, to compare with those of a trained model
    failed: dict[str, str] = field(default_factory=dict)
    people: Array | None = None  # (N,) who is who, if a model was trained on several meshes of one person


def read_codes(
    path: Path, read_shapes: Callable[[Path], Cohort], *, features: Sequence[str], exclude: Collection[str],
    studied: Collection[str] = (),
) -> Codes:  # fmt: skip
    """`features` and `exclude` choose among a table's columns. The `studied` columns are never features."""
    with about(path):
        if path.suffix.lower() in (*READERS, *ENDINGS):
            raise InputError("is one face; name the folder that holds them all")
        is_model = zipfile.is_zipfile(path) and path.suffix.lower() not in WORKBOOKS
        if not (path.is_dir() or is_model or holds_landmarks(path)) or (features and path.is_file() and not is_model):
            return _of_table(path, features, exclude, studied)
        if features or exclude:
            raise InputError("--features and --exclude pick among columns of measurements, and this holds shapes")
        return _of_model(path) if is_model else _of_shapes(read_shapes(path))


def _of_model(path: Path) -> Codes:
    model = load_model(path)
    return Codes(
        "latents", model.ids, True, model.latents.astype(float), model.decode, Form("mm", model.triangles), [path],
        held_out=model.held_out if model.supervised else None, baseline=model.pca_latents.astype(float),
        people=model.people,
    )  # fmt: skip


def _of_shapes(cohort: Cohort) -> Codes:
    modes = principal_modes(cohort.points, MOST_CODES)
    return Codes(
        "principal modes", cohort.ids, cohort.named, modes.encode(cohort.points), modes.decode, cohort.form,
        cohort.sources, ranked=True, failed=cohort.failed,
    )  # fmt: skip


def _of_table(path: Path, features: Sequence[str], exclude: Collection[str], studied: Collection[str]) -> Codes:
    table, left_out = read_table(path), set(map(key_of, (*exclude, *studied)))
    for name in exclude:
        table.column(name)  # Raises for a misspelt name, which would otherwise exclude nothing.
    ids = _id_column(table, left_out | set(map(key_of, features)))
    names = [
        name
        for name in dict.fromkeys(map(key_of, features) if features else table.names)
        if name not in left_out and (features or (name != ids and _is_feature(table, name)))
    ]
    if not 0 < len(names) <= MOST_CODES:
        raise InputError(f"needs 1 to {MOST_CODES} columns of numbers besides the attributes; choose with --features")
    values = table.matrix(names, missing=True)
    spreads = np.sqrt(np.ma.masked_invalid(values).var(axis=0).filled(0))
    form = Form("units", names=tuple(names), spreads=np.where(spreads > 0, spreads, 1))
    rows = list(map(str, range(1, len(table) + 1))) if ids is None else list(table.column(ids))
    return Codes("features", rows, ids is not None, values, np.asarray, form, [path])


def _id_column(table: Table, taken: set[str]) -> str | None:
    """The column that is named as an id; or else the first, if its values are unique and are not measurements."""
    if named := table.id_columns():
        return named[0]
    cells = table.column(first := table.names[0])
    if first in taken or len(set(cells)) < len(cells):
        return None
    counts = all(cell.isdecimal() for cell in cells) and max(map(float, cells), default=0) <= len(cells)
    return first if first and (counts or not all(map(is_number, cells))) else None


def _is_feature(table: Table, name: str) -> bool:
    if name in (*table.id_columns(), *PERSON_COLUMNS) or _NOT_FEATURES.fullmatch(name) or not table.is_numeric(name):
        return False
    known = [cell for cell in table.column(name) if not is_missing(cell)]
    if len(known) < len(table) / 2:
        warn(f"{name} is missing for over half of the rows, and is left out")
    return len(known) >= len(table) / 2
