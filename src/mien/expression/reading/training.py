"""Trains an expression classifier on the user's labelled photos, and cross-validates it by person."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset.formats.linked import find_linked
from mien.errors import InputError, about, warn
from mien.expression.action_units import column
from mien.expression.reading.custom_model import MOST_PHOTOS, CustomModel
from mien.expression.reading.sources import face_features
from mien.io.files import PathLike
from mien.io.stored import Trained
from mien.io.tables.cells import is_unlabelled, loose, rough
from mien.io.tables.reading import read_table
from mien.io.tables.table import Table
from mien.runtime.batch import in_order
from mien.web.reports.outputs import Outputs

FOLDS = 5
COLUMNS = ("label", "photos", "f1")
_FILES = ("file", "filename", "image", "path")
_PEOPLE, _CATEGORIES = ("identity", "person", "subject"), ("category", "expression", "emotion", "label")


class TrainedReader(Trained):
    """What `train` returns: a dictionary of `photos`, `people`, `accuracy` and `results`, with the `model`."""

    model: CustomModel

    def summary(self) -> str:
        right = "" if self["accuracy"] is None else f" {self['accuracy']:.0%} of the categories are right."
        return f"{self['photos']:,} photos of {self['people']:,} people, left out in turn.{right}"


def train(
    labels: PathLike, output: PathLike | None = None, *, report: PathLike | None = None, jobs: int = 1,
    scheduler: str | None = None,
) -> TrainedReader:  # fmt: skip
    """Train a classifier of action units or categories on labelled photos, and test it on people who are left out.

    Parameters
    ----------
    labels : path
        A CSV file, or a folder with a `labels.csv`. Its columns are `file`, `identity`, and `category` or units
        such as `AU12`, from 0 to 1. A photo that cannot be read is left out, with a warning.
    output : path, optional
        An NPZ file for the model.
    report : path, optional
        An HTML page with the results.
    jobs : int, default 1
        The number of processes.
    scheduler : str, optional
        The address of a Dask cluster to run on.

    Returns
    -------
    TrainedReader
        A dictionary with the numbers of `photos` and `people`, the `accuracy` of the categories, and each label's
        F1 score in `results`. Give it to `read` as `model`, or write it with `save(path)`.

    Raises
    ------
    InputError
        If the table is invalid or lists over 8,000 photos, or fewer than two people have readable photos.
    OutputError
        If a file to write has the wrong ending, is an input, or cannot be written.
    """
    table = Path(labels, "labels.csv") if Path(labels).is_dir() else Path(labels)
    outputs = Outputs(output, endings=(".npz",), report=report, inputs=[table])
    with about(table):
        names, people, (answers, units, categories) = read_labels(table)
        files = [(find_linked(table.parent, name) or table.parent / name).absolute() for name in names]
        outcomes = list(in_order(_features, files, jobs=jobs, scheduler=scheduler))
        if failed := [outcome.error for outcome in outcomes if outcome.error]:
            warn(f"{len(failed):,} photos are left out, such as {failed[0]}")
        kept = np.array([not outcome.error for outcome in outcomes])
        if len(set(people[kept])) < 2:
            raise InputError("needs readable photos of two people or more" + (f"; {failed[0]}" if failed else ""))
    examples = np.array([outcome.value for outcome in outcomes if not outcome.error], np.float16)
    model = CustomModel(examples, answers[kept], units, categories)
    facts = {"photos": int(kept.sum()), "people": len(set(people[kept])), **_evaluated(model, people[kept])}
    trained = TrainedReader(facts, model, model.encode)
    if output:
        outputs.files[Path(output)] = model.encode()
    outputs.report_table("A trained classifier", COLUMNS, trained["results"], trained.summary())
    outputs.write()
    return trained


def _features(path: Path) -> Array:
    return face_features(path).features.mean(axis=0)


def read_labels(path: Path) -> tuple[list[str], Array, tuple[Array, tuple[int, ...], tuple[str, ...]]]:
    """Each photo's file name, each photo's person, and the labels as `_answers` gives them."""
    table = read_table(path, having=_FILES)
    if len(table) > MOST_PHOTOS:
        raise InputError(f"lists {len(table):,} photos; the limit is {MOST_PHOTOS:,}")
    if (person := table.among(_PEOPLE)) is None:
        raise InputError("has no column named 'identity', which is needed to leave people out")
    table.filled(person)
    people = np.array([loose(cell[:200]) for cell in table.labels(person, ids=True)])
    return list(table.column(table.among(_FILES) or "")), people, _answers(table)


def _answers(table: Table) -> tuple[Array, tuple[int, ...], tuple[str, ...]]:
    """(N, U + C) labels, with NaN for an empty cell; the numbers of the U units; the names of the C categories."""
    names = [name for name in table.names if any(table.column(name))]
    units = {int(found[1]): name for name in names if (found := re.fullmatch(r"au_?(\d{1,2})", name))}
    values = table.matrix(list(units.values()), missing=True)
    for row in np.flatnonzero(((values < 0) | (values > 1)).any(axis=1)).tolist():
        line = table.lines[row]
        raise InputError(f"line {line}: units go from 0 to 1, and are present from 0.5; rescale FACS's 0 to 5")
    heading = next((name for name in _CATEGORIES if name in names), _CATEGORIES[0])
    given = ["" if is_unlabelled(cell) else rough(cell[:200]) for cell in table.labels(heading)]
    categories = tuple(sorted(set(given) - {""}))
    if not (units or categories) or len(categories) == 1 or len(categories) > 200:
        raise InputError("needs columns such as AU12, or a column named 'category' with 2 to 200 different values")
    ones = np.array([[name == other if name else np.nan for other in categories] for name in given], float)
    return np.hstack([values, ones]), tuple(units), categories


def _evaluated(model: CustomModel, people: Array) -> dict[str, Any]:
    """The accuracy and each label's F1 score, by cross-validation in which no person is in two folds."""
    fold = np.unique(people, return_inverse=True)[1] % FOLDS
    predicted = np.zeros(model.answers.shape, bool)
    for k in np.unique(fold):
        others = replace(model, examples=model.examples[fold != k], answers=model.answers[fold != k])
        units, chances = others.classify(model.examples[fold == k].astype(np.float32))
        predicted[fold == k] = np.hstack([units >= 0.5, chances == chances.max(axis=1, keepdims=True, initial=0)])
    true = model.answers >= 0.5
    predicted &= np.isfinite(model.answers)
    hits, sizes = (true & predicted).sum(axis=0), true.sum(axis=0)
    cells = zip(
        [*map(column, model.units), *model.categories],
        sizes.tolist(),
        2 * hits / np.maximum(sizes + predicted.sum(axis=0), 1),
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
