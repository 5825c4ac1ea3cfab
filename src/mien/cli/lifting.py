"""The command that gives 2D landmarks their depth."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import end_with, progress_bar
from mien.cli.results import Results, check_resume
from mien.errors import InputError


def lift(
    landmarks: Annotated[
        list[Path] | None, Argument(metavar="[LANDMARKS...]", help="Tables, TPS or JSON files, photos, or folders.")
    ] = None,
    output: Annotated[Path | None, o.output("FILE", "A .csv; for one face also .json, .glb, .obj or .ply.")] = None,
    model: Annotated[Path | None, Option(metavar="FILE.npz", help="A model from --train.")] = None,
    train: Annotated[
        Path | None, Option(metavar="TABLE", help="Learn a model from these 3D landmarks, and write it to -o FILE.npz.")
    ] = None,
    folds: Annotated[int, Option(metavar="K", help="The folds in which --train measures its error.")] = 5,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Recover 3D shape from the 2D landmarks of one picture."""
    if train and (landmarks or model or not output):
        raise InputError("--train takes a table and -o MODEL.npz; lift with --model in a second command")
    if train and output:
        return _train(train, output, report, as_json, folds=folds, seed=seed)
    if not landmarks or not (output or report or as_json):
        raise InputError("name the landmarks and an output, as in: mien shape lift points.csv -o lifted.csv")

    from mien.shape.lifting import pipeline as lifting
    from mien.shape.lifting.result import ENDINGS

    results = Results(output, report=report, inputs=[*landmarks, model], endings=ENDINGS)
    check_resume(resume, output)
    with progress_bar("Files") as progress:
        lifted = lifting.lift(
            landmarks, model=model, jobs=o.jobs_under(jobs, landmarks), scheduler=scheduler, beside=output,
            resume=resume, progress=progress,
        )  # fmt: skip
    results.protect(lifted.sources)
    rows = lifted.rows()
    failed = [row for row in rows if row["error"]]
    depth = "z runs as in the model's table" if model else "z grows towards the camera"
    summary = f"Lifted {len(rows) - len(failed):,} of {len(rows):,} shapes of {len(lifted.names)} points; {depth}."
    results.files |= lifted.files(output) if output else {}
    if report:
        from mien.shape.lifting.report import lift_page

        results.report(lambda: lift_page(lifted, summary))
    shapes = [row | {"landmarks": lifted.landmarks(at)} for at, row in enumerate(rows) if as_json]
    results.finish({"results": shapes}, as_json, summary)
    end_with({row["id"] if lifted.ids else f"shape {row['id']}": row["error"] for row in failed})


def _train(table: Path, output: Path, report: Path | None, as_json: bool, *, folds: int, seed: int) -> None:
    from mien.shape.lifting.pipeline import train_lift

    results = Results(output, report=report, inputs=[table], endings=(".npz",))
    model = train_lift(table, folds=folds, seed=seed)
    summary = (
        "Learned {points} points from {shapes:,} shapes. Held-out depth RMSE in {folds} folds: {depth_rmse:.4f} of a "
        "shape's size, and {depth_rmse_turned:.4f} when turned by up to 45°."
    ).format_map(model.training)
    results.files[output] = model.encode()
    if report:
        from mien.shape.lifting.report import training_page

        results.report(lambda: training_page(model, summary))
    results.finish(model.training, as_json, summary)
