"""The `expression` commands."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import aligned, end_with, progress_bar, show


def read(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Photos, videos, 3D heads, or folders of them.")],
    output: o.Csv = None,
    baseline: Annotated[Path | None, Option(metavar="FILE", help="The same person's neutral photo or head.")] = None,
    model: Annotated[Path | None, Option(metavar="FILE.npz", help="A model from `expression train`.")] = None,
    landmarks: o.Landmarks = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Read action units and categories. They describe appearance, not feelings."""
    from mien import expression

    with progress_bar("Files") as progress:
        rows = expression.read(
            inputs, output=output, baseline=baseline, model=model, landmarks=landmarks, report=report, resume=resume,
            keep_rows=as_json or not output, jobs=o.jobs_under(jobs, inputs), scheduler=scheduler, progress=progress,
        )  # fmt: skip
    lines = [] if output else aligned(list(map(_with_units, rows)), ("file", "frame", "category", "chance", "units"))
    show({"results": rows}, as_json, *lines, rows.summary(), written=[output, report])
    end_with(rows.failures)


def _with_units(row: dict[str, Any]) -> dict[str, Any]:
    """The row with a `units` cell, which lists the numbers of the units that are present."""
    present = (name.removeprefix("AU") for name, value in row.items() if name.startswith("AU") and (value or 0) >= 0.5)
    return row | {"units": " ".join(present)}


def train(
    labels: Annotated[Path, Argument(metavar="LABELS", help="A CSV of file, identity, and category or AU columns.")],
    output: Annotated[Path | None, o.output("FILE.npz", "The model, for `read --model`.")] = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Train a reader on your own labelled photos. It is tested on people left out."""
    from mien import expression

    jobs = o.jobs_under(jobs, [labels if labels.is_dir() else labels.parent])
    trained = expression.train(labels, output, report=report, jobs=jobs, scheduler=scheduler)
    rows = trained["results"]
    show(trained, as_json, *aligned(rows, list(rows[0])), trained.summary(), written=[output, report])


def pose(
    expressions: Annotated[
        list[str],
        Option(
            "--as", metavar="NAME|UNITS", help="A category, 'not face', units as in 1,2,12:0.6, or all. Repeatable."
        ),
    ],
    output: Annotated[Path, o.output("FILE", "A mesh, such as .glb or .fbx, or a contact sheet as .png or .jpg.")],
    asset: Annotated[
        Path | None, Argument(metavar="[ASSET]", help="A rig with ARKit's shapes. [default: the bundled head]")
    ] = None,
    intensity: Annotated[float, Option(metavar="SHARE", help="From 0 to 1; scales every unit.")] = 1,
    bake: Annotated[bool, Option("--bake", help="Move the vertices, and drop the morph targets.")] = False,
    animate: Annotated[bool, Option("--animate", help="Write a glTF clip for each expression.")] = False,
    landmarks: o.Landmarks = None,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Put an expression on a head, as a mesh, clips or pictures."""
    from mien import expression

    posed = expression.pose(
        asset, expressions, output=output, intensity=intensity, bake=bake, animate=animate, landmarks=landmarks,
        report=report,
    )  # fmt: skip
    show({"expressions": posed.expressions, "files": list(map(str, posed.written))}, as_json, written=posed.written)


def resting(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Neutral photos, 3D heads, or folders of them.")],
    output: o.Csv = None,
    population: Annotated[
        list[Path] | None,
        Option(metavar="INPUT", help="Score against these faces, or a CSV from this command. Repeatable."),
    ] = None,
    landmarks: o.Landmarks = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    resume: o.Resume = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Say whether a neutral face looks angry or sad, and why."""
    from mien import expression

    jobs = o.jobs_under(jobs, [*inputs, *(population or ())])
    with progress_bar("Faces") as progress:
        scores = expression.resting(
            inputs, output=output, population=population, landmarks=landmarks, report=report, resume=resume, jobs=jobs,
            scheduler=scheduler, progress=progress,
        )  # fmt: skip
    reasons = [] if output else [scores.sentence(row) for row in scores if not row["error"]]
    show({"results": scores}, as_json, *reasons, scores.summary(), written=[output, report])
    end_with(scores.failures)
