"""3D shape from the 2D landmarks of one picture, the task of Zhao, Wang and Martinez 2016."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.face.photo_fit.photos import ENDINGS, face_in
from mien.io.files import PathLike, files_under
from mien.io.outputs.journal import Journal, Row
from mien.io.tables.cells import key_of
from mien.runtime.batch import Progress, file_rows
from mien.runtime.blas import sized_threads
from mien.shape.data.landmark_tables import ENDINGS as TABLES
from mien.shape.data.landmark_tables import LandmarkTable, joined, read_landmark_table
from mien.shape.data.missing_points import completed, present
from mien.shape.data.people import People, people_of
from mien.shape.lifting.bundled import DENSE, bundled_model, columns_for, numbered
from mien.shape.lifting.fitting import FEWEST, fit
from mien.shape.lifting.learning import Recipe, held_out, learn, symmetry
from mien.shape.lifting.model import LiftModel, load_lift_model
from mien.shape.lifting.result import ENDINGS as OUTPUTS
from mien.shape.lifting.result import Lifted
from mien.web.reports.outputs import Outputs

FEWEST_SHAPES = 10
_BENDINGS = (0, 0.1)

Shapes = LandmarkTable | Mapping[str, Sequence[float] | Array | None] | Array


def lift(
    landmarks: Shapes | PathLike | Iterable[PathLike], *, output: PathLike | None = None,
    model: LiftModel | PathLike | None = None, jobs: int = 1, scheduler: str | None = None, resume: bool = False,
    report: PathLike | None = None, progress: Progress | None = None,
) -> Lifted:  # fmt: skip
    """Recover the depth, and any missing points, of 2D landmarks.

    Parameters
    ----------
    landmarks
        Landmark files, photos, or folders of them; an (N, L, 2) or (L, 2) array with NaN for missing points; or a
        dictionary of one shape's points by name. Any z coordinates are ignored.
    output
        A .csv or .tsv file; for one face also .json or a mesh. By default nothing is written.
    model
        A model from `train_lift`, or its file. By default the names and number of the points choose a bundled model.
    jobs, scheduler
        The number of processes (default 1), or the address of a Dask cluster to use instead.
    resume
        Do not read the files again whose points an earlier run kept beside `output`. The default is False.
    report
        An HTML page to write. By default there is none.
    progress
        Called with the number of files read and the total, if there are several.

    Returns
    -------
    Lifted
        (N, L, 3) `points` in the unit of the input. A shape that fails has its cause in `errors`, and stops no other.

    Raises
    ------
    InputError
        If no landmarks can be read, or they do not match the model.
    OutputError
        If a file cannot be written, or would replace an input.
    """
    sources = [] if model is None or isinstance(model, LiftModel) else [Path(model)]
    outputs = Outputs(output, endings=OUTPUTS, report=report, inputs=sources, resume=resume)
    chosen = model if model is None or isinstance(model, LiftModel) else load_lift_model(model)
    in_memory = isinstance(landmarks, LandmarkTable | Mapping | np.ndarray)
    files = [] if in_memory else files_under(cast(Iterable[PathLike], landmarks), (*ENDINGS, *TABLES))
    outputs.protect(files)
    with Journal(outputs.output if files[1:] else None, "lift", resume=resume) as journal:
        if in_memory:
            lifted = _lift_table(_as_table(cast(Shapes, landmarks)), chosen, sources)
        else:
            lifted = _lift_files(files, chosen, sources, journal, jobs=jobs, scheduler=scheduler, progress=progress)
        if outputs.output:
            outputs.files |= lifted.files(outputs.output)
        if report:
            from mien.shape.lifting.report import lift_page

            outputs.report(lambda: lift_page(lifted))
        lifted.written.extend(outputs.write())
    return lifted


def _lift_files(
    files: list[Path], model: LiftModel | None, sources: list[Path], journal: Journal, *, jobs: int,
    scheduler: str | None, progress: Progress | None,
) -> Lifted:  # fmt: skip
    if len(files) == 1 and files[0].suffix.lower() not in ENDINGS:
        with about(files[0]):
            return _lift_table(read_landmark_table(files[0], pixels=True), model, [*sources, *files])
    rows: list[Row] = []
    for row in journal.rows(files, lambda left: file_rows(_read, left, jobs=jobs, scheduler=scheduler)):
        rows.append(row | ({} if row["error"] else {"points": np.array(row["points"], float)}))
        if progress and files[1:]:
            progress(len(rows), len(files))
    table, failures = joined({row["file"]: _table_of(row) for row in rows})
    lifted = _lift_table(table, model, [*sources, *files])
    return replace(lifted, errors=[failure or error for failure, error in zip(failures, lifted.errors, strict=True)])


def train_lift(
    table: LandmarkTable | Array | PathLike, *, output: PathLike | None = None, folds: int = 5,
    person: str | None = None, seed: int = 0, report: PathLike | None = None,
) -> LiftModel:  # fmt: skip
    """Learn a model for `lift` from 3D landmarks.

    Parameters
    ----------
    table
        A file of landmarks or an (N, L, 3) array, with ten or more shapes. They may have any pose and lack some points.
    output
        The model's .npz file. By default nothing is written.
    folds
        The number of folds in the cross-validation. The default is 5.
    person
        Who is who, so that people are held out whole: a column of the table, a regular expression whose
        group is the person's part of each id, or "none". By default a column such as person or subject, or else the id.
    seed
        Decides the folds and the test rotations. The default is 0.
    report
        An HTML page to write. By default there is none.

    Returns
    -------
    LiftModel
        Its `training` holds the cross-validated depth RMSE, divided by (σx + σy) / 2, for the shapes in their given
        poses and for rotated ones.

    Raises
    ------
    InputError
        If the table has no z or too few usable shapes or people, or `folds` or `person` does not suit it.
    OutputError
        If a file cannot be written, or would replace an input.
    """
    path = None if isinstance(table, LandmarkTable | np.ndarray) else table
    outputs = Outputs(output, endings=(".npz",), report=report, inputs=[path])
    with about(path):
        shapes = _as_table(table) if isinstance(table, LandmarkTable | np.ndarray) else read_landmark_table(table)
        people = people_of(shapes.ids or len(shapes.points), person, source=path)
        model = _best_model(shapes, people, folds, seed)
    if outputs.output:
        outputs.files[outputs.output] = model.encode()
    if report:
        from mien.shape.lifting.report import training_page

        outputs.report(lambda: training_page(model))
    outputs.write()
    return model


def _best_model(table: LandmarkTable, people: People, folds: int, seed: int) -> LiftModel:
    """Cross-validate each way of learning, and learn from all the shapes in the best way."""
    names, (given, usable) = table.names, _usable_shapes(table.points, table.names)
    people = people.among(usable)
    if not 2 <= folds <= len(given) or seed < 0:
        raise InputError(f"folds must be from 2 to the number of shapes, {len(given)}, and the seed 0 or more")
    people.check_enough(folds)
    with sized_threads(min(len(given), 3 * len(names))):
        shapes = completed(given)
        mirrors = (False, True) if symmetry(learn(names, shapes, Recipe()).mean) else (False,)
        recipes = [Recipe(mirror, bending) for mirror in mirrors for bending in _BENDINGS]
        errors = np.array(
            [held_out(names, shapes, given, recipe, people, folds=folds, seed=seed) for recipe in recipes]
        )
        scores = np.sqrt((errors**2).mean(axis=2))
        best = scores.sum(axis=1).argmin()
        model = learn(names, shapes, recipes[best])
    tried = [
        {**recipe._asdict(), "depth_rmse": float(lying), "depth_rmse_turned": float(turned)}
        for recipe, (lying, turned) in zip(recipes, scores, strict=True)
    ]
    counts = {"shapes": len(given), "points": len(names), "folds": folds, "tested": errors.shape[2]}
    return replace(model, training={**counts, **people.facts(), **tried[best], "tried": tried})


def _usable_shapes(points: Array, names: tuple[str, ...]) -> tuple[Array, Array]:
    """The shapes to learn from, and (N,) which they are."""
    if points.shape[2] != 3:
        raise InputError("has no z; a model learns from 3D landmarks")
    seen = present(points)
    usable = seen.sum(axis=1) >= max(FEWEST, len(names) / 2)
    usable[usable] = (np.nanmax(points[usable], axis=1) > np.nanmin(points[usable], axis=1)).all(axis=1)
    if usable.sum() < FEWEST_SHAPES:
        raise InputError(
            f"has {usable.sum()} shapes with depth and most of {FEWEST} or more points; give at least {FEWEST_SHAPES}"
        )
    if (rare := seen[usable].sum(axis=0) < 3).any():
        raise InputError(f"fewer than 3 shapes have point {names[rare.argmax()]}; remove it")
    if not usable.all():
        warn(f"{(~usable).sum()} shapes that are flat or lack most points are left out")
    return np.where(seen[..., None], points, np.nan)[usable], usable


def _as_table(given: Shapes) -> LandmarkTable:
    if isinstance(given, LandmarkTable):
        return given
    names: tuple[str, ...] = ()
    try:
        if isinstance(given, Mapping):
            known = {key_of(str(name)): point for name, point in given.items() if point is not None}
            names, given = tuple(known), np.array(list(known.values()))
        points = np.array(given, float, ndmin=3)
    except (TypeError, ValueError):
        points = np.zeros(0)
    if points.ndim != 3 or points.shape[2] not in (2, 3) or not points.size:
        raise InputError("landmarks must be numbers, as (shapes, points, 2 or 3) or (points, 2 or 3)")
    return LandmarkTable(None, names or numbered(points.shape[1]), points)


def _lift_table(table: LandmarkTable, model: LiftModel | None, sources: list[Path]) -> Lifted:
    given = table.points[..., :2]
    if model is None and len(table.names) >= DENSE and not (np.abs(given - 0.5) > 0.6).any() and (given > 0).any():
        warn("these look like shares of the picture's sides; unless it is square, multiply x and y by its size")
    model = model or bundled_model(table.names)
    columns = columns_for(model, table.names)
    fitted = fit(model, np.where(columns[:, None] < 0, np.nan, given[:, columns]))
    names = model.names if (columns < 0).any() else tuple(table.names[at] for at in columns)
    return Lifted(table.ids, names, fitted.points, fitted.errors, fitted.misfit, fitted.mirrored, model, (*sources,))


def _read(file: Path) -> Row:
    """A file's shapes as plain data, which a journal can keep."""
    if file.suffix.lower() in ENDINGS:
        found = face_in(file)
        table = LandmarkTable(None, numbered(DENSE), found.points[None, :, :2] * found.scale)
    else:
        table = read_landmark_table(file, pixels=True)
    return {"ids": table.ids, "names": table.names, "points": table.points[..., :2].tolist()}


def _table_of(row: Row) -> LandmarkTable | str:
    return row["error"] or LandmarkTable(row["ids"], tuple(row["names"]), np.asarray(row["points"]))
