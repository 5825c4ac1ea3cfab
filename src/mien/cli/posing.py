"""The commands that pose a head, and that say how one looks at rest."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mien.cli import options as o
from mien.cli.output import answer, end_with, progress_bar
from mien.cli.results import Csv, Results


def pose(
    expressions: Annotated[
        list[str],
        Option(
            "--as", metavar="NAME|UNITS", help="A category, 'not face', units as in 1,2,12:0.6, or all. Repeatable."
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .glb, .gltf, .obj or .ply, or a sheet as .png or .jpg.")
    ],
    asset: Annotated[
        Path | None, Argument(metavar="[ASSET]", help="A rig with ARKit's shapes. [default: the bundled head]")
    ] = None,
    intensity: Annotated[float, Option(help="From 0 to 1; scales every unit.")] = 1,
    bake: Annotated[bool, Option("--bake", help="Move the vertices, and drop the morph targets.")] = False,
    animate: Annotated[bool, Option("--animate", help="Write a glTF animation, with a clip for each.")] = False,
    landmarks: o.Landmarks = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Put an expression on a head: a posed mesh, an animation or a contact sheet."""
    from mien.expression.posing import Poser
    from mien.files import write_files

    poser = Poser(asset, expressions, intensity)
    files = poser.files(output, bake=bake, animate=animate, landmarks=landmarks)
    write_files(files, inputs=[*poser.rig.sources, landmarks])
    posed = [
        {"name": one.name, "units": one.units, "shapes": one.shapes, "lacking": poser.lacking[one.name]}
        for one in poser.expressions
    ]
    answer({"expressions": posed, "files": list(map(str, files))}, as_json, *(f"Wrote {file}" for file in files))


def resting(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Neutral photos, 3D heads, or folders of them.")],
    output: Csv = None,
    population: Annotated[
        list[Path] | None,
        Option(metavar="INPUT", help="Score against these faces, or a CSV from this command. Repeatable."),
    ] = None,
    landmarks: o.Landmarks = None,
    jobs: Annotated[int, Option(metavar="N", help="Processes.")] = 1,
    scheduler: o.Scheduler = None,
    resume: Annotated[bool, Option("--resume", help="Keep an earlier run's measures of unchanged files.")] = False,
    report: o.Report = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Say whether a neutral face's proportions make it look angry or sad, and why."""
    from mien.expression.at_rest import COLUMNS, survey

    results = Results(output, report=report, inputs=[*inputs, *(population or ()), landmarks])
    with progress_bar("Faces") as progress:
        found = survey(
            inputs, population=population, landmarks=landmarks, jobs=jobs, scheduler=scheduler, beside=output,
            resume=resume, progress=progress,
        )  # fmt: skip
    reasons = []
    if output:
        results.table(COLUMNS, found.rows)
    else:
        reasons = [found.sentence(row) for row in found.rows if not row["error"]]
    if report:
        from mien.expression.rest_report import page

        results.report(lambda: page(found))
    results.finish({"results": found.rows}, as_json, *reasons, found.summary())
    end_with({row["file"]: row["error"] for row in found.rows if row["error"]})
