"""Trains on the user's labelled photos, and evaluates on people left out."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset.formats.linked import find_linked
from mien.errors import InputError, about, warn
from mien.expression.action_units import column
from mien.expression.reading.custom_model import MOST_PHOTOS, Custom
from mien.expression.reading.sources import sight_of
from mien.io.files import PathLike, check_free, output_format, write_files
from mien.io.tables.cells import is_unlabelled, loose
from mien.io.tables.reading import read_table
from mien.io.tables.table import Table
from mien.runtime.batch import in_order

FOLDS = 5
COLUMNS = ("label", "photos", "f1")
_FILES = ("file", "filename", "image", "path")
_PEOPLE, _CATEGORIES = ("identity", "person", "subject"), ("category", "expression", "emotion", "label")


def train(
    labels: PathLike, output: PathLike | None = None, *, jobs: int = 1, scheduler: str | None = None
) -> dict[str, Any]:
    """From a table, or a folder with `labels.csv`, of `file`, `identity`, and `category` or units such as `AU12`.

    Writes a model for `read`. Returns each label's F1 and the categories' accuracy, on people left out.
    """
    table = Path(labels, "labels.csv") if Path(labels).is_dir() else Path(labels)
    if output is not None:
        output_format(output, (".npz",))
        check_free(Path(output), [table])
    with about(table):
        names, people, (answers, units, categories) = read_labels(table)
        files = [(find_linked(table.parent, name) or table.parent / name).absolute() for name in names]
        outcomes = list(in_order(_features, files, jobs=jobs, scheduler=scheduler))
        if failed := [outcome.error for outcome in outcomes if outcome.error]:
            warn(f"{len(failed):,} photos are left out, such as {failed[0]}")
        kept = np.array([not outcome.error for outcome in outcomes])
        if len(set(people[kept])) < 2:
            raise InputError("needs readable photos of two people or more" + (f"; {failed[0]}" if failed else ""))
    model = Custom(np.array([o.value for o in outcomes if not o.error], np.float16), answers[kept], units, categories)
    result = {"photos": int(kept.sum()), "people": len(set(people[kept])), **_evaluated(model, people[kept])}
    if output is not None:
        write_files({Path(output): model.encode()}, inputs=[table])
    return result


def _features(path: Path) -> Array:
    return sight_of(path).features.mean(axis=0)


def read_labels(path: Path) -> tuple[list[str], Array, tuple[Array, tuple[int, ...], tuple[str, ...]]]:
    """Each photo's file and person, and its labels with their units and categories."""
    table = read_table(path, having=_FILES)
    if len(table) > MOST_PHOTOS:
        raise InputError(f"lists {len(table):,} photos; the limit is {MOST_PHOTOS:,}")
    if (person := table.among(_PEOPLE)) is None:
        raise InputError("has no column named 'identity', which is needed to leave people out")
    people = np.array([loose(cell[:200]) for cell in table.filled(person)])
    return list(table.column(table.among(_FILES) or "")), people, _answers(table)


def _answers(table: Table) -> tuple[Array, tuple[int, ...], tuple[str, ...]]:
    """An empty cell is a label that is not known."""
    names = [name for name in table.names if any(table.column(name))]
    units = {int(found[1]): name for name in names if (found := re.fullmatch(r"au_?(\d{1,2})", name))}
    values = table.matrix(list(units.values()), missing=True)
    for row in np.flatnonzero(((values < 0) | (values > 1)).any(axis=1)).tolist():
        line = table.lines[row]
        raise InputError(f"line {line}: units go from 0 to 1, and are present from 0.5; rescale FACS's 0 to 5")
    heading = next((name for name in _CATEGORIES if name in names), _CATEGORIES[0])
    given = ["" if is_unlabelled(cell) else loose(cell[:200]) for cell in table.optional(heading)]
    categories = tuple(sorted(set(given) - {""}))
    if not (units or categories) or len(categories) == 1 or len(categories) > 200:
        raise InputError("needs columns such as AU12, or a column named 'category' with 2 to 200 different values")
    ones = np.array([[name == other if name else np.nan for other in categories] for name in given], float)
    return np.hstack([values, ones]), tuple(units), categories


def _evaluated(model: Custom, people: Array) -> dict[str, Any]:
    fold, called = np.unique(people, return_inverse=True)[1] % FOLDS, np.zeros(model.answers.shape, bool)
    for k in np.unique(fold):
        others = replace(model, examples=model.examples[fold != k], answers=model.answers[fold != k])
        units, chances = others.classify(model.examples[fold == k].astype(np.float32))
        called[fold == k] = np.hstack([units >= 0.5, chances == chances.max(axis=1, keepdims=True, initial=0)])
    true, called = model.answers >= 0.5, called & np.isfinite(model.answers)
    hits, sizes = (true & called).sum(axis=0), true.sum(axis=0)
    cells = zip(
        [*map(column, model.units), *model.categories],
        sizes.tolist(),
        2 * hits / np.maximum(sizes + called.sum(axis=0), 1),
        strict=True,
    )
    rows = [
        dict(zip(COLUMNS, (name, size, round(float(f1), 3) if size else None), strict=True)) for name, size, f1 in cells
    ]
    named = slice(len(model.units), None)
    return {
        "accuracy": round(float(hits[named].sum() / max(sizes[named].sum(), 1)), 3) if model.categories else None,
        "results": rows,
    }
